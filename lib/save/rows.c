/* Per input row: the fitted value, the residual and what each fixed effect adds. */
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "save/outputs.h"

#include <math.h>

typedef struct {
    const number_source *outcome, *offset; /* the outcome is less the offset, which may be NULL */
    const double *residuals;
} fitted_values;

typedef struct {
    const effect_source *shape;
    const effect_estimates *estimates;
} effect_values;

static void fill_fitted(const void *state, int64_t first, int64_t count, double *out) {
    const fitted_values *fitted = state;
    fitted->outcome->fill(fitted->outcome->state, first, count, out);
    for (int64_t i = 0; i < count; i++)
        out[i] -= fitted->residuals[first + i];
    if (fitted->offset)
        add_source(fitted->offset, 1, first, count, out);
}

static void add_slope(const effect_values *effect, int slope, int64_t first, int64_t count, double *out) {
    const number_source *variable = &effect->shape->slopes[slope];
    const int32_t *level = effect->estimates->level_of_row + first;
    const double *estimates =
        effect->estimates->estimates + (effect->shape->has_intercept + slope) * effect->estimates->levels;
    double strip[STRIP_ROWS];
    variable->fill(variable->state, first, count, strip);
    for (int64_t i = 0; i < count; i++)
        if (level[i] >= 0)
            out[i] += estimates[level[i]] * strip[i];
}

static void fill_effect(const void *state, int64_t first, int64_t count, double *out) {
    const effect_values *effect = state;
    const int32_t *level = effect->estimates->level_of_row + first;
    for (int64_t i = 0; i < count; i++) {
        if (level[i] < 0)
            out[i] = NAN;
        else
            out[i] = effect->shape->has_intercept ? effect->estimates->estimates[level[i]] : 0;
    }
    for (int slope = 0; slope < effect->shape->slope_count; slope++)
        for (int64_t done = 0; done < count; done += STRIP_ROWS)
            add_slope(effect, slope, first + done, smaller(STRIP_ROWS, count - done), out + done);
}

static fereg_status fetch_residuals(const struct fereg_fit *fit, double *residuals, fereg_error *error) {
    if (fit->family)
        return family_fetch(fit->family, true, residuals, error);
    TRY(estimate_keep_residual(fit->estimates, error));
    return workspace_fetch(fit->space, NULL, residuals, error);
}

static fereg_status fetch_and_use(const struct fereg_fit *fit, double *residuals, row_column_user *use,
                                  const void *state, fereg_error *error) {
    TRY(fetch_residuals(fit, residuals, error));
    const problem *shape = &fit->rows->problem;
    const fitted_values fitted = {fit->listed->columns[0].source, fit->family ? NULL : shape->offset,
                                  residuals};
    effect_values effects[MAX_ABSORBED_TERMS];
    row_column columns[FIRST_EFFECT_COLUMN + MAX_ABSORBED_TERMS] = {
        [FITTED_COLUMN] = {"fitted", {.fill = fill_fitted, .state = &fitted}},
        [RESIDUAL_COLUMN] = {"residual", array_source(residuals)},
    };
    int count = FIRST_EFFECT_COLUMN;
    for (int i = 0; fit->effects && i < shape->effect_count; i++) {
        effects[i] = (effect_values){&shape->effects[i], &fit->effects[i]};
        columns[count++] =
            (row_column){fit->rows->effect_names[i], {.fill = fill_effect, .state = &effects[i]}};
    }
    return use(state, fit->rows, columns, count, error);
}

fereg_status use_row_columns(const struct fereg_fit *fit, row_column_user *use, const void *state,
                             fereg_error *error) {
    const size_t bytes = (size_t)fit->rows->problem.rows * sizeof(double);
    double *residuals = rows_alloc(bytes);
    if (!residuals)
        return FAIL_NO_MEMORY(error);
    const fereg_status status = fetch_and_use(fit, residuals, use, state, error);
    rows_free(residuals, bytes);
    return status;
}

static fereg_status write_columns(const void *output, const sample *rows, const row_column *columns,
                                  int count, fereg_error *error) {
    return write_row_table(output, rows, columns, count, error);
}

fereg_status save_rows(struct fereg_fit *fit, const csv_output *output, fereg_error *error) {
    TRY(solve_for_effects(fit, error));
    return use_row_columns(fit, write_columns, output, error);
}
