/* Steps that build multigrid's hierarchy of graphs. */
#ifndef FEREG_DEVICE_STEPS_GRAPHS_H
#define FEREG_DEVICE_STEPS_GRAPHS_H

#include "device/steps/absorbed_terms.h"
#include "device/steps/codes.h"

typedef struct {
    ints from, to;
    doubles weight;
    int64_t count;
} edge_list;

/* Of the smoother. Below 1 it converges on any graph, as no eigenvalue of L over its degrees exceeds 2. */
#define DAMPING 0.85

/* Each edge is there in both directions, sorted by `from`. L = degrees - weights is the graph's Laplacian. */
typedef struct {
    int32_t nodes;
    edge_list edges;
    ints start;
    doubles damped_inverse; /* DAMPING over the degree, or 0 for a node without edges */
} level_graph;

/* `heaviest` starts as any row of each group. Of equals, the first stays. */
typedef struct {
    ints group, heaviest;
    doubles root_weight;
} find_heaviest_step;

STEP(find_heaviest) {
    int32_t *best = &s->heaviest.at[s->group.at[i]];
    const double *root = s->root_weight.at;
    for (int32_t seen = RACY_READ(best); root[i] > root[seen] || (root[i] == root[seen] && i < seen);) {
        const int32_t found = atomic_replace(best, seen, (int32_t)i);
        seen = found == seen ? (int32_t)i : found;
    }
}

/* A group of n rows joins its levels f and g with weight n_f n_g / n. A short group with few levels gives all
 * those edges. In any other, each spell joins just one later spell, drawn by its rows, with the weight of all
 * later ones: the same in the mean, and connected whenever the true graph is. A group that stands for several
 * draws as often, at even steps. Without `edges`, the step only counts what each row gives. */
typedef struct {
    int64_t rows;
    ints group, group_start, level;
    doubles root_weight, inverse_weight; /* the second, of each group */
    ints copies;                         /* of each group; absent if there is one of each */
    ints heaviest;                       /* row of each group; absent without weights */
    ints few_levels;                     /* of each group, as weigh_levels gives them */
    ints place;                          /* the counts, and then their running total */
    edge_list edges;
} draw_edges_step;

enum { FEW_LEVELS = 4, DOMINANCE = 4, SHORT_GROUP = 128 };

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

STEP_FUNCTION int32_t copies_at(const draw_edges_step *s, int64_t row) {
    return s->copies.at ? s->copies.at[s->group.at[row]] : 1;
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
    s->edges.weight.at[edge] = weight * copies_at(s, row);
}

/* A draw by rows would tie heavy levels to light ones. So where one row has a good share of the group's
 * weight, or the drawn row is light, the spell joins the heaviest row instead, with its own weight. */
STEP_FUNCTION bool joins_heaviest(const draw_edges_step *s, int64_t first, int64_t drawn, int64_t later) {
    const int32_t group = s->group.at[first];
    return s->heaviest.at &&
           (later == 0 ||
            DOMINANCE * weight_of_row(s, s->heaviest.at[group]) * s->inverse_weight.at[group] >= 1 ||
            DOMINANCE * weight_of_row(s, drawn) <= weight_of_row(s, first));
}

STEP_FUNCTION void draw_from_spell(const draw_edges_step *s, int64_t first, const int32_t *bounds) {
    const int64_t end = spell_end(s->group, s->level, first, s->rows), later = bounds[1] - end;
    const int64_t offset = (int64_t)(((mix_bits((uint64_t)first + 1) >> 32) * (uint64_t)later) >> 32);
    const bool is_star = joins_heaviest(s, first, end + offset, later);
    const int64_t draws = is_star ? 1 : smaller(copies_at(s, first), later);
    double weight = 0;
    for (int64_t row = first; row < end; row++)
        weight += weight_of_row(s, row);
    for (int draw = 0, number = 0; weight > 0 && draw < draws; draw++) {
        const int32_t other =
            s->level.at[is_star ? s->heaviest.at[s->group.at[first]] : end + (draw * later + offset) / draws];
        if (other != s->level.at[first])
            give_edge(s, first, number++, s->level.at[first], other,
                      is_star ? weight : weight * (double)later / (double)(draws * (bounds[1] - bounds[0])));
    }
}

STEP_FUNCTION void join_all_levels(const draw_edges_step *s, const int32_t *bounds) {
    int32_t levels[FEW_LEVELS];
    double weights[FEW_LEVELS], total = 0;
    const int count = weigh_levels(s, bounds, levels, weights);
    for (int a = 0; a < count; a++)
        total += weights[a];
    for (int a = 0, number = 0; a < count; a++)
        for (int b = 0; b < a; b++)
            if (weights[a] * weights[b] > 0)
                give_edge(s, bounds[0], number++, levels[b], levels[a], weights[a] * weights[b] / total);
}

typedef draw_edges_step count_levels_step;

STEP(count_levels) {
    int32_t levels[FEW_LEVELS];
    double weights[FEW_LEVELS];
    s->few_levels.at[i] = weigh_levels(s, s->group_start.at + i, levels, weights);
}

STEP(draw_edges) {
    if (!s->edges.from.at)
        s->place.at[i] = 0;
    if (s->edges.from.at ? s->place.at[i + 1] == s->place.at[i] : !begins_spell(s->group, s->level, i))
        return;
    const int32_t *bounds = s->group_start.at + s->group.at[i], count = s->few_levels.at[s->group.at[i]];
    if (count == 0)
        draw_from_spell(s, i, bounds);
    else if (count > 1 && i == bounds[0])
        join_all_levels(s, bounds);
}

/* Sums each run of equal edges along `order`; `last` lists where the runs end, and is absent to keep all
 * apart. */
typedef struct {
    edge_list edges, merged;
    ints order, last;
} merge_edges_step;

STEP(merge_edges) {
    const int64_t end = source_row(s->last, i);
    double weight = 0;
    for (int64_t at = i > 0 ? source_row(s->last, i - 1) + 1 : 0; at <= end; at++)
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
    level_graph net;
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
    s->net.damped_inverse.at[i] = degree > 0 ? DAMPING / degree : 0;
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

/* The edges between aggregates give the coarse graph and the restriction P'(I - L S), whose entries are
 * listed as edges from an aggregate to a node. Those within an aggregate cancel. */
typedef struct {
    level_graph net;
    edge_list coarse, restriction;
    ints chosen, aggregate;
    int32_t coarse_nodes;
} coarsen_edges_step;

STEP(coarsen_edges) {
    const edge_list edges = s->net.edges;
    const int32_t edge = s->chosen.at[i], to = edges.to.at[edge];
    s->coarse.from.at[i] = s->restriction.from.at[i] = s->aggregate.at[edges.from.at[edge]];
    s->coarse.to.at[i] = s->aggregate.at[to];
    s->coarse.weight.at[i] = edges.weight.at[edge];
    s->restriction.to.at[i] = to;
    s->restriction.weight.at[i] = edges.weight.at[edge] * s->net.damped_inverse.at[to];
}

/* Node i's entry for its own aggregate. One without any goes after the last. */
typedef coarsen_edges_step restrict_nodes_step;

STEP(restrict_nodes) {
    const int32_t own = s->aggregate.at[i];
    double leaving = 0;
    for (int32_t edge = s->net.start.at[i]; edge < s->net.start.at[i + 1]; edge++)
        leaving += s->aggregate.at[s->net.edges.to.at[edge]] != own ? s->net.edges.weight.at[edge] : 0;
    const int64_t at = s->coarse.count + i;
    s->restriction.from.at[at] = own >= 0 ? own : s->coarse_nodes;
    s->restriction.to.at[at] = (int32_t)i;
    s->restriction.weight.at[at] = 1 - leaving * s->net.damped_inverse.at[i];
}

typedef struct {
    level_graph net;
    doubles weights; /* nodes x nodes */
} scatter_edges_step;

STEP(scatter_edges) {
    const edge_list edges = s->net.edges;
    s->weights.at[edges.from.at[i] * s->net.nodes + edges.to.at[i]] = edges.weight.at[i];
}

#define FOR_EACH_GRAPH_STEP(X)                                                                               \
    X(find_heaviest, 1)                                                                                      \
    X(count_levels, 16)                                                                                      \
    X(draw_edges, 2)                                                                                         \
    X(merge_edges, 8)                                                                                        \
    X(mirror_edges, 1)                                                                                       \
    X(join_heaviest, 16)                                                                                     \
    X(flag_crossings, 1)                                                                                     \
    X(number_aggregates, 1)                                                                                  \
    X(coarsen_edges, 1)                                                                                      \
    X(restrict_nodes, 16)                                                                                    \
    X(scatter_edges, 1)

#endif
