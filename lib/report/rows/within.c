/* Per input row: the model's columns with the effects removed. */
#include "base/error.h"
#include "base/memory.h"
#include "report/rows/outputs.h"
#include "report/rows/row_table.h"

#include <stdlib.h>

/* Without effects, centring the other columns is all that the intercept does. Beside effects that are only
 * slopes it is a regressor like any other. */
static bool is_saved(const struct fereg_fit *fit, const model_column *column) {
    return column->role != COLUMN_INTERCEPT || fit->rows->problem.effect_count > 0;
}

static fereg_status fetch_and_write(const struct fereg_fit *fit, double *values, row_column *columns,
                                    const csv_output *output, fereg_error *error) {
    int count = 0;
    for (const model_column *column = fit->columns; column < fit->columns + fit->listed->count; column++) {
        if (!is_saved(fit, column))
            continue;
        TRY(prepared_fetch_refined(fit->prepared, column->values, fit->max_iterations, values, error));
        columns[count++] = (row_column){column->name, array_source(values)};
        values += fit->rows->problem.rows;
    }
    return write_row_table(output, fit->rows, columns, count, error);
}

fereg_status save_within(struct fereg_fit *fit, const csv_output *output, fereg_error *error) {
    const size_t count = (size_t)fit->listed->count;
    const size_t bytes = count * (size_t)fit->rows->problem.rows * sizeof(double);
    double *values = rows_alloc(bytes);
    row_column *columns = calloc(count, sizeof *columns);
    fereg_status status = values && columns ? FEREG_OK : FAIL_NO_MEMORY(error);
    if (status == FEREG_OK)
        status = fetch_and_write(fit, values, columns, output, error);
    free(columns);
    rows_free(values, bytes);
    return status;
}
