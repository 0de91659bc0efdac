#include "methods/workers/decomposition.h"

#include "base/error.h"
#include "methods/resampling/draws.h"
#include "methods/workers/leverages.h"

enum { DEFAULT_PROJECTIONS = 200, MOST_ROWS_FOR_EXACT = 10000 };

/* The results are first order in the solver's error; but that of random draws is far larger. */
static const double EXACT_TOLERANCE = 1e-10, PROJECTION_TOLERANCE = 1e-6;

typedef struct {
    const decomposition_request *asked;
    fereg_error *error;
    scope memory;
    int64_t rows;
    effects_regression fit;
    careers found;
    estimated_effect effects[2];
} decomposing;

static solve_options solving_to(const decomposing *work, double tolerance) {
    return (solve_options){FEREG_DOUBLE, tolerance, work->asked->max_iterations};
}

static effects_regression pose(scope *owner, const prepared_problem *prepared, doubles values) {
    effects_regression regression = {.values = values};
    for (int effect = WORKERS; effect <= FIRMS; effect++)
        regression.coefficients[effect] = new_doubles(owner, prepared_levels(prepared, effect).range);
    return regression;
}

/* A sum of made-up effects gives the first two back, but for a constant, only if the model identifies them.
 */
static effects_regression pose_probe(scope *owner, const decomposing *work) {
    const problem *given = work->asked->given;
    const prepared_problem *prepared = work->asked->prepared;
    const doubles values = zero_doubles(owner, work->rows);
    for (int effect = 0; effect < given->effect_count; effect++)
        if (given->effects[effect].has_intercept)
            RUN(owner->on, add_probe, work->rows, prepared_levels(prepared, effect).of_row, effect, values);
    return pose(owner, prepared, values);
}

static bool has_changed(scope *scratch, const prepared_problem *prepared, const effects_regression *probe) {
    const ints differs = zero_ints(scratch, 1);
    for (int effect = WORKERS; effect <= FIRMS; effect++)
        RUN(scratch->on, check_probe, prepared_levels(prepared, effect).range, probe->coefficients[effect],
            effect, differs);
    return download_int(scratch->on, differs, 0) != 0;
}

static fereg_status fit_effects(decomposing *work, bool *is_arbitrary) {
    const decomposition_request *asked = work->asked;
    const solve_options options = solving_to(work, EXACT_TOLERANCE);
    const bool has_later = asked->given->effect_count > 2;
    work->fit =
        pose(&work->memory, asked->prepared, prepared_upload(&work->memory, asked->prepared, asked->outcome));
    work->fit.fitted = new_doubles(&work->memory, work->rows);
    scope scratch = {work->memory.on};
    const effects_regression both[] = {work->fit, has_later ? pose_probe(&scratch, work) : work->fit};
    const fereg_status status = prepared_regress(asked->prepared, both, 1 + has_later, &options, work->error);
    *is_arbitrary = status == FEREG_OK && has_later && has_changed(&scratch, asked->prepared, &both[1]);
    release_scope(&scratch);
    return status;
}

static estimated_effect describe_effect(decomposing *work, int effect) {
    const coding levels = prepared_levels(work->asked->prepared, effect);
    const doubles estimates = work->fit.coefficients[effect];
    const doubles rows = sum_by_level(&work->memory, levels, (doubles){0}, (doubles){0}, work->rows);
    const double sum = sum_of_products(work->memory.on, estimates, rows, levels.range);
    return (estimated_effect){levels.of_row, estimates, rows, sum / (double)work->rows};
}

/* Frees the rows' values, as the solves need the room. */
static doubles sum_by_match(decomposing *work, doubles values) {
    const doubles sums = sum_by_level(&work->memory, work->found.matches, values, (doubles){0}, work->rows);
    release_array(&work->memory, values.at);
    return sums;
}

static fereg_status sum_biases(decomposing *work, int draws, double biases[EFFECT_SUMS]) {
    engine *on = work->memory.on;
    const doubles outcome = sum_by_match(work, work->fit.values),
                  residual = sum_by_match(work, work->fit.fitted);
    const records projected = new_records(&work->memory, work->found.movers_matches, sizeof(match_sums));
    const leverage_request request = {.found = &work->found,
                                      .firm_rows = work->effects[FIRMS].rows,
                                      .rows = work->rows,
                                      .draws = draws,
                                      .key = key_of_draws(work->asked->options),
                                      .solving =
                                          solving_to(work, draws ? PROJECTION_TOLERANCE : EXACT_TOLERANCE)};
    TRY(find_leverages(on, &request, projected, work->error));
    double sums[BIAS_SUMS];
    SUM_OVER_ROWS(on, sum_biases, work->found.graph.movers, sums, work->found.graph, projected, outcome,
                  residual, draws, work->rows);
    TRY(engine_check(on, work->error));
    if (sums[UNPREDICTED_MATCHES] > 0)
        return FAIL(work->error, FEREG_BAD_DATA,
                    "--draws %d is too few to tell some leverages from 1; raise it, or give 0 for exact ones",
                    draws);
    for (int i = 0; i < EFFECT_SUMS; i++)
        biases[i] += sums[i];
    return FEREG_OK;
}

static fereg_variances variances_of(const double *sums, const double *biases, int64_t rows) {
    double each[EFFECT_SUMS];
    for (int i = 0; i < EFFECT_SUMS; i++)
        each[i] = (sums[i] - biases[i]) / (double)(rows - 1);
    const double first = each[OF_FIRST], second = each[OF_SECOND], both = each[OF_BOTH];
    return (fereg_variances){first, second, both,
                             first > 0 && second > 0 ? both / sqrt(first) / sqrt(second) : NAN};
}

static fereg_status decompose(decomposing *work, fereg_decomposition *made, bool *is_arbitrary) {
    const model_options *options = work->asked->options;
    const int usual_draws = work->rows <= MOST_ROWS_FOR_EXACT ? 0 : DEFAULT_PROJECTIONS;
    const int draws = options->has_draws ? options->draws : usual_draws;
    TRY(fit_effects(work, is_arbitrary));
    work->found = find_careers(&work->memory, work->asked->prepared, (doubles){0});
    TRY(engine_check(work->memory.on, work->error));
    if (work->found.graph.movers == 0)
        return FAIL(
            work->error, FEREG_BAD_DATA,
            "--decompose needs movers, and no worker in the leave-out set moves between firms, so their "
            "effects cannot be told apart; name the workers first, and the firms second");
    for (int effect = WORKERS; effect <= FIRMS; effect++)
        work->effects[effect] = describe_effect(work, effect);
    double plain[PLAIN_SUMS];
    SUM_OVER_ROWS(work->memory.on, sum_effects, work->rows, plain, work->effects[WORKERS],
                  work->effects[FIRMS], work->fit.values, work->fit.fitted, work->found.matches.of_row,
                  work->found.movers_matches, work->rows);
    TRY(engine_check(work->memory.on, work->error));

    double biases[EFFECT_SUMS] = {[OF_FIRST] = plain[STAYERS_BIAS]};
    TRY(sum_biases(work, draws, biases));
    *made = (fereg_decomposition){.movers = work->found.graph.movers,
                                  .draws = draws,
                                  .var_outcome = plain[OF_OUTCOME] / (double)(work->rows - 1),
                                  .plug_in = variances_of(plain, (double[EFFECT_SUMS]){0}, work->rows),
                                  .leave_out = variances_of(plain, biases, work->rows)};
    return FEREG_OK;
}

fereg_status decompose_variance(const decomposition_request *asked, fereg_decomposition *made,
                                bool *is_arbitrary, fereg_error *error) {
    decomposing work = {.asked = asked,
                        .error = error,
                        .memory = {prepared_engine(asked->prepared)},
                        .rows = prepared_facts(asked->prepared)->rows};
    const fereg_status status = decompose(&work, made, is_arbitrary);
    release_scope(&work.memory);
    return status;
}
