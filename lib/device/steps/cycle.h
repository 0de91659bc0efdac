/* Steps of the multigrid cycle: node i, column j. */
#ifndef FEREG_DEVICE_STEPS_CYCLE_H
#define FEREG_DEVICE_STEPS_CYCLE_H

#include "device/steps/graphs.h"

typedef struct {
    level_graph net;
    ints aggregate;
    doubles right, guess, out; /* the cycle solves L out = right, roughly */
    doubles coarse_right, coarse_out;
    int32_t coarse_nodes;
    int stride;
    double boost; /* of the coarse correction */
    bool adds;    /* to what `out` holds */
} cycle_level;

/* A CPU walks a node's edges once for four columns, to which its level vectors are padded. In the steps that
 * take a residual, j counts these bundles. */
enum { CPU_BUNDLE = 4, BUNDLE = STEP_LANES > 1 ? 1 : CPU_BUNDLE };

/* Gives the place of the first. */
STEP_FUNCTION int64_t find_residuals(const cycle_level *s, int64_t node, int j, double *residuals) {
    const int64_t first = (int64_t)j * BUNDLE, at = node * s->stride + first;
    const int32_t end = s->net.start.at[node + 1];
    double own[BUNDLE], flows[BUNDLE] = {0};
    for (int k = 0; k < BUNDLE; k++)
        own[k] = s->guess.at[at + k];
    for (int32_t edge = s->net.start.at[node]; edge < end; edge++) {
        const double *other = s->guess.at + (int64_t)s->net.edges.to.at[edge] * s->stride + first;
        for (int k = 0; k < BUNDLE; k++)
            flows[k] += s->net.edges.weight.at[edge] * (own[k] - other[k]);
    }
    for (int k = 0; k < BUNDLE; k++)
        residuals[k] = s->right.at[at + k] - flows[k];
    return at;
}

typedef cycle_level smooth_first_step;

STEP(smooth_first) {
    const int64_t at = i * s->stride + j;
    s->guess.at[at] = s->right.at[at] * s->net.damped_inverse.at[i];
    if (i < s->coarse_nodes)
        s->coarse_right.at[at] = 0;
}

typedef cycle_level restrict_residual_step;

STEP(restrict_residual) {
    const int64_t aggregate = s->aggregate.at[i];
    if (aggregate < 0)
        return;
    double residuals[BUNDLE];
    find_residuals(s, i, j, residuals);
    for (int k = 0; k < BUNDLE; k++)
        if (BUNDLE == 1 || residuals[k] != 0) /* as it is in the padding */
            atomic_add_double(&s->coarse_right.at[aggregate * s->stride + (int64_t)j * BUNDLE + k],
                              residuals[k]);
}

typedef cycle_level add_correction_step;

STEP(add_correction) {
    const int64_t aggregate = s->aggregate.at[i];
    if (aggregate >= 0)
        s->guess.at[i * s->stride + j] += s->boost * s->coarse_out.at[aggregate * s->stride + j];
}

typedef cycle_level smooth_last_step;

STEP(smooth_last) {
    double residuals[BUNDLE];
    const int64_t at = find_residuals(s, i, j, residuals);
    for (int k = 0; k < BUNDLE; k++) {
        const double smoothed = s->guess.at[at + k] + residuals[k] * s->net.damped_inverse.at[i];
        s->out.at[at + k] = smoothed + (s->adds ? s->out.at[at + k] : 0);
    }
}

/* out = boost * the residual of `guess`. It may be `right`. */
typedef cycle_level take_residual_step;

STEP(take_residual) {
    double residuals[BUNDLE];
    const int64_t at = find_residuals(s, i, j, residuals);
    for (int k = 0; k < BUNDLE; k++)
        s->out.at[at + k] = s->boost * residuals[k];
}

typedef struct {
    doubles inverse, right, out;
    int32_t nodes;
    int stride;
} solve_densely_step;

STEP(solve_densely) {
    double sum = 0;
    for (int64_t node = 0; node < s->nodes; node++)
        sum += s->inverse.at[i * s->nodes + node] * s->right.at[node * s->stride + j];
    s->out.at[i * s->stride + j] = sum;
}

/* ---- Trends: level i ---- */

/* Between an effect's terms, which lie together in a level vector, and its levels' coefficients on a trend.
 */
typedef struct {
    doubles profile; /* term by term: the coefficients that give a level the trend */
    int64_t first, levels;
    int terms, stride;
    doubles right, solved;
} trend_map;

/* Term j. The last is the slope itself. */
typedef struct {
    trend_map map;
    doubles on_earlier, scale;
    double mean;
} take_profile_step;

STEP(take_profile) {
    const int64_t at = j * s->map.levels + i;
    if (j + 1 < s->map.terms)
        s->map.profile.at[at] = s->on_earlier.at[at] - (j == 0 ? s->mean : 0);
    else
        s->map.profile.at[at] = s->scale.at[i] > 0 ? 1 / s->scale.at[i] : 0;
}

typedef struct {
    trend_map map;
    doubles vector;
} gather_trend_step;

STEP(gather_trend) {
    const trend_map map = s->map;
    double sum = 0;
    for (int64_t at = i; at < map.terms * map.levels; at += map.levels)
        sum += map.profile.at[at] * s->vector.at[(map.first + at) * map.stride + j];
    map.right.at[i * map.stride + j] = sum;
}

typedef gather_trend_step spread_trend_step;

STEP(spread_trend) {
    const trend_map map = s->map;
    for (int64_t at = i; at < map.terms * map.levels; at += map.levels)
        s->vector.at[(map.first + at) * map.stride + j] +=
            map.profile.at[at] * map.solved.at[i * map.stride + j];
}

#define FOR_EACH_CYCLE_STEP(X)                                                                               \
    X(smooth_first, 1)                                                                                       \
    X(restrict_residual, 8)                                                                                  \
    X(add_correction, 1)                                                                                     \
    X(smooth_last, 8)                                                                                        \
    X(take_residual, 8)                                                                                      \
    X(solve_densely, 16)                                                                                     \
    X(take_profile, 1)                                                                                       \
    X(gather_trend, 2)                                                                                       \
    X(spread_trend, 2)

#endif
