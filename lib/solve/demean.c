/* Demeans columns in blocks: first the dummies that keep no rows, and then all others. */
#include "solve/dummies/dummies.h"

#include <assert.h>

fereg_status prepared_demean(prepared_problem *prepared, within_column *const *columns, int count,
                             const solve_options *options, double *iteration_seconds, fereg_error *error) {
    assert(options->precision != FEREG_BOTH && options->tolerance > 0);
    *iteration_seconds = demean_dummies(prepared, columns, count, options);
    int left = 0;
    for (int j = 0; j < count; j++) {
        assert(columns[j]->values.is_float == (options->precision == FEREG_SINGLE));
        measure_column(prepared, columns[j]);
        left += !columns[j]->dummy.term;
    }
    for (int width; prepared->given->effect_count > 0 && left > 0; left -= width) {
        within_column *block[BLOCK_COLUMNS];
        width = block_width(prepared, left);
        for (int taken = 0; taken < width; columns++)
            if (!(*columns)->dummy.term)
                block[taken++] = *columns;
        *iteration_seconds += solve_block(prepared, block, width, options);
    }
    return engine_check(prepared->on, error);
}
