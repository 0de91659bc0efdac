/* Steps that build a hierarchy of graphs, and steps of the cycle on it: node i, column j. */
#ifndef FEREG_DEVICE_STEPS_MULTIGRID_H
#define FEREG_DEVICE_STEPS_MULTIGRID_H

#include "device/steps/absorbed_terms.h"
#include "device/steps/codes.h"

typedef struct {
    ints from, to;
    doubles weight;
    int64_t count;
} edge_list;

/* Each edge is there in both directions, sorted by `from`. L = degrees - weights is the graph's Laplacian. */
typedef struct {
    int32_t nodes;
    edge_list edges;
    ints start;
    doubles damped_inverse; /* 2/3 over the degree, or 0 for a node without edges */
} graph;

/* ---- Building ---- */

/* A group of n rows joins its levels f and g with weight n_f n_g / n. A short group with few levels gives all
 * those edges. In any other, each spell joins just one later spell, drawn by its rows, with the weight of all
 * later ones: the same in the mean, and connected whenever the true graph is. Without `edges`, the step only
 * counts what each row gives. */
typedef struct {
    int64_t rows;
    ints group, group_start, level;
    doubles root_weight;
    ints place; /* the counts, and then their running total */
    edge_list edges;
} draw_edges_step;

enum { FEW_LEVELS = 4, SHORT_GROUP = 128 };

STEP_FUNCTION double weight_of_row(const draw_edges_step *s, int64_t row) {
    return at_or_one(s->root_weight, row) * at_or_one(s->root_weight, row);
}

/* Gives the number of levels, or 0 if the group is long or has more than a few. */
STEP_FUNCTION int weigh_levels(const draw_edges_step *s, const int32_t *bounds, int32_t *levels,
                               double *weights) {
    int count = 0;
    for (int64_t row = bounds[0]; row < bounds[1] && bounds[1] - bounds[0] <= SHORT_GROUP; row++) {
        int place = 0;
        while (place < count && levels[place] != s->level.at[row])
            place++;
        if (place == FEW_LEVELS)
            return 0;
        weights[place] = (place < count ? weights[place] : 0) + weight_of_row(s, row);
        levels[place] = s->level.at[row];
        count += place == count;
    }
    return count;
}

STEP_FUNCTION void give_edge(const draw_edges_step *s, int64_t row, int number, int32_t from, int32_t to,
                             double weight) {
    if (!s->edges.from.at) {
        s->place.at[row]++;
        return;
    }
    const int32_t edge = s->place.at[row] + number;
    s->edges.from.at[edge] = from;
    s->edges.to.at[edge] = to;
    s->edges.weight.at[edge] = weight;
}

STEP_FUNCTION void draw_from_spell(const draw_edges_step *s, int64_t first, const int32_t *bounds) {
    const int64_t end = spell_end(s->group, s->level, first, s->rows), later = bounds[1] - end;
    const int64_t drawn = end + (int64_t)(((mix_bits((uint64_t)first + 1) >> 32) * (uint64_t)later) >> 32);
    if (later == 0 || s->level.at[drawn] == s->level.at[first])
        return;
    double weight = 0;
    for (int64_t row = first; row < end; row++)
        weight += weight_of_row(s, row);
    give_edge(s, first, 0, s->level.at[first], s->level.at[drawn],
              weight * (double)later / (bounds[1] - bounds[0]));
}

STEP(draw_edges) {
    if (!s->edges.from.at)
        s->place.at[i] = 0;
    if (s->edges.from.at ? s->place.at[i + 1] == s->place.at[i] : !begins_spell(s->group, s->level, i))
        return;
    const int32_t *bounds = s->group_start.at + s->group.at[i];
    int32_t levels[FEW_LEVELS];
    double weights[FEW_LEVELS], total = 0;
    const int count = weigh_levels(s, bounds, levels, weights);
    if (count == 0)
        draw_from_spell(s, i, bounds);
    for (int a = 0; a < count; a++)
        total += weights[a];
    for (int a = 0, number = 0; i == bounds[0] && a < count; a++)
        for (int b = 0; b < a; b++)
            if (weights[a] * weights[b] > 0)
                give_edge(s, i, number++, levels[b], levels[a], weights[a] * weights[b] / total);
}

/* Sums each run of equal edges along `order`; `last` lists where the runs end. */
typedef struct {
    edge_list edges, merged;
    ints order, last;
} merge_edges_step;

STEP(merge_edges) {
    const int32_t end = s->last.at[i];
    double weight = 0;
    for (int32_t at = i > 0 ? s->last.at[i - 1] + 1 : 0; at <= end; at++)
        weight += s->edges.weight.at[s->order.at[at]];
    s->merged.from.at[i] = s->edges.from.at[s->order.at[end]];
    s->merged.to.at[i] = s->edges.to.at[s->order.at[end]];
    s->merged.weight.at[i] = weight;
}

typedef struct {
    edge_list edges, both;
} mirror_edges_step;

STEP(mirror_edges) {
    s->both.from.at[2 * i] = s->both.to.at[2 * i + 1] = s->edges.from.at[i];
    s->both.to.at[2 * i] = s->both.from.at[2 * i + 1] = s->edges.to.at[i];
    s->both.weight.at[2 * i] = s->both.weight.at[2 * i + 1] = s->edges.weight.at[i];
}

/* Takes the node's degree, and joins it to its heaviest neighbour. Ties go by a symmetric hash, as an order
 * would string a regular graph into one aggregate. */
typedef struct {
    graph net;
    ints parent;
} join_heaviest_step;

STEP(join_heaviest) {
    double degree = 0, heaviest = -1;
    int32_t chosen = (int32_t)i;
    for (int32_t edge = s->net.start.at[i]; edge < s->net.start.at[i + 1]; edge++) {
        const int32_t other = s->net.edges.to.at[edge];
        const uint64_t hash = mix_bits((uint64_t)smaller(i, other) << 32 | (uint64_t)larger(i, other));
        const double weight = s->net.edges.weight.at[edge],
                     rank = weight * (1 + (double)(hash >> 40) * 0x1p-44);
        degree += weight;
        chosen = rank > heaviest ? other : chosen;
        heaviest = fmax(heaviest, rank);
    }
    s->net.damped_inverse.at[i] = degree > 0 ? 2 / (3 * degree) : 0;
    unite(s->parent, (int32_t)i, chosen);
}

/* Flags the edges between aggregates, and the roots of the aggregates that have one. */
typedef struct {
    edge_list edges;
    ints root, crosses, is_linked;
} flag_crossings_step;

STEP(flag_crossings) {
    const int32_t from = s->root.at[s->edges.from.at[i]];
    s->crosses.at[i] = from != s->root.at[s->edges.to.at[i]];
    if (s->crosses.at[i])
        settle(&s->is_linked.at[from], 1);
}

/* Turns each node's root into its aggregate, or -1 if that is a whole component. */
typedef struct {
    ints root, linked_before;
} number_aggregates_step;

STEP(number_aggregates) {
    const int32_t *before = s->linked_before.at + s->root.at[i];
    s->root.at[i] = before[1] > before[0] ? before[0] : -1;
}

typedef struct {
    edge_list edges, coarse;
    ints chosen, aggregate;
} coarsen_edges_step;

STEP(coarsen_edges) {
    const int32_t edge = s->chosen.at[i];
    s->coarse.from.at[i] = s->aggregate.at[s->edges.from.at[edge]];
    s->coarse.to.at[i] = s->aggregate.at[s->edges.to.at[edge]];
    s->coarse.weight.at[i] = s->edges.weight.at[edge];
}

typedef struct {
    graph net;
    doubles weights; /* nodes x nodes */
} spread_edges_step;

STEP(spread_edges) {
    const edge_list edges = s->net.edges;
    s->weights.at[edges.from.at[i] * s->net.nodes + edges.to.at[i]] = edges.weight.at[i];
}

/* ---- The cycle ---- */

typedef struct {
    graph net;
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

#define FOR_EACH_MULTIGRID_STEP(X)                                                                           \
    X(draw_edges, 2)                                                                                         \
    X(merge_edges, 8)                                                                                        \
    X(mirror_edges, 1)                                                                                       \
    X(join_heaviest, 16)                                                                                     \
    X(flag_crossings, 1)                                                                                     \
    X(number_aggregates, 1)                                                                                  \
    X(coarsen_edges, 1)                                                                                      \
    X(spread_edges, 1)                                                                                       \
    X(smooth_first, 1)                                                                                       \
    X(restrict_residual, 8)                                                                                  \
    X(add_correction, 1)                                                                                     \
    X(smooth_last, 8)                                                                                        \
    X(keep_residual, 8)                                                                                      \
    X(solve_densely, 16)

#endif
