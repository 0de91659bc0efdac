/* The public calls that give more of a fitted model. */
#include "base/error.h"
#include "report/rows/outputs.h"

#include <math.h>
#include <string.h>

static fereg_status check_result(const fereg_result *result, fereg_error *error) {
    if (!result->fit)
        return FAIL(error, FEREG_BAD_USAGE, "nothing can be saved from %s",
                    result->error ? "a model that failed" : "the single-precision half of a comparison");
    if (result->fit->is_spoilt)
        return FAIL(error, FEREG_BAD_USAGE, "nothing more can be saved after an earlier failure");
    return FEREG_OK;
}

static fereg_status conclude(struct fereg_fit *fit, fereg_status status) {
    const double row_error = status == FEREG_OK ? prepared_take_row_error(fit->prepared) : 0;
    if (row_error > DOUBTFUL_ROW_ERROR)
        report_note(
            fit->context, FEREG_WARNING,
            "the weights span so many digits that the saved values of rows of little weight may be off by "
            "%.1g of a typical residual",
            row_error);
    fit->is_spoilt = status != FEREG_OK && status != FEREG_IO_FAILURE && status != FEREG_NOT_CONVERGED &&
                     status != FEREG_BAD_USAGE;
    return status;
}

/* ---- As CSV ---- */

static fereg_status save_kind(struct fereg_fit *fit, fereg_save_kind kind, const csv_output *output,
                              fereg_error *error) {
    switch (kind) {
    case FEREG_SAVE_ROWS:
        return save_rows(fit, output, error);
    case FEREG_SAVE_EFFECTS:
        return save_effects(fit, output, error);
    case FEREG_SAVE_WITHIN:
        return save_within(fit, output, error);
    }
    return FAIL(error, FEREG_BAD_USAGE, "%d is no kind of output", (int)kind);
}

fereg_status fereg_save(const fereg_result *result, fereg_save_kind kind, fereg_sink sink, void *user,
                        fereg_error *error) {
    TRY(check_result(result, error));
    struct fereg_fit *fit = result->fit;
    return conclude(fit, save_kind(fit, kind, &(csv_output){fit->context, sink, user}, error));
}

/* ---- As arrays ---- */

typedef struct {
    size_t column;
    double *values;
} wanted_column;

/* The problem's rows are spread to their input rows from the last back, as none moves forward. */
static fereg_status copy_column(const void *state, const sample *rows, const row_column *columns, int count,
                                fereg_error *error) {
    const wanted_column *wanted = state;
    const number_source *source = &columns[wanted->column].values;
    (void)count, (void)error;
    source->fill(source->state, 0, rows->problem.rows, wanted->values);
    for (int64_t line = rows->input_rows - 1, row = rows->problem.rows - 1; rows->input_row && line >= 0;
         line--)
        wanted->values[line] = row >= 0 && rows->input_row[row] == line ? wanted->values[row--] : NAN;
    return FEREG_OK;
}

static fereg_status get_column(const fereg_result *result, wanted_column wanted, fereg_error *error) {
    TRY(check_result(result, error));
    return conclude(result->fit, use_row_columns(result->fit, copy_column, &wanted, error));
}

static fereg_status find_effects(const fereg_result *result, size_t effect, fereg_error *error) {
    TRY(check_result(result, error));
    if (effect >= result->fixed_effect_count)
        return FAIL(error, FEREG_BAD_USAGE, "the model has %zu fixed effects, numbered from 0",
                    result->fixed_effect_count);
    return conclude(result->fit, solve_for_effects(result->fit, error));
}

fereg_status fereg_get_fitted(const fereg_result *result, double *values, fereg_error *error) {
    return get_column(result, (wanted_column){FITTED_COLUMN, values}, error);
}

fereg_status fereg_get_residuals(const fereg_result *result, double *values, fereg_error *error) {
    return get_column(result, (wanted_column){RESIDUAL_COLUMN, values}, error);
}

fereg_status fereg_get_row_effects(const fereg_result *result, size_t effect, double *values,
                                   fereg_error *error) {
    TRY(find_effects(result, effect, error));
    return get_column(result, (wanted_column){FIRST_EFFECT_COLUMN + effect, values}, error);
}

fereg_status fereg_get_effects(const fereg_result *result, size_t effect, double *estimates,
                               int64_t *first_rows, fereg_error *error) {
    TRY(find_effects(result, effect, error));
    const sample *rows = result->fit->rows;
    const effect_estimates *found = &result->fit->effects[effect];
    memcpy(estimates, found->estimates,
           (size_t)(found->levels * absorbed_term_count(&rows->problem.effects[effect])) * sizeof *estimates);
    for (int64_t level = 0; level < found->levels; level++)
        first_rows[level] =
            rows->input_row ? rows->input_row[found->first_row[level]] : found->first_row[level];
    return FEREG_OK;
}

const char *fereg_column_label(const fereg_result *result, const char *name) {
    int column = 0;
    fereg_error absence;
    return result->fit && table_find_column(result->fit->header, name, &column, &absence) == FEREG_OK
               ? result->fit->header->labels[column]
               : NULL;
}
