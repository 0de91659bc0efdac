/* Linear combinations of demeaned columns, such as the residual. */
#include "solve/dummies/dummies.h"

#include <assert.h>

static void add_block(scope *scratch, combine_columns_step *step) {
    step->squares = new_accumulator(scratch, 1, walks_over(step->rows));
    engine_run(scratch->on, STEP_combine_columns, step, walks_over(step->rows), 1);
    step->adds = true;
    step->block.count = 0;
}

static void add_part(scope *scratch, combine_columns_step *step, reals values, double weight) {
    if (step->block.count == BLOCK_COLUMNS)
        add_block(scratch, step);
    step->weights[step->block.count] = weight;
    step->block.columns[step->block.count++] = values;
}

/* Gives the stored sum of squares. Its rounding is that of its parts. */
static double combine(prepared_problem *prepared, within_column *const *columns, const double *coefficients,
                      int count, within_column *sum) {
    scope scratch = {prepared->on};
    combine_columns_step step = {.out = {sum->values.at}, .rows = prepared->facts.rows};
    sum->loaded_norm = 0;
    for (int j = 0; j < count; j++) {
        within_column *part = columns[j];
        assert(part != sum);
        measure_column(prepared, part);
        const double weight = coefficients[j] / part->scale;
        sum->loaded_norm = hypot(sum->loaded_norm, weight * part->loaded_norm);
        if (!part->dummy.term)
            add_part(&scratch, &step, part->values, weight);
    }
    const doubles of_dummies = combine_dummies(&scratch, prepared, columns, coefficients, count);
    if (of_dummies.at)
        add_part(&scratch, &step, as_reals(of_dummies), 1);
    add_block(&scratch, &step);
    const double squares = download_double(prepared->on, fold_accumulator(prepared->on, step.squares, 1), 0);
    release_scope(&scratch);
    return squares;
}

fereg_status prepared_combine(prepared_problem *prepared, within_column *const *columns,
                              const double *coefficients, int count, within_column **sum, double *squares,
                              fereg_error *error) {
    *sum = new_column(prepared, false);
    *squares = *sum ? prepared->weights.mean * combine(prepared, columns, coefficients, count, *sum) : 0;
    return engine_check(prepared->on, error);
}

fereg_status prepared_set_residual(prepared_problem *prepared, within_column *const *columns,
                                   const double *coefficients, int count, double *rss, fereg_error *error) {
    if (!prepared->residual)
        prepared->residual = new_column(prepared, false);
    *rss = prepared->residual
               ? prepared->weights.mean * combine(prepared, columns, coefficients, count, prepared->residual)
               : 0;
    return engine_check(prepared->on, error);
}

within_column *prepared_residual(const prepared_problem *prepared) {
    assert(prepared->residual);
    return prepared->residual;
}
