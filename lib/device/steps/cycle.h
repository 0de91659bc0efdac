/* Steps of the multigrid cycle: node i, column j. */
#ifndef FEREG_DEVICE_STEPS_CYCLE_H
#define FEREG_DEVICE_STEPS_CYCLE_H

#include "device/steps/graphs.h"

typedef struct {
    level_graph net;
    doubles right, guess, out; /* the cycle solves L out = right, roughly */
    int stride;
    double boost; /* of a residual */
    bool adds;    /* to what `out` holds */
    int team;     /* lanes that share a node's edges, a power of two */
} cycle_level;

/* A CPU walks a node's edges once for four columns, to which its level vectors are padded. A GPU's lanes walk
 * them in teams, or a node with many would hold up the launch. So in the steps that take a residual, j counts
 * the lanes of each bundle's team, and i may pass the last node to fill a warp. */
enum { CPU_BUNDLE = 4, BUNDLE = STEP_LANES > 1 ? 1 : CPU_BUNDLE };

typedef struct {
    int64_t node, first_column;
    int lane, size;
    bool writes; /* for the team */
} team_member;

STEP_FUNCTION team_member join_team(const cycle_level *s, int64_t i, int j) {
    const int size = STEP_LANES > 1 ? s->team : 1, lane = j & (size - 1);
    const team_member self = {STEP_LANES > 1 ? smaller(i, s->net.nodes - 1) : i, (int64_t)(j / size) * BUNDLE,
                              lane, size, STEP_LANES == 1 || (lane == 0 && i < s->net.nodes)};
    return self;
}

/* Adds weight * (own - other) for the lane's edges from `edge` on, as long as they make whole batches, whose
 * reads overlap. Gives the next. */
STEP_FUNCTION int64_t add_flows(const cycle_level *s, team_member self, int64_t edge, int batch,
                                const double *own, double *flows) {
    const int64_t end = s->net.start.at[self.node + 1];
    for (; edge + (int64_t)(batch - 1) * self.size < end; edge += (int64_t)batch * self.size) {
        for (int place = 0; place < batch; place++) {
            const int64_t at = edge + (int64_t)place * self.size;
            const double *other =
                s->guess.at + (int64_t)s->net.edges.to.at[at] * s->stride + self.first_column;
            for (int k = 0; k < BUNDLE; k++)
                flows[k] += s->net.edges.weight.at[at] * (own[k] - other[k]);
        }
    }
    return edge;
}

/* The whole team's sums of weight * (own - other). */
STEP_FUNCTION void find_flows(const cycle_level *s, team_member self, const double *own, double *flows) {
    for (int k = 0; k < BUNDLE; k++)
        flows[k] = 0;
    int64_t edge = s->net.start.at[self.node] + (int64_t)self.lane;
    if (WALK_BATCH > 1)
        edge = add_flows(s, self, edge, WALK_BATCH, own, flows);
    add_flows(s, self, edge, 1, own, flows);
    for (int k = 0; k < BUNDLE; k++)
        flows[k] = sum_across(flows[k], self.size);
}

/* Gives the place of the first. */
STEP_FUNCTION int64_t find_residuals(const cycle_level *s, team_member self, double *residuals) {
    const int64_t at = self.node * s->stride + self.first_column;
    double own[BUNDLE], flows[BUNDLE];
    for (int k = 0; k < BUNDLE; k++)
        own[k] = s->guess.at[at + k];
    find_flows(s, self, own, flows);
    for (int k = 0; k < BUNDLE; k++)
        residuals[k] = (self.writes ? s->right.at[at + k] : 0) - flows[k];
    return at;
}

/* out = net * guess, where `net` is a restriction. */
typedef cycle_level restrict_residual_step;

STEP(restrict_residual) {
    const team_member self = join_team(s, i, j);
    const double zeros[BUNDLE] = {0};
    double flows[BUNDLE];
    find_flows(s, self, zeros, flows);
    for (int k = 0; self.writes && k < BUNDLE; k++)
        s->out.at[self.node * s->stride + self.first_column + k] = -flows[k];
}

/* guess = S right + boost * P coarse_out, for bundle j. */
typedef struct {
    doubles damped_inverse, right, coarse_out, guess;
    ints aggregate;
    int stride;
    double boost;
} add_correction_step;

STEP(add_correction) {
    const int64_t aggregate = s->aggregate.at[i], at = i * s->stride + (int64_t)j * BUNDLE;
    double guess[BUNDLE];
    for (int k = 0; k < BUNDLE; k++)
        guess[k] = s->damped_inverse.at[i] * s->right.at[at + k];
    for (int k = 0; aggregate >= 0 && k < BUNDLE; k++)
        guess[k] += s->boost * s->coarse_out.at[aggregate * s->stride + (int64_t)j * BUNDLE + k];
    for (int k = 0; k < BUNDLE; k++)
        s->guess.at[at + k] = guess[k];
}

typedef cycle_level smooth_last_step;

STEP(smooth_last) {
    const team_member self = join_team(s, i, j);
    double residuals[BUNDLE];
    const int64_t at = find_residuals(s, self, residuals);
    for (int k = 0; self.writes && k < BUNDLE; k++) {
        const double smoothed = s->guess.at[at + k] + residuals[k] * s->net.damped_inverse.at[i];
        s->out.at[at + k] = smoothed + (s->adds ? s->out.at[at + k] : 0);
    }
}

/* out = boost * the residual of `guess`. It may be `right`. */
typedef cycle_level take_residual_step;

STEP(take_residual) {
    const team_member self = join_team(s, i, j);
    double residuals[BUNDLE];
    const int64_t at = find_residuals(s, self, residuals);
    for (int k = 0; self.writes && k < BUNDLE; k++)
        s->out.at[at + k] = s->boost * residuals[k];
}

/* out = guess * right, where `guess` is a matrix of nodes x nodes. */
typedef cycle_level solve_densely_step;

STEP(solve_densely) {
    const team_member self = join_team(s, i, j);
    const double *row = s->guess.at + self.node * s->net.nodes;
    double sums[BUNDLE] = {0};
    for (int64_t other = self.lane; other < s->net.nodes; other += self.size)
        for (int k = 0; k < BUNDLE; k++)
            sums[k] += row[other] * s->right.at[other * s->stride + self.first_column + k];
    for (int k = 0; k < BUNDLE; k++) {
        const int64_t at = self.node * s->stride + self.first_column + k;
        const double sum = sum_across(sums[k], self.size);
        if (self.writes)
            s->out.at[at] = sum + (s->adds ? s->out.at[at] : 0);
    }
}

typedef struct {
    doubles matrix;
    int64_t size;
    double factor;
} set_identity_step;

STEP(set_identity) {
    s->matrix.at[i * s->size + j] = i == j ? s->factor : 0;
}

/* ---- Trends: level i ---- */

/* Between an effect's terms, which lie together in a level vector, and its levels' coefficients on a
 * trend. */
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

typedef gather_trend_step scatter_trend_step;

STEP(scatter_trend) {
    const trend_map map = s->map;
    for (int64_t at = i; at < map.terms * map.levels; at += map.levels)
        s->vector.at[(map.first + at) * map.stride + j] +=
            map.profile.at[at] * map.solved.at[i * map.stride + j];
}

#define FOR_EACH_CYCLE_STEP(X)                                                                               \
    X(restrict_residual, 64)                                                                                 \
    X(add_correction, 8)                                                                                     \
    X(smooth_last, 32)                                                                                       \
    X(take_residual, 32)                                                                                     \
    X(solve_densely, 64)                                                                                     \
    X(set_identity, 1)                                                                                       \
    X(take_profile, 1)                                                                                       \
    X(gather_trend, 2)                                                                                       \
    X(scatter_trend, 2)

#endif
