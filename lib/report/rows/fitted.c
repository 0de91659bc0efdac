#include "report/rows/fitted.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "frame/row_list.h"
#include "methods/linear/absorbed.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* ---- Per row: the fitted value, the residual and what each fixed effect adds ---- */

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
    double block[BLOCK_ROWS];
    variable->fill(variable->state, first, count, block);
    for (int64_t i = 0; i < count; i++)
        if (level[i] >= 0)
            out[i] += estimates[level[i]] * block[i];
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
        for (int64_t done = 0; done < count; done += BLOCK_ROWS)
            add_slope(effect, slope, first + done, smaller(BLOCK_ROWS, count - done), out + done);
}

/* A family's fitted means, which may be far smaller than the outcomes, or else the residuals. */
static fereg_status fetch(const model_fit *fit, double *fetched, fereg_error *error) {
    if (fit->predict)
        return fit->predict(fit, true, fetched, error);
    double rss;
    TRY(prepared_set_residual(fit->request.prepared, fit->residual.columns, fit->residual.weights,
                              fit->residual.count, &rss, error));
    return fetch_rows(fit, NULL, fetched, error);
}

static fereg_status fetch_and_use(const model_fit *fit, double *fetched, row_column_user *use,
                                  const void *state, fereg_error *error) {
    TRY(fetch(fit, fetched, error));
    const problem *shape = fit->request.problem;
    const remainder_values rest = {fit->request.listed->columns[0].source,
                                   fit->predict ? NULL : shape->offset, fetched};
    const number_source given = array_source(fetched), other = {.fill = fill_remainder, .state = &rest};
    effect_values effects[MAX_ABSORBED_TERMS];
    row_column columns[FIRST_EFFECT_COLUMN + MAX_ABSORBED_TERMS] = {
        [FITTED_COLUMN] = {"fitted", fit->predict ? given : other},
        [RESIDUAL_COLUMN] = {"residual", fit->predict ? other : given},
    };
    int count = FIRST_EFFECT_COLUMN;
    for (int i = 0; fit->effects && i < shape->effect_count; i++) {
        effects[i] = (effect_values){&shape->effects[i], &fit->effects[i]};
        columns[count++] =
            (row_column){fit->request.rows->effect_names[i], {.fill = fill_effect, .state = &effects[i]}};
    }
    return use(state, fit->request.rows, columns, count, error);
}

fereg_status use_row_columns(const model_fit *fit, row_column_user *use, const void *state,
                             fereg_error *error) {
    const size_t bytes = (size_t)fit->request.problem->rows * sizeof(double);
    double *fetched = rows_alloc(bytes);
    if (!fetched)
        return FAIL_NO_MEMORY(error);
    const fereg_status status = fetch_and_use(fit, fetched, use, state, error);
    rows_free(fetched, bytes);
    return status;
}

/* ---- The public calls that give them as arrays ---- */

fereg_status check_fit(const fereg_result *result, fereg_error *error) {
    if (result->summary)
        return FAIL(error, FEREG_BAD_USAGE, "nothing can be saved from --describe, which fits no model");
    if (!result->fit)
        return FAIL(error, FEREG_BAD_USAGE, "nothing can be saved from %s",
                    result->error ? "a model that failed"
                                  : "a copy of a result, the single-precision half of a comparison, or under "
                                    "--adjust any model but the run's last; fit that model on its own");
    if (result->fit->has_failed)
        return FAIL(error, FEREG_BAD_USAGE, "nothing more can be saved after an earlier failure");
    return check_saving(result->fit->parsed, error);
}

fereg_status conclude_use(model_fit *fit, fereg_status status) {
    fit->has_failed = status != FEREG_OK && status != FEREG_IO_FAILURE && status != FEREG_NOT_CONVERGED &&
                      status != FEREG_BAD_USAGE;
    return status;
}

fereg_status check_identified(model_fit *fit, fereg_error *error) {
    estimation work = {
        .request = &fit->request, .scratch = &(algebra){.pool = fit->context->pool}, .error = error};
    work.lasting = work.scratch;
    int64_t count = 0;
    const fereg_status status =
        fit->request.problem->effect_count < 2 ? FEREG_OK : count_unidentified(&work, &count);
    algebra_release(work.scratch, NULL);
    TRY(conclude_use(fit, status));
    if (count > 0)
        return FAIL(error, FEREG_BAD_DATA,
                    "the effects are not identified: they repeat each other by more than a constant in each "
                    "component, as age, period and cohort do; leave out an effect that the others repeat, or "
                    "take their sum in each row from --save-rows");
    return FEREG_OK;
}

typedef struct {
    size_t column;
    double *values;
} wanted_column;

static fereg_status copy_column(const void *state, const sample *rows, const row_column *columns, int count,
                                fereg_error *error) {
    const wanted_column *wanted = state;
    const number_source *source = &columns[wanted->column].values;
    (void)count, (void)error;
    assert(source->fill);
    source->fill(source->state, 0, rows->problem.rows, wanted->values);
    return FEREG_OK;
}

/* This goes from the last row back, as none moves forward. */
static void move_to_input_rows(const sample *rows, double *values) {
    const int32_t *input_row = all_of(rows->list).list;
    for (int64_t line = rows->input_rows - 1, row = rows->problem.rows - 1; input_row && line >= 0; line--)
        values[line] = row >= 0 && input_row[row] == line ? values[row--] : NAN;
}

/* The column that the back end holds goes straight into the caller's array. */
static fereg_status get_column(const fereg_result *result, wanted_column wanted, fereg_error *error) {
    TRY(check_fit(result, error));
    model_fit *fit = result->fit;
    const bool is_fetched = wanted.column == (fit->predict ? FITTED_COLUMN : RESIDUAL_COLUMN);
    TRY(conclude_use(fit, is_fetched ? fetch(fit, wanted.values, error)
                                     : use_row_columns(fit, copy_column, &wanted, error)));
    move_to_input_rows(fit->request.rows, wanted.values);
    return FEREG_OK;
}

static fereg_status find_effects(const fereg_result *result, size_t effect, fereg_error *error) {
    TRY(check_fit(result, error));
    if (effect >= result->fixed_effect_count)
        return FAIL(error, FEREG_BAD_USAGE, "the model has %zu fixed effects, numbered from 0",
                    result->fixed_effect_count);
    return conclude_use(result->fit, solve_for_effects(result->fit, error));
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
    TRY(check_identified(result->fit, error));
    const sample *rows = result->fit->request.rows;
    const effect_estimates *found = &result->fit->effects[effect];
    memcpy(estimates, found->estimates,
           (size_t)(found->levels * absorbed_term_count(&rows->problem.effects[effect])) * sizeof *estimates);
    const row_range used = all_of(rows->list);
    for (int64_t level = 0; level < found->levels; level++)
        first_rows[level] = row_at(used, found->first_row[level]);
    return FEREG_OK;
}
