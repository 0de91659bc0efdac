/* A row is separated if the model can predict its outcome perfectly by sending parameters to infinity. For
 * Poisson, those are the zeros on which some combination z of regressors and effects is positive, while z is
 * 0 wherever y > 0, and nowhere negative. Three searches follow each other, the cheapest first.
 *
 * 1. A level whose outcomes are all 0 is separated, and in a logit or probit so is one whose outcomes
 * are all 1. Stata's logit and probit treat the levels of their dummies likewise. For those two families no
 * other search is made: the fit itself shows which other rows run away.
 *
 * 2. For a pair of effects, the rows with y > 0 join levels into components. A combination of the two effects
 * that is 0 on those rows is some c on a component's levels of the first effect, and -c on those of the
 * second. So a zero that links two components asks that c must not rise along the link, and it is separated
 * unless it lies on a cycle of such links. Two components on one cycle agree in the least component that
 * reaches them, and in the least that they reach. Links whose ends disagree are cut, until none is left to
 * cut.
 *
 * 3. The iterative rectifier finds any other z. It regresses u, which at first is 1 on the zeros, with a
 * large weight where y > 0. It keeps as the next u those fitted values that z could have, and repeats until
 * they all can stay. For any z, the sum of weight * z * u never falls, as the fit leaves it alone and the
 * rectifying raises it. So once weight * u is below 1 in every row, there is no z, and most data show that at
 * the first fit. A row whose u is 0 adds nothing to that sum, so its weight is free. Raising it each time
 * that the row has to be rectified turns the thousands of fits that some data need into tens.
 *
 * Correia, Guimarães and Zylkin (2019), Verifying the existence of maximum likelihood estimates for
 * generalized linear models, arXiv:1903.01633. */
#include "methods/glm/separation.h"

#include "base/error.h"
#include "methods/glm/weighted_fit.h"

#include <stdlib.h>

enum {
    MAX_PASSES = 256, /* over the links between components; the rectifier finds what they leave */
    MAX_RECTIFIER_FITS = 200
};

static const double FIRST_HEAVY_WEIGHT = 256, WEIGHT_GROWTH = 8, RECTIFIER_TOLERANCE = 1e-10;

/* Against the typical positive fitted value. Smaller separated ones are found once the larger have gone. */
static const double SLACK = 1e-7, LEAST_SEPARATED = 1e-2;

static observed_rows observe(scope *owner, const estimate_request *asked, doubles outcome) {
    const prepared_problem *prepared = asked->prepared;
    return (observed_rows){asked->options->family, outcome, prepared_given_weights(owner, prepared),
                           prepared_facts(prepared)->rows};
}

/* ---- Single levels ---- */

static void flag_uniform(engine *on, observed_rows seen, device_factor levels, ints separated) {
    scope scratch = {on};
    const ints marks = zero_ints(&scratch, 2 * (int64_t)levels.range);
    RUN(on, mark_outcomes, seen.rows, seen, levels.of_row, marks);
    RUN(on, flag_uniform_levels, seen.rows, seen, levels.of_row, marks, separated);
    release_scope(&scratch);
}

/* With a constant, the rows that are in none of a term's dummies are a level too. */
static void flag_levels_of_dummies(const estimate_request *asked, observed_rows seen, ints separated) {
    for (int j = 1; j < asked->listed->count; j++) {
        const dummy_source *dummy = &asked->listed->columns[j].dummy;
        if (!dummy->codes || dummy->code > 0 || dummy->multiplier)
            continue;
        scope scratch = {prepared_engine(asked->prepared)};
        flag_uniform(scratch.on, seen, prepared_upload_codes(&scratch, asked->prepared, dummy->codes),
                     separated);
        release_scope(&scratch);
    }
}

static void flag_levels(const estimate_request *asked, observed_rows seen, ints separated) {
    const prepared_problem *prepared = asked->prepared;
    for (int effect = 0; effect < asked->problem->effect_count; effect++)
        if (asked->problem->effects[effect].has_intercept)
            flag_uniform(prepared_engine(prepared), seen, prepared_levels(prepared, effect), separated);
    if (asked->options->conventions.omits_separating_terms && asked->problem->has_constant)
        flag_levels_of_dummies(asked, seen, separated);
}

/* ---- Pairs of effects ---- */

static device_factor connect_by_positives(scope *owner, observed_rows seen, device_factor first,
                                          device_factor second) {
    scope scratch = {owner->on};
    const ints flags = new_ints(&scratch, seen.rows + 1);
    int32_t count = 0;
    RUN(owner->on, flag_positives, seen.rows, seen, flags);
    const ints positives = flagged_rows(&scratch, flags, seen.rows, &count);
    first.of_row = gathered(&scratch, first.of_row, positives, count);
    second.of_row = gathered(&scratch, second.of_row, positives, count);
    const device_factor components = connect_levels(owner, first, second, count);
    release_scope(&scratch);
    return components;
}

static bool take_flag(engine *on, ints flag) {
    const bool is_set = download_int(on, flag, 0) != 0;
    engine_zero(on, flag.at, sizeof *flag.at);
    return is_set;
}

/* Flags all the zeros that these two effects' intercepts separate, unless their graph is very long. */
static void flag_one_way_links(engine *on, observed_rows seen, device_factor first, device_factor second,
                               ints separated) {
    scope scratch = {on};
    const device_factor components = connect_by_positives(&scratch, seen, first, second);
    component_links links = {first.of_row, second.of_row, components.of_row, first.range,
                             .separated = separated};
    const ints flags = new_ints(&scratch, seen.rows + 1), has_changed = zero_ints(&scratch, 1);
    int32_t count = 0;
    RUN(on, flag_links, seen.rows, links, flags);
    links.rows = flagged_rows(&scratch, flags, seen.rows, &count);
    const ints reached_from = new_ints(&scratch, components.range),
               reaching = new_ints(&scratch, components.range);
    bool starts = true;
    for (int pass = 0; count > 0 && pass < MAX_PASSES; pass++) {
        if (starts) {
            RUN(on, gather_ints, components.range, .out = reached_from);
            RUN(on, gather_ints, components.range, .out = reaching);
        }
        RUN(on, follow_links, count, links, reached_from, reaching, has_changed);
        starts = !take_flag(on, has_changed);
        if (!starts)
            continue;
        RUN(on, cut_links, count, links, reached_from, reaching, has_changed);
        if (!take_flag(on, has_changed))
            break;
    }
    release_scope(&scratch);
}

/* In sparse panels, most separation is between the major effect and one other. */
static void flag_pairs(const estimate_request *asked, observed_rows seen, ints separated) {
    const prepared_problem *prepared = asked->prepared;
    const problem *given = asked->problem;
    const int major = prepared_major_effect(prepared);
    for (int other = 0; other < given->effect_count; other++)
        if (other != major && given->effects[major].has_intercept && given->effects[other].has_intercept)
            flag_one_way_links(prepared_engine(prepared), seen, prepared_levels(prepared, major),
                               prepared_levels(prepared, other), separated);
}

/* ---- The rectifier ---- */

static fereg_status fit_target(const estimate_request *asked, doubles weight, doubles target,
                               doubles residual, fereg_error *error) {
    const solve_options options = {FEREG_DOUBLE, RECTIFIER_TOLERANCE, asked->solving.max_iterations};
    weighted_fit fit = {0};
    fereg_status status = weighted_fit_open(&fit, asked, weight, target, FEREG_DOUBLE, error);
    if (status == FEREG_OK)
        status = weighted_fit_solve(&fit, &options, true, residual, error);
    weighted_fit_close(&fit);
    return status;
}

static fereg_status rectify(const estimate_request *asked, scope *scratch, observed_rows seen, ints separated,
                            bool *has_found, fereg_error *error) {
    engine *on = scratch->on;
    const doubles target = new_doubles(scratch, seen.rows), weight = new_doubles(scratch, seen.rows),
                  residual = new_doubles(scratch, seen.rows);
    RUN(on, start_rectifier, seen.rows, seen, target, weight, FIRST_HEAVY_WEIGHT);
    if (sum_of_products(on, target, (doubles){0}, seen.rows) == 0)
        return FEREG_OK;
    for (int fits = 0; fits < MAX_RECTIFIER_FITS; fits++) {
        const fereg_status status = fit_target(asked, weight, target, residual, error);
        if (status == FEREG_NOT_CONVERGED)
            break;
        TRY(status);
        double sums[FIT_SUMS], violations[1];
        SUM_OVER_ROWS(on, sum_rectified, seen.rows, sums, seen, target, residual, weight);
        if (sums[FIT_LARGE_ROWS] == 0)
            return FEREG_OK;
        const double typical = sums[FIT_SQUARES] / sums[FIT_SUM];
        SUM_OVER_ROWS(on, rectify, seen.rows, violations, seen, target, weight, SLACK * typical,
                      LEAST_SEPARATED * typical, WEIGHT_GROWTH, separated);
        *has_found = violations[0] == 0;
        if (*has_found)
            return FEREG_OK;
    }
    return FAIL(error, FEREG_NOT_CONVERGED,
                "the search for separated rows did not converge; --separation effects does without it");
}

/* ---- Dropping the rows ---- */

static bool has_any(engine *on, ints flags, int64_t rows) {
    scope scratch = {on};
    const ints counted = zero_ints(&scratch, rows + 1);
    RUN(on, gather_ints, rows, .values = flags, .out = counted);
    const bool has = running_total(on, counted, rows) > 0;
    release_scope(&scratch);
    return has;
}

/* Such a cell's effect is minus infinity, and so is its average. Leaving it out would lose the very cells in
 * which the treatment did most. */
static fereg_status check_cohort_cells(const estimate_request *asked, observed_rows seen,
                                       fereg_error *error) {
    const int count = asked->column_count, first = first_cohort_column(asked);
    if (first == count || !asked->columns[first].cohort->is_averaged)
        return FEREG_OK;
    double *rows = calloc(2 * (size_t)count, sizeof *rows);
    if (!rows)
        return FAIL_NO_MEMORY(error);
    double *outcomes = rows + count;
    sum_term(asked, first, (doubles){0}, rows);
    sum_term(asked, first, seen.outcome, outcomes);
    int empty = first;
    while (empty < count && !(outcomes[empty] == 0 && rows[empty] > 0))
        empty++;
    free(rows);
    TRY(engine_check(prepared_engine(asked->prepared), error));
    return empty == count
               ? FEREG_OK
               : FAIL(error, FEREG_BAD_DATA,
                      "sunab() has no finite average: the outcome is 0 in every row of %s; merge periods or "
                      "cohorts with bin.p or bin.c, or fit the linear model",
                      asked->columns[empty].name);
}

/* Flags some of the separated rows, if there are any, by the cheapest search that finds some. */
static fereg_status flag_separated(const estimate_request *asked, scope *scratch, observed_rows seen,
                                   ints separated, bool *has_found, fereg_error *error) {
    engine *on = scratch->on;
    flag_levels(asked, seen, separated);
    *has_found = has_any(on, separated, seen.rows);
    if (*has_found || seen.family != FEREG_POISSON || separation_of(asked->options) != SEPARATION_ALL)
        return engine_check(on, error);
    flag_pairs(asked, seen, separated);
    *has_found = has_any(on, separated, seen.rows);
    if (*has_found)
        return engine_check(on, error);
    TRY(rectify(asked, scratch, seen, separated, has_found, error));
    if (*has_found)
        TRY(check_cohort_cells(asked, seen, error));
    return engine_check(on, error);
}

static fereg_status drop_rows(estimate_request *asked, prepared_problem **subset, scope *owner,
                              observed_rows *seen, ints separated, fereg_error *error) {
    prepared_problem *rest;
    TRY(prepared_subset(asked->prepared, separated, &rest, error));
    const doubles outcome = prepared_carry(owner, rest, asked->prepared, seen->outcome);
    release_array(owner, seen->weight.at);
    prepared_free(*subset);
    asked->prepared = *subset = rest;
    *seen = observe(owner, asked, outcome);
    return FEREG_OK;
}

static fereg_status drop_some(estimate_request *asked, prepared_problem **subset, scope *owner,
                              observed_rows *seen, bool *has_dropped, fereg_error *error) {
    scope scratch = {owner->on};
    const ints separated = zero_ints(&scratch, seen->rows);
    fereg_status status = flag_separated(asked, &scratch, *seen, separated, has_dropped, error);
    if (status == FEREG_OK && *has_dropped)
        status = drop_rows(asked, subset, owner, seen, separated, error);
    release_scope(&scratch);
    return status;
}

fereg_status drop_separated_rows(estimate_request *asked, prepared_problem **subset, scope *owner,
                                 observed_rows *seen, ints known, fereg_error *error) {
    if (known.at)
        TRY(drop_rows(asked, subset, owner, seen, known, error));
    else
        *seen =
            observe(owner, asked, prepared_upload(owner, asked->prepared, asked->listed->columns[0].source));
    for (bool may_have = separation_of(asked->options) != SEPARATION_NONE; may_have && seen->rows > 0;)
        TRY(drop_some(asked, subset, owner, seen, &may_have, error));
    return engine_check(owner->on, error);
}
