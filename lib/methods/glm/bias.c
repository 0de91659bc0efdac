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

#include <inttypes.h>

/* With fewer, the terms of higher order that the correction leaves are as large as the one that it removes.
 */
enum { FEWEST_ROWS_A_LEVEL = 5 };

#define WAYS_OUT "fit the linear model, without --family, or accept the bias with --bias-correction none"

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
                        " levels of %s, which biases a %s too much "
                        "to correct; " WAYS_OUT,
                        observations, FEWEST_ROWS_A_LEVEL, levels, name,
                        FAMILY_NAMES[request->options->family]);
    }
    return FEREG_OK;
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
