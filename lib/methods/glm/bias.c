/* Each level's effect is estimated from its own few rows. In a nonlinear model that noise does not average
 * out: with T rows to a level, the coefficients are too far from 0 by about 1 / T of themselves, however many
 * levels there are. For strictly exogenous regressors, Fernández-Val and Weidner remove the leading term:
 *
 *     corrected b = b + (X'WX)^-1 (sum over effects and their levels of  (sum of w g x) / (2 sum of w)),
 *
 * where the inner sums run over the level's rows. At the maximum, w is a row's expected information, x its
 * regressors with the effects removed under those weights, and g = F''(eta) / F'(eta), for the distribution
 * function F. So the correction is itself a weighted regression on the model, of the outcome
 *
 *     q = g (sum over effects of  1 / (2 sum of w in the row's level)).
 *
 * Fernández-Val and Weidner (2016), Individual and time effects in nonlinear panel models with large N, T,
 * Journal of Econometrics 192. R's alpaca::biasCorr gives the same numbers. */
#include "methods/glm/bias.h"

#include "base/error.h"
#include "frame/kinds/kinds.h"
#include "frame/sample.h"

#include <inttypes.h>

/* With fewer, the terms of higher order that the correction leaves are as large as the one it removes. */
enum { FEWEST_ROWS_A_LEVEL = 5 };

/* From these on, the bias that dummies leave uncorrected is within 2%, and that of a lagged outcome's
 * coefficient, some 6 / T, is under 0.01. */
enum { ROWS_TO_SPARE_DUMMIES = 50, ROWS_TO_SPARE_LAGS = 1000 };

enum { FEW_DUMMIES = 10, ROWS_TO_COMPARE = 1000 };

#define WAYS_OUT "fit the linear model, without --family, or accept the bias with --bias-correction none"

/* Dummies cause the same bias as effects, and are not corrected. With L levels of T rows it is about the root
 * of L / T standard errors, so it matters once there are more levels than rows to each. */
static fereg_status check_dummies(const estimate_request *request, int64_t observations, fereg_error *error) {
    for (int j = 0; j < request->listed->count; j++) {
        const regressor *column = &request->listed->columns[j];
        const int64_t levels = column->dummy.codes && !column->cohort ? column->dummy.codes->range : 0;
        const int64_t needed =
            levels > FEW_DUMMIES ? smaller(levels, ROWS_TO_SPARE_DUMMIES) : FEWEST_ROWS_A_LEVEL;
        if (levels > 2 && observations < needed * levels)
            return FAIL(
                error, FEREG_BAD_DATA,
                "%" PRId64 " rows are too few for the %" PRId64 " dummies of %s, which bias a %s; "
                "with %d or more rows to each, absorb them after |, which corrects that; or " WAYS_OUT,
                observations, levels - 1, column->family ? column->family : column->name,
                FAMILY_NAMES[request->options->family], FEWEST_ROWS_A_LEVEL);
    }
    return FEREG_OK;
}

static bool share_column(const node *value, const node *other) {
    if (!value)
        return false;
    return is_stored(value) ? use_of_variable((const node *[]){other, NULL}, value) & READS_VARIABLE
                            : share_column(value->left, other) || share_column(value->right, other);
}

/* A lag or lead, within `value`, of a column that `outcome` reads; NULL if there is none. */
static const node *find_lag_of(const node *value, const node *outcome) {
    if (!value || !value->is_resolved)
        return NULL;
    if (is_lag(value))
        return share_column(value->left, outcome) ? value : NULL;
    const node *found = find_lag_of(value->left, outcome);
    return found ? found : find_lag_of(value->right, outcome);
}

/* Whether some of the first rows have their lag in their own level, as with units' effects but not times'. */
static bool holds_own_lags(const sample *rows, int effect, const node *lag) {
    const bound_term *factor = &rows->state->bound->effects[effect].factor;
    for (int64_t i = 0; i < smaller(rows->problem.rows, ROWS_TO_COMPARE); i++) {
        int32_t room;
        const int64_t row = row_at(batch_of(rows->list, i, 1, &room), 0), earlier = lagged_row(lag, row);
        bool is_same = earlier >= 0 && earlier != row;
        for (int j = 0; is_same && j < factor->written->count; j++)
            is_same = factor->parts[j].levels->codes[row] == factor->parts[j].levels->codes[earlier];
        if (is_same)
            return true;
    }
    return false;
}

/* Such a regressor depends on the errors that the level's effect is estimated from. NULL if there is none. */
static const char *find_lagged_outcome(const estimate_request *request, int effect) {
    for (int j = 1; j < request->listed->count; j++) {
        const regressor *column = &request->listed->columns[j];
        for (const node *const *input = column->inputs; input && *input; input++) {
            const node *lag = find_lag_of(*input, request->rows->state->bound->outcome);
            if (lag && holds_own_lags(request->rows, effect, lag))
                return column->name;
        }
    }
    return NULL;
}

fereg_status check_correctable(const estimate_request *request, int64_t observations, fereg_error *error) {
    for (int effect = 0; effect < request->problem->effect_count; effect++) {
        const char *name = request->rows->effect_names[effect];
        const int64_t levels = prepared_facts(request->prepared)->effects[effect].levels;
        if (request->problem->effects[effect].slope_count > 0)
            return FAIL(error, FEREG_BAD_DATA,
                        "the slopes of %s bias a %s in a way that cannot be corrected; " WAYS_OUT, name,
                        FAMILY_NAMES[request->options->family]);
        if (observations < FEWEST_ROWS_A_LEVEL * levels)
            return FAIL(error, FEREG_BAD_DATA,
                        "%" PRId64 " rows are under %d for each of the %" PRId64
                        " levels of %s, which biases a %s too much to correct; " WAYS_OUT,
                        observations, FEWEST_ROWS_A_LEVEL, levels, name,
                        FAMILY_NAMES[request->options->family]);
        const char *lagged =
            observations < ROWS_TO_SPARE_LAGS * levels ? find_lagged_outcome(request, effect) : NULL;
        if (lagged)
            return FAIL(
                error, FEREG_BAD_DATA,
                "%s reads the outcome of another period, which beside the effects of %s biases a %s in a "
                "way that the correction does not remove; leave it out, " WAYS_OUT,
                lagged, name, FAMILY_NAMES[request->options->family]);
    }
    const bool is_stata_line = request->rows->state->bound->parsed->terms->spelling == SPELLING_STATA;
    return is_stata_line ? FEREG_OK : check_dummies(request, observations, error);
}

/* An effect whose levels are groups of another's adds no parameter. Of two equal ones, the first counts. */
static bool is_grouping(const estimate_request *request, int effect) {
    const prepared_problem *prepared = request->prepared;
    const device_factor own = prepared_levels(prepared, effect);
    for (int other = 0; other < request->problem->effect_count; other++) {
        const device_factor finer = prepared_levels(prepared, other);
        if ((finer.range > own.range || (finer.range == own.range && other < effect)) &&
            is_nested(prepared_engine(prepared), finer, own, prepared_facts(prepared)->rows))
            return true;
    }
    return false;
}

fereg_status correct_bias(likelihood_fit *fit, doubles information, fereg_error *error) {
    const estimate_request *request = fit->last.asked;
    const int64_t rows = fit->seen.rows;
    const double unit_weight = request->problem->weights_are_counts ? 1 : fit->weight_sum / (double)rows;
    scope scratch = {prepared_engine(request->prepared)};
    const doubles terms = zero_doubles(&scratch, rows);
    for (int effect = 0; effect < request->problem->effect_count; effect++) {
        const device_factor levels = prepared_levels(request->prepared, effect);
        if (!is_grouping(request, effect))
            RUN(scratch.on, add_bias_term, rows, fit->seen.family, fit->eta, levels.of_row, fit->runs_away,
                sum_by_level(&scratch, levels, information, (doubles){0}, rows), unit_weight, terms);
    }
    const fereg_status status = weighted_fit_shift(&fit->last, information, terms, error);
    release_scope(&scratch);
    return status;
}
