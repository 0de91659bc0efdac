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

STEP_FUNCTION double residual_at(const cycle_level *s, int64_t node, int j) {
    const double *guess = s->guess.at + j, own = guess[node * s->stride];
    const int32_t end = s->net.start.at[node + 1];
    double flow = 0;
    for (int32_t edge = s->net.start.at[node]; edge < end; edge++)
        flow += s->net.edges.weight.at[edge] * (own - guess[(int64_t)s->net.edges.to.at[edge] * s->stride]);
    return s->right.at[node * s->stride + j] - flow;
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
    if (aggregate >= 0)
        atomic_add_double(&s->coarse_right.at[aggregate * s->stride + j], residual_at(s, i, j));
}

typedef cycle_level add_correction_step;

STEP(add_correction) {
    const int64_t aggregate = s->aggregate.at[i];
    if (aggregate >= 0)
        s->guess.at[i * s->stride + j] += s->boost * s->coarse_out.at[aggregate * s->stride + j];
}

typedef cycle_level smooth_last_step;

STEP(smooth_last) {
    const int64_t at = i * s->stride + j;
    const double smoothed = s->guess.at[at] + residual_at(s, i, j) * s->net.damped_inverse.at[i];
    s->out.at[at] = smoothed + (s->adds ? s->out.at[at] : 0);
}

/* Replaces `right` by the residual of `guess`. */
typedef cycle_level keep_residual_step;

STEP(keep_residual) {
    s->right.at[i * s->stride + j] = residual_at(s, i, j);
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

#define FOR_EACH_CYCLE_STEP(X)                                                                               \
    X(smooth_first, 1)                                                                                       \
    X(restrict_residual, 8)                                                                                  \
    X(add_correction, 1)                                                                                     \
    X(smooth_last, 8)                                                                                        \
    X(keep_residual, 8)                                                                                      \
    X(solve_densely, 16)

#endif
