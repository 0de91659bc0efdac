/* Steps that pose the draws of methods/workers as equations for the firms, and sum what their solutions say
 * of each match. With the workers projected out, the firms' normal matrix is the Laplacian of the movers'
 * graph, and a match's fitted value is its worker's mean plus its firm's effect less the mean of those that
 * the worker meets. */
#ifndef FEREG_DEVICE_STEPS_PROJECTIONS_H
#define FEREG_DEVICE_STEPS_PROJECTIONS_H

#include "device/steps/resampling.h"

/* A career is a mover's matches, or all of a firm's stayers as one match. The movers come first. */
typedef struct {
    int32_t movers, careers, firms;
    ints start;           /* per career, and then the number of matches */
    ints firm, first_row; /* per match; the row is the problem's */
    doubles rows;         /* per match */
} career_graph;

#define EACH_MATCH(match, graph, career)                                                                     \
    for (int32_t match = (graph)->start.at[career]; (match) < (graph)->start.at[(career) + 1]; (match)++)

STEP_FUNCTION double rows_of_career(const career_graph *graph, int64_t career) {
    double rows = 0;
    EACH_MATCH(match, graph, career) rows += graph->rows.at[match];
    return rows;
}

/* ---- Draws ---- */

/* A draw gives each row a sign, and each match another. It is solved for the firms' sums of the first, and
 * for the fits of both. Exact draw k is 1 in the rows of firm k, and takes only the first solve. */
enum { FIRM_SUMS, ROW_SIGNS, MATCH_SIGNS, SOLVES_OF_DRAW };

typedef struct {
    uint64_t key;
    int first, count; /* of these draws */
    int random;       /* of all draws; 0 if they are exact */
} draw_block;

STEP_FUNCTION int64_t place_of_solve(const career_graph *graph, const draw_block *block, int solve, int j) {
    return (int64_t)(solve * block->count + j) * graph->firms;
}

STEP_FUNCTION int64_t count_ones(uint64_t bits) {
    bits -= bits >> 1 & 0x5555555555555555ULL;
    bits = (bits & 0x3333333333333333ULL) + (bits >> 2 & 0x3333333333333333ULL);
    return (int64_t)(((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0fULL) * 0x0101010101010101ULL >> 56);
}

STEP_FUNCTION double sum_of_signs(uint64_t stream, int32_t first_row, int64_t count) {
    int64_t ones = 0;
    for (int64_t done = 0; done < count; done += 64)
        ones += count_ones(random_bits(stream, (uint64_t)first_row << 32 | (uint64_t)done) >>
                           larger(done + 64 - count, 0));
    return (double)(2 * ones - count);
}

/* The sum of a draw over a match's rows. A match is known by its first row, which no order of work
 * changes. */
STEP_FUNCTION double drawn_for_match(const career_graph *graph, const draw_block *block, int signs, int j,
                                     int32_t match) {
    const double rows = graph->rows.at[match];
    if (!block->random)
        return graph->firm.at[match] == block->first + j ? rows : 0;
    const uint64_t stream = random_bits(block->key, (uint64_t)(block->first + j) << 2 | (uint64_t)signs);
    return signs == ROW_SIGNS ? sum_of_signs(stream, graph->first_row.at[match], (int64_t)rows)
                              : sum_of_signs(stream, graph->first_row.at[match], 1) * sqrt(rows);
}

STEP_FUNCTION double mean_drawn(const career_graph *graph, const draw_block *block, int signs, int j,
                                int64_t career) {
    double sum = 0;
    EACH_MATCH(match, graph, career) sum += drawn_for_match(graph, block, signs, j, match);
    return sum / rows_of_career(graph, career);
}

/* ---- Right-hand sides ---- */

typedef struct {
    career_graph graph;
    draw_block block;
    accumulator sums;   /* by solve, draw and firm */
    accumulator totals; /* by draw */
} pose_draws_step;

/* The equations have a solution only if the sums add up to 0. On this grid they do so without rounding, and
 * in any order. */
#define FLOW_GRID 1073741824.0

STEP_FUNCTION void pose_fit(const pose_draws_step *s, int signs, int64_t mover, int j, int worker) {
    const career_graph *graph = &s->graph;
    const int64_t place = place_of_solve(graph, &s->block, signs, j);
    const int32_t last = graph->start.at[mover + 1] - 1;
    const double mean = mean_drawn(graph, &s->block, signs, j, mover);
    double total = 0;
    for (int32_t match = graph->start.at[mover]; match < last; match++) {
        const double deviation =
            drawn_for_match(graph, &s->block, signs, j, match) - graph->rows.at[match] * mean;
        const double flow = rint(deviation * FLOW_GRID) / FLOW_GRID;
        accumulate(s->sums, place + graph->firm.at[match], flow, worker);
        total += flow;
    }
    accumulate(s->sums, place + graph->firm.at[last], -total, worker);
}

STEP(pose_draws) {
    const int64_t place = place_of_solve(&s->graph, &s->block, FIRM_SUMS, j);
    EACH_MATCH(match, &s->graph, i) {
        const double sum = drawn_for_match(&s->graph, &s->block, ROW_SIGNS, j, match);
        if (sum != 0) {
            accumulate(s->sums, place + s->graph.firm.at[match], sum, worker);
            accumulate(s->totals, j, sum, worker);
        }
    }
    if (s->block.random && i < s->graph.movers) {
        pose_fit(s, ROW_SIGNS, i, j, worker);
        pose_fit(s, MATCH_SIGNS, i, j, worker);
    }
}

/* Takes each draw's mean out of the firms' sums. The products are whole numbers, so equal ones cancel. */
typedef struct {
    doubles sums, totals, firm_rows;
    int64_t firms;
    double rows;
} centre_firm_sums_step;

STEP(centre_firm_sums) {
    double *sum = &s->sums.at[j * s->firms + i];
    *sum = (*sum * s->rows - s->totals.at[j] * s->firm_rows.at[i]) / s->rows;
}

/* ---- Solutions ---- */

/* A mover's match, over the draws. u is the square of its sign's fit, and w that of the residual. */
typedef struct {
    double first, second, both; /* B: what its error adds to each sum of products of the effects */
    double through_firms;       /* exact: its leverage, less its share of the worker's rows */
    double u, w, uu, ww, uw;    /* random */
} match_sums;

typedef struct {
    career_graph graph;
    draw_block block;
    doubles effects, totals; /* as the sums and totals were posed */
    double rows;
    records projected;
} sum_draws_step;

/* The firms' effects in one solve, and their mean over a career's rows. */
typedef struct {
    const double *of_firm;
    double mean;
} met_effects;

STEP_FUNCTION met_effects effects_met(const sum_draws_step *s, int solve, int j, int64_t career) {
    met_effects met = {s->effects.at + place_of_solve(&s->graph, &s->block, solve, j), 0};
    EACH_MATCH(match, &s->graph, career) {
        met.mean += s->graph.rows.at[match] * met.of_firm[s->graph.firm.at[match]];
    }
    met.mean /= rows_of_career(&s->graph, career);
    return met;
}

/* A firm's indicator is its own fit. Over all firms, each divided by its rows, they span the second
 * effect. */
STEP_FUNCTION void sum_row_signs(const sum_draws_step *s, int j, int64_t mover) {
    const career_graph *graph = &s->graph;
    const bool is_exact = !s->block.random;
    const double share = 1 / (is_exact ? s->totals.at[j] : s->block.random);
    const double own_mean = mean_drawn(graph, &s->block, ROW_SIGNS, j, mover);
    const met_effects firms = effects_met(s, FIRM_SUMS, j, mover);
    const met_effects fit = is_exact ? firms : effects_met(s, ROW_SIGNS, j, mover);
    EACH_MATCH(match, graph, mover) {
        match_sums *of = (match_sums *)s->projected.at + match;
        const int32_t firm = graph->firm.at[match];
        const double weight = share * graph->rows.at[match], second = firms.of_firm[firm] - firms.mean;
        const double within =
            is_exact ? (firm == s->block.first + j) - own_mean : fit.of_firm[firm] - fit.mean;
        const double first = own_mean + within - s->totals.at[j] / s->rows - second;
        of->first += weight * first * first;
        of->second += weight * second * second;
        of->both += weight * first * second;
        of->through_firms += weight * within * second;
    }
}

STEP_FUNCTION void sum_match_signs(const sum_draws_step *s, int j, int64_t mover) {
    const career_graph *graph = &s->graph;
    const double share = 1.0 / s->block.random,
                 own_mean = mean_drawn(graph, &s->block, MATCH_SIGNS, j, mover);
    const met_effects fit = effects_met(s, MATCH_SIGNS, j, mover);
    EACH_MATCH(match, graph, mover) {
        match_sums *of = (match_sums *)s->projected.at + match;
        const double rows = graph->rows.at[match];
        const double fitted = own_mean + fit.of_firm[graph->firm.at[match]] - fit.mean;
        const double left = drawn_for_match(graph, &s->block, MATCH_SIGNS, j, match) / rows - fitted;
        const double u = rows * fitted * fitted, w = rows * left * left;
        of->u += share * u;
        of->w += share * w;
        of->uu += share * u * u;
        of->ww += share * w * w;
        of->uw += share * u * w;
    }
}

STEP(sum_draws) {
    for (int draw = 0; draw < s->block.count; draw++) {
        sum_row_signs(s, draw, i);
        if (s->block.random)
            sum_match_signs(s, draw, i);
    }
}

#define FOR_EACH_PROJECTION_STEP(X)                                                                          \
    X(pose_draws, 16)                                                                                        \
    X(centre_firm_sums, 1)                                                                                   \
    X(sum_draws, 256)

#endif
