/* --decompose: the variances of worker and firm effects and their covariance, plain and with the leave-out
 * correction. It works in double, on a leave-out set in which no worker has only one row.
 *
 * A variance or covariance of the effects is a quadratic form b'Ab in their estimates b. Noise in b biases it
 * by the sum over observations of B_i s_i, where s_i is the variance of the observation's error,
 *
 *     B_i = x_i' S^-1 A S^-1 x_i,   S = X'X,
 *
 * and x_i holds its dummies. With the leverage P_i = x_i' S^-1 x_i and the residual e_i, the product
 * y_i e_i / (1 - P_i) estimates s_i without bias, since e_i / (1 - P_i) is the residual of a fit that leaves
 * the observation out. Here a mover's observation is a whole match, so that errors may be correlated within
 * it. A stayer's match cannot be left out, so its noise is judged from the variance of its rows.
 *
 * With the workers projected out, each product with S^-1 is a Laplacian system for the firms. Exact values of
 * P and B take one solve for each firm, rather than for each match: the firms' indicators span the second
 * effect, and the first effect is what the second leaves of the fit. In larger data they are estimated from
 * random signs (the Johnson-Lindenstrauss approximation), at three solves for each draw. A sign is a hash of
 * the seed, the draw and the match's first row, so that no order of work changes it.
 *
 * Kline, Saggio and Sølvsten (2020), Leave-out estimation of variance components, Econometrica 88. */
#include "formula/terms.h"
#include "methods/predictions.h"
#include "methods/resampling/draws.h"
#include "methods/workers/careers.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_PROJECTIONS = 200, MOST_ROWS_FOR_EXACT = 10000 };

/* The results are first order in the solver's error; but that of random draws is far larger. */
static const double EXACT_TOLERANCE = 1e-10, PROJECTION_TOLERANCE = 1e-6;

/* ---- Leverages ---- */

typedef struct {
    const careers *found; /* of a leave-out set that has movers */
    doubles firm_rows;
    int64_t rows;
    int draws; /* 0 for the exact values */
    uint64_t key;
    solve_options solving;
} leverage_request;

static fereg_status solve_draws(scope *scratch, const leverage_request *asked, prepared_problem *prepared,
                                draw_block block, records projected, fereg_error *error) {
    engine *on = scratch->on;
    const career_graph graph = asked->found->graph;
    const int solves = block.count * (block.random ? SOLVES_OF_DRAW : 1);
    const int64_t length = (int64_t)solves * graph.firms, additions = (int64_t)graph.careers * block.count;
    const accumulator sums = new_accumulator(scratch, length, additions),
                      totals = new_accumulator(scratch, block.count, additions);
    RUN_2D(on, pose_draws, graph.careers, block.count, graph, block, sums, totals);
    RUN_2D(on, centre_firm_sums, graph.firms, block.count, fold_accumulator(on, sums, length),
           fold_accumulator(on, totals, block.count), asked->firm_rows, graph.firms, (double)asked->rows);

    const doubles effects = new_doubles(scratch, length);
    effects_regression regressions[SOLVES_OF_DRAW * BLOCK_COLUMNS];
    for (int64_t solve = 0; solve < solves; solve++)
        regressions[solve] =
            (effects_regression){.sums = doubles_from(sums.sums, solve * graph.firms),
                                 .effect = FIRMS,
                                 .coefficients[FIRMS] = doubles_from(effects, solve * graph.firms)};
    TRY(prepared_regress(prepared, regressions, solves, &asked->solving, error));
    RUN(on, sum_draws, graph.movers, graph, block, effects, totals.sums, (double)asked->rows, projected);
    return FEREG_OK;
}

static fereg_status solve_all(const leverage_request *asked, prepared_problem *prepared, records projected,
                              fereg_error *error) {
    assert(prepared_major_effect(prepared) == WORKERS);
    scope scratch = {prepared_engine(prepared)};
    const int all = asked->draws ? asked->draws : asked->found->graph.firms;
    engine_zero(scratch.on, projected.at, (size_t)asked->found->movers_matches * sizeof(match_sums));
    for (draw_block block = {.key = asked->key, .random = asked->draws};; block.first += block.count) {
        const fereg_progress progress = {.phase = "decompose", .fraction = (double)block.first / all};
        TRY(engine_check(scratch.on, error));
        TRY(report_progress(scratch.on->context, progress, error));
        block.count = (int)smaller(all - block.first, BLOCK_COLUMNS);
        if (block.count == 0)
            return FEREG_OK;
        const fereg_status status = solve_draws(&scratch, asked, prepared, block, projected, error);
        release_scope(&scratch);
        TRY(status);
    }
}

/* Takes the matches' workers, firms and rows. */
static fereg_status solve_on_matches(engine *on, const leverage_request *asked, const code_source *levels,
                                     const double *rows, int64_t matches, records projected,
                                     fereg_error *error) {
    const effect_source effects[] = {{.factor = {1, &levels[WORKERS]}, .has_intercept = true},
                                     {.factor = {1, &levels[FIRMS]}, .has_intercept = true}};
    const number_source weights = array_source(rows);
    const problem of_matches = {.rows = matches,
                                .effect_count = COUNT_OF(effects),
                                .effects = effects,
                                .has_constant = true,
                                .weights = &weights,
                                .keep_singletons = true};
    prepared_problem *prepared;
    TRY(prepared_new(on, &of_matches, &prepared, error));
    const fereg_status status = solve_all(asked, prepared, projected, error);
    prepared_free(prepared);
    return status;
}

/* Fills in `projected`, the match_sums of the movers' matches. The solves run on a prepared problem of their
 * own, whose rows are those matches.
 *
 * The solver projects out the effect with more levels, which has to be the workers. Stayers change no
 * equation of the firms, so some are made up where the movers are too few. */
static fereg_status find_leverages(engine *on, const leverage_request *asked, records projected,
                                   fereg_error *error) {
    const career_graph *graph = &asked->found->graph;
    const int32_t matches = asked->found->movers_matches;
    const int32_t stayers = (int32_t)larger(graph->firms + 1 - graph->movers, 0);
    int32_t *worker = fetch_ints(on, asked->found->career, matches, stayers);
    int32_t *firm = fetch_ints(on, graph->firm, matches, stayers);
    double *rows = fetch_doubles(on, graph->rows, matches, stayers);
    fereg_status status = engine_check(on, error);
    for (int64_t i = 0; status == FEREG_OK && i < stayers; i++) {
        worker[matches + i] = graph->movers + (int32_t)i;
        firm[matches + i] = (int32_t)i;
        rows[matches + i] = 1;
    }
    const code_source levels[] = {{.fill = copy_codes, .state = worker, .range = graph->movers + stayers},
                                  {.fill = copy_codes, .state = firm, .range = graph->firms}};
    if (status == FEREG_OK)
        status = solve_on_matches(on, asked, levels, rows, (int64_t)matches + stayers, projected, error);
    free(worker);
    free(firm);
    free(rows);
    return status;
}

/* ---- The variances ---- */

typedef struct {
    const estimate_request *asked;
    number_source outcome; /* less what the regressors add to it */
    fereg_error *error;
    scope memory;
    int64_t rows;
    effects_regression fit;
    careers found;
    estimated_effect effects[2];
} decomposing;

static solve_options solving_to(const decomposing *work, double tolerance) {
    return (solve_options){FEREG_DOUBLE, tolerance, work->asked->solving.max_iterations};
}

static effects_regression pose(scope *owner, const prepared_problem *prepared, doubles values) {
    effects_regression posed = {.values = values};
    for (int effect = WORKERS; effect <= FIRMS; effect++)
        posed.coefficients[effect] = new_doubles(owner, prepared_levels(prepared, effect).range);
    return posed;
}

/* A sum of made-up effects gives the first two back, up to a constant, only if they are identified. */
static effects_regression pose_probe(scope *owner, const decomposing *work) {
    const problem *given = work->asked->problem;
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
    const estimate_request *asked = work->asked;
    const solve_options options = solving_to(work, EXACT_TOLERANCE);
    const bool has_later = asked->problem->effect_count > 2;
    work->fit =
        pose(&work->memory, asked->prepared, prepared_upload(&work->memory, asked->prepared, &work->outcome));
    work->fit.fitted = new_doubles(&work->memory, work->rows);
    scope scratch = {work->memory.on};
    const effects_regression both[] = {work->fit, has_later ? pose_probe(&scratch, work) : work->fit};
    const fereg_status status = prepared_regress(asked->prepared, both, 1 + has_later, &options, work->error);
    *is_arbitrary = status == FEREG_OK && has_later && has_changed(&scratch, asked->prepared, &both[1]);
    release_scope(&scratch);
    return status;
}

static estimated_effect describe_effect(decomposing *work, int effect) {
    const device_factor levels = prepared_levels(work->asked->prepared, effect);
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
    const int draws = option_number(options, "draws", usual_draws);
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

static fereg_status decompose_variance(model_fit *fit) {
    fereg_decomposition *made = region_alloc(&fit->memory, 1, sizeof *made);
    if (!made)
        return FAIL_NO_MEMORY(&fit->error);
    decomposing work = {.asked = &fit->request,
                        .outcome = unexplained_outcome(fit),
                        .error = &fit->error,
                        .memory = {prepared_engine(fit->used)},
                        .rows = prepared_facts(fit->used)->rows};
    bool is_arbitrary;
    const fereg_status status = decompose(&work, made, &is_arbitrary);
    release_scope(&work.memory);
    TRY(status);
    if (is_arbitrary)
        return FAIL(
            &fit->error, FEREG_BAD_DATA,
            "the decomposition is not identified: the later effects can stand in for part of those of %s or "
            "%s, as industries do for firms, or ages and years together for workers; drop or coarsen one",
            fit->result.fixed_effects[WORKERS].name, fit->result.fixed_effects[FIRMS].name);
    fit->result.decomposition = made;
    return FEREG_OK;
}

static bool imply_leave_out_set(model_options *options, region **memory) {
    (void)memory;
    if (has_option(options, "decompose") && options->connected == CONNECTED_ANY)
        options->connected = CONNECTED_LEAVE_OUT;
    return true;
}

static fereg_status check_model(const model *parsed, fereg_error *error) {
    if (parsed->options.connected == CONNECTED_LARGEST)
        return FAIL(error, FEREG_BAD_USAGE, "--decompose needs the leave-out set, not --connected largest");
    for (int i = WORKERS; i <= FIRMS; i++)
        if (parsed->terms->effects[i].slopes.count > 0)
            return FAIL(error, FEREG_BAD_USAGE, "--decompose needs workers and firms without slopes, not %s",
                        parsed->terms->effects[i].name);
    return FEREG_OK;
}

static const option_row OPTIONS[] = {
    {"decompose", NULL, "variances of worker and firm effects, with leave-out correction", set_flag, BY_NAME},
    {0}};

/* The cost is that of the draws, if a sixth of the workers move. */
const method DECOMPOSITION = {AFTER_STAGE,
                              "--decompose",
                              OPTIONS,
                              .needs = NEEDS_NO_WEIGHTS | NEEDS_LINEAR_MODEL | NEEDS_TWO_EFFECTS,
                              .cost = 25,
                              .imply = imply_leave_out_set,
                              .check = check_model,
                              .run = decompose_variance};
