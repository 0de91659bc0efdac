/* The draws are solved on a prepared problem of their own, whose rows are the movers' matches. */
#include "methods/workers/leverages.h"

#include "base/error.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static void copy_codes(const void *codes, int64_t first, int64_t count, int32_t *out) {
    memcpy(out, (const int32_t *)codes + first, (size_t)count * sizeof *out);
}

static fereg_status solve_draws(scope *scratch, const leverage_request *asked, prepared_problem *prepared,
                                draw_block block, records projected, fereg_error *error) {
    engine *on = scratch->on;
    const career_graph graph = asked->found->graph;
    const int solves = block.count * (block.random ? SOLVES_OF_DRAW : 1);
    const int64_t length = (int64_t)solves * graph.firms, additions = (int64_t)graph.careers * block.count;
    const tally sums = new_tally(scratch, length, additions),
                totals = new_tally(scratch, block.count, additions);
    RUN_2D(on, pose_draws, graph.careers, block.count, graph, block, sums, totals);
    RUN_2D(on, centre_firm_sums, graph.firms, block.count, fold_tally(on, sums, length),
           fold_tally(on, totals, block.count), asked->firm_rows, graph.firms, (double)asked->rows);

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

/* The solver projects out the effect with more levels, which has to be the workers. Stayers change no
 * equation of the firms, so some are made up where the movers are too few. */
fereg_status find_leverages(engine *on, const leverage_request *asked, records projected,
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
