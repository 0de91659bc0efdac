/* The steps of methods/workers: the graph of workers and firms, and the sums of the decomposition. */
#ifndef FEREG_DEVICE_STEPS_WORKERS_H
#define FEREG_DEVICE_STEPS_WORKERS_H

#include "device/steps/projections.h"

/* ---- The graph ---- */

typedef struct {
    ints worker, firm;
    ints some_firm, moves; /* per worker */
} mark_movers_step;

STEP(mark_movers) {
    const int32_t person = s->worker.at[i];
    if (s->some_firm.at[person] != s->firm.at[i])
        settle(&s->moves.at[person], 1);
}

typedef struct {
    ints worker, firm, movers_before, career;
    int32_t movers;
} number_careers_step;

STEP(number_careers) {
    const int32_t *before = s->movers_before.at + s->worker.at[i];
    s->career.at[i] = before[1] > before[0] ? before[0] : s->movers + s->firm.at[i];
}

/* Each level's `least` starts as any of its values. */
typedef struct {
    ints level, values, least;
} find_least_step;

STEP(find_least) {
    int32_t *least = &s->least.at[s->level.at[i]];
    const int32_t value = s->values.at[i];
    for (int32_t seen = RACY_READ(least); value < seen;)
        seen = atomic_replace(least, seen, value);
}

typedef struct {
    ints level;
    doubles level_rows;
    ints flags;
} flag_lone_rows_step;

STEP(flag_lone_rows) {
    s->flags.at[i] = s->level_rows.at[s->level.at[i]] == 1;
}

/* ---- The decomposition ---- */

/* A made-up effect, from 0 to 1. */
STEP_FUNCTION double probe_of(int effect, int64_t level) {
    return (double)(random_bits(mix_bits((uint64_t)effect + 1), (uint64_t)level) >> 40) / (1 << 24);
}

typedef struct {
    ints level;
    int effect;
    doubles values;
} add_probe_step;

STEP(add_probe) {
    s->values.at[i] += probe_of(s->effect, s->level.at[i]);
}

typedef struct {
    doubles estimates;
    int effect;
    ints differs;
} check_probe_step;

STEP(check_probe) {
    const double shift = s->estimates.at[0] - probe_of(s->effect, 0);
    if (fabs(s->estimates.at[i] - probe_of(s->effect, i) - shift) > 1e-5)
        settle(s->differs.at, 1);
}

/* Sums of products of the two effects, or their biases, and then what else each step sums. */
enum { OF_FIRST, OF_SECOND, OF_BOTH, EFFECT_SUMS };
enum { OF_OUTCOME = EFFECT_SUMS, STAYERS_BIAS, PLAIN_SUMS };
enum { UNPREDICTED_MATCHES = EFFECT_SUMS, BIAS_SUMS };

typedef struct {
    ints level;
    doubles estimates, rows; /* per level */
    double mean;
} estimated_effect;

/* `outcome` loses its mean and what later effects add, and `fitted` becomes the residual. A stayer's
 * residuals are the deviations from the mean of the match. */
typedef struct {
    estimated_effect worker, firm;
    doubles outcome, fitted;
    ints match;
    int32_t movers_matches;
    int64_t rows;
    accumulator sums;
} sum_effects_step;

STEP(sum_effects) {
    double sums[PLAIN_SUMS] = {0};
    WALK(row, i, s->rows) {
        const int32_t person = s->worker.level.at[row];
        const double a = s->worker.estimates.at[person] - s->worker.mean;
        const double f = s->firm.estimates.at[s->firm.level.at[row]] - s->firm.mean;
        const double e = s->outcome.at[row] - s->fitted.at[row], y = a + f + e;
        const double length = s->worker.rows.at[person];
        sums[OF_FIRST] += a * a;
        sums[OF_SECOND] += f * f;
        sums[OF_BOTH] += a * f;
        sums[OF_OUTCOME] += y * y;
        if (s->match.at[row] >= s->movers_matches)
            sums[STAYERS_BIAS] += (1 - length / (double)s->rows) * e * e / (length - 1);
        s->outcome.at[row] = y;
        s->fitted.at[row] = e;
    }
    accumulate_all(s->sums, sums, PLAIN_SUMS, worker);
}

/* No match of a leave-out set has 1 - leverage this small, but a few draws can make it seem so. */
#define LEAST_REMAINDER 1e-10

/* 1 / (1 - leverage) from random draws, less its bias to second order; 0 if the draws cannot tell it. */
STEP_FUNCTION double estimated_inflation(const match_sums *of, int draws) {
    const double p = of->u / (of->u + of->w), m = 1 - p;
    const double variance = (m * m * of->uu + p * p * of->ww - 2 * p * m * of->uw) / draws;
    const double bias = (m * of->uu - p * of->ww + (m - p) * of->uw) / draws;
    return m > LEAST_REMAINDER ? (1 - variance / (m * m) + bias / m) / m : 0;
}

/* Sums B s over the movers' matches. The two effects add up to the fit, whose B is the leverage less the
 * match's share of the rows; that gives the exact B of the first effect. */
typedef struct {
    career_graph graph;
    records projected;
    doubles outcome, residual; /* summed by match */
    int draws;                 /* 0 if exact */
    int64_t rows;
    accumulator sums;
} sum_biases_step;

STEP(sum_biases) {
    double sums[BIAS_SUMS] = {0};
    WALK(mover, i, s->graph.movers) {
        const double length = rows_of_career(&s->graph, mover);
        EACH_MATCH(match, &s->graph, mover) {
            const match_sums *of = (const match_sums *)s->projected.at + match;
            const double rows = s->graph.rows.at[match], leverage = rows / length + of->through_firms;
            const double inflation = s->draws ? estimated_inflation(of, s->draws) : 1 / (1 - leverage);
            const double noise = s->outcome.at[match] * s->residual.at[match] / rows * inflation;
            const double of_fit = leverage - rows / (double)s->rows;
            sums[OF_FIRST] += noise * (s->draws ? of->first : of_fit - of->second - 2 * of->both);
            sums[OF_SECOND] += noise * of->second;
            sums[OF_BOTH] += noise * of->both;
            sums[UNPREDICTED_MATCHES] += inflation == 0;
        }
    }
    accumulate_all(s->sums, sums, BIAS_SUMS, worker);
}

#define FOR_EACH_WORKER_STEP(X)                                                                              \
    X(mark_movers, 1)                                                                                        \
    X(number_careers, 1)                                                                                     \
    X(find_least, 1)                                                                                         \
    X(flag_lone_rows, 1)                                                                                     \
    X(add_probe, 2)                                                                                          \
    X(check_probe, 2)                                                                                        \
    X(sum_effects, 64)                                                                                       \
    X(sum_biases, 256)

#endif
