/* Per input row: the fitted value, the residual and what each fixed effect adds. */
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "report/rows/outputs.h"

#include <math.h>

/* The outcome is the fitted value plus the residual. One of the two is fetched, and this is the other. */
typedef struct {
    const number_source *outcome, *offset; /* the outcome is less the offset, which may be NULL */
    const double *fetched;
} remainder_values;

typedef struct {
    const effect_source *shape;
    const effect_estimates *estimates;
} effect_values;

static void fill_remainder(const void *state, int64_t first, int64_t count, double *out) {
    const remainder_values *rest = state;
    rest->outcome->fill(rest->outcome->state, first, count, out);
    for (int64_t i = 0; i < count; i++)
        out[i] -= rest->fetched[first + i];
    if (rest->offset)
        add_source(rest->offset, 1, first, count, out);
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

/* A family's fitted means, which may be far smaller than the outcomes, or else the residuals. */
static fereg_status fetch(const struct fereg_fit *fit, double *fetched, fereg_error *error) {
    if (fit->family)
        return family_fetch(fit->family, true, fetched, error);
    TRY(estimate_keep_residual(fit->estimates, error));
    return prepared_fetch_refined(fit->prepared, NULL, fit->max_iterations, fetched, error);
}

static fereg_status fetch_and_use(const struct fereg_fit *fit, double *fetched, row_column_user *use,
                                  const void *state, fereg_error *error) {
    TRY(fetch(fit, fetched, error));
    const problem *shape = &fit->rows->problem;
    const remainder_values rest = {fit->listed->columns[0].source, fit->family ? NULL : shape->offset,
                                   fetched};
    const number_source given = array_source(fetched), other = {.fill = fill_remainder, .state = &rest};
    effect_values effects[MAX_ABSORBED_TERMS];
    row_column columns[FIRST_EFFECT_COLUMN + MAX_ABSORBED_TERMS] = {
        [FITTED_COLUMN] = {"fitted", fit->family ? given : other},
        [RESIDUAL_COLUMN] = {"residual", fit->family ? other : given},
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
    double *fetched = rows_alloc(bytes);
    if (!fetched)
        return FAIL_NO_MEMORY(error);
    const fereg_status status = fetch_and_use(fit, fetched, use, state, error);
    rows_free(fetched, bytes);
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
