/* Steps that factor a sparse symmetric matrix as L D L', a stage of unknowns at a time, and steps that solve
 * with the factor: entry i, column j. */
#ifndef FEREG_DEVICE_STEPS_ELIMINATION_H
#define FEREG_DEVICE_STEPS_ELIMINATION_H

#include "device/steps/pair_table.h"
#include "device/sweep.h"

/* What the matrix held between a pivot and another unknown when the pivot went. */
typedef struct {
    int32_t pivot, other;
    double value;
} pivot_link;

/* No two pivots of a stage are linked, so they all go at once. The links of each lie together. */
typedef struct {
    records links;
    int32_t link_count;
} elimination_stage;

STEP_FUNCTION pivot_link *link_at(const elimination_stage *stage, int64_t index) {
    return (pivot_link *)stage->links.at + index;
}

/* ---- The normal matrix ---- */

/* Leaves out an unknown that the major effect absorbs. */
typedef struct {
    doubles inverse_diagonal; /* absent for a major term */
    ints is_used;
    int32_t first;
} flag_unknowns_step;

STEP(flag_unknowns) {
    s->is_used.at[s->first + i] = at_or_one(s->inverse_diagonal, s->first + i) > 0;
}

enum { PRODUCT_ROWS = 16 };

/* Adds the products of two terms over some rows, a run of equal levels at a time. */
typedef struct {
    minor_term a, b;
    ints is_used;
    pair_table table;
    int64_t rows;
} multiply_terms_step;

STEP(multiply_terms) {
    const int64_t end = smaller((i + 1) * PRODUCT_ROWS, s->rows);
    double sum = 0;
    for (int64_t row = i * PRODUCT_ROWS; row < end; row++) {
        const int32_t a = s->a.level.at[row], b = s->b.level.at[row];
        sum += at_or_one(s->a.multiplier, row) * at_or_one(s->b.multiplier, row);
        if (row + 1 < end && s->a.level.at[row + 1] == a && s->b.level.at[row + 1] == b)
            continue;
        if (sum != 0 && s->is_used.at[s->a.first + a] && s->is_used.at[s->b.first + b])
            add_to_pair(&s->table, s->a.first + a, s->b.first + b, sum);
        sum = 0;
    }
}

/* A worker who stays links his firm to nothing, but the subtraction leaves rounding. */
#define LINK_ROUNDING 1e-15

typedef struct {
    pair_table table;
    doubles squares;
} drop_rounding_step;

STEP(drop_rounding) {
    const pair_slot slot = *slot_at(&s->table, i);
    if (holds_pair(slot) && fabs(slot.value) <= LINK_ROUNDING * sqrt(s->squares.at[higher_of(slot)] *
                                                                     s->squares.at[lower_of(slot)])) {
        slot_at(&s->table, i)->key = REMOVED_PAIR;
        lower_degree(&s->table, higher_of(slot));
        lower_degree(&s->table, lower_of(slot));
    }
}

/* ---- A stage ---- */

typedef struct {
    pair_table table;
    ints left;    /* the unknowns that have not gone, */
    ints is_next; /* for each of them, 1 if it goes now, */
    ints links;   /* and then its degree; later, the running totals of both */
    ints next_left;
    accumulator sums;          /* of all degrees, and of the pairs among each pivot's links */
    ints blocked, place;       /* by unknown: the last stage that passed it over; 1 + where its links start */
    doubles squares, diagonal; /* the second ends as the pivots */
    int number, most_links, threads_per_link;
    int32_t first_candidate;
    double shift;
    elimination_stage made;
} stage_work;

/* Fewest links first. Ties go by a hash, as an order would take a chain one unknown at a time. */
STEP_FUNCTION uint64_t pivot_rank(const stage_work *s, int32_t unknown) {
    return (uint64_t)degree_of(&s->table, unknown) << 32 |
           mix_bits((uint64_t)unknown << 16 ^ (uint64_t)s->number) >> 32;
}

typedef stage_work block_neighbours_step;

STEP(block_neighbours) {
    const pair_slot slot = *slot_at(&s->table, i);
    const int32_t a = higher_of(slot), b = lower_of(slot);
    if (holds_pair(slot))
        settle(&s->blocked.at[pivot_rank(s, a) < pivot_rank(s, b) ? b : a], s->number);
}

typedef stage_work choose_pivots_step;

STEP(choose_pivots) {
    const int32_t unknown = s->left.at[i], degree = degree_of(&s->table, unknown);
    const bool goes =
        unknown >= s->first_candidate && s->blocked.at[unknown] != s->number && degree <= s->most_links;
    s->is_next.at[i] = goes;
    s->links.at[i] = goes ? degree : 0;
    accumulate(s->sums, 0, degree, worker);
    if (goes)
        accumulate(s->sums, 1, degree * (degree - 1.0) / 2, worker);
}

/* The matrix is singular, so some pivots are rounding. As in Gill and Murray's modified Cholesky, this keeps
 * each positive, and take_links keeps it so large that its links add nothing larger than the matrix held. */
typedef stage_work list_pivots_step;

STEP(list_pivots) {
    const int32_t unknown = s->left.at[i];
    if (s->is_next.at[i + 1] == s->is_next.at[i]) {
        s->next_left.at[i - s->is_next.at[i]] = unknown;
        return;
    }
    const double shift = s->shift * s->squares.at[unknown];
    s->diagonal.at[unknown] = fmax(fabs(s->diagonal.at[unknown] + shift), shift);
    s->place.at[unknown] = s->links.at[i] + 1;
}

typedef stage_work take_links_step;

STEP(take_links) {
    const pair_slot slot = *slot_at(&s->table, i);
    if (!holds_pair(slot))
        return;
    const bool higher_goes = s->place.at[higher_of(slot)] > 0;
    const pivot_link taken = {higher_goes ? higher_of(slot) : lower_of(slot),
                              higher_goes ? lower_of(slot) : higher_of(slot), slot.value};
    if (s->place.at[taken.pivot] == 0)
        return;
    slot_at(&s->table, i)->key = REMOVED_PAIR;
    lower_degree(&s->table, taken.other);
    *link_at(&s->made, s->place.at[taken.pivot] - 1 + lower_degree(&s->table, taken.pivot)) = taken;
    raise_to(&s->diagonal.at[taken.pivot], taken.value * (taken.value / s->squares.at[taken.other]));
}

typedef stage_work lower_diagonal_step;

STEP(lower_diagonal) {
    const pivot_link own = *link_at(&s->made, i);
    atomic_add_double(&s->diagonal.at[own.other], -own.value / s->diagonal.at[own.pivot] * own.value);
}

/* Joins link i's unknown to those of its pivot's earlier links, which several threads share. */
typedef stage_work add_fill_step;

STEP(add_fill) {
    const pivot_link own = *link_at(&s->made, i);
    const double multiplier = own.value / s->diagonal.at[own.pivot];
    for (int64_t at = s->place.at[own.pivot] - 1 + j; at < i; at += s->threads_per_link) {
        const pivot_link earlier = *link_at(&s->made, at);
        add_to_pair(&s->table, own.other, earlier.other, -multiplier * earlier.value);
    }
}

/* ---- Solving. A late stage has few pivots with many links, so its items are links. ---- */

typedef struct {
    elimination_stage stage;
    doubles inverse_pivots, values;
    int stride;
} stage_solve;

typedef stage_solve substitute_forward_step;

STEP(substitute_forward) {
    const pivot_link own = *link_at(&s->stage, i);
    double *values = s->values.at + j;
    atomic_add_double(&values[(int64_t)own.other * s->stride],
                      -own.value * s->inverse_pivots.at[own.pivot] * values[(int64_t)own.pivot * s->stride]);
}

/* A thread tile of links at a time. */
typedef stage_solve substitute_back_step;

STEP(substitute_back) {
    const int64_t end = smaller((i + 1) * THREAD_TILE, s->stage.link_count);
    double *values = s->values.at + j, sum = 0;
    for (int64_t at = i * THREAD_TILE; at < end; at++) {
        const pivot_link own = *link_at(&s->stage, at);
        sum -= own.value * values[(int64_t)own.other * s->stride];
        if (at + 1 == end || link_at(&s->stage, at + 1)->pivot != own.pivot) {
            atomic_add_double(&values[(int64_t)own.pivot * s->stride], sum * s->inverse_pivots.at[own.pivot]);
            sum = 0;
        }
    }
}

typedef struct {
    ints place;
    doubles right, inverse, remainder, out;
    int stride;
} split_solve;

/* What the stages leave of the right side, with zeros for their pivots, and its solution by the diagonal. */
typedef split_solve take_remainder_step;

STEP(take_remainder) {
    const int64_t at = i * s->stride + j;
    s->remainder.at[at] = s->place.at[i] > 0 ? 0 : s->right.at[at];
    s->out.at[at] = s->remainder.at[at] * s->inverse.at[i];
}

typedef split_solve divide_by_pivots_step;

STEP(divide_by_pivots) {
    if (s->place.at[i] > 0)
        s->out.at[i * s->stride + j] = s->right.at[i * s->stride + j] * s->inverse.at[i];
}

#define FOR_EACH_ELIMINATION_STEP(X)                                                                         \
    X(flag_unknowns, 1)                                                                                      \
    X(multiply_terms, 64)                                                                                    \
    X(drop_rounding, 2)                                                                                      \
    X(block_neighbours, 2)                                                                                   \
    X(choose_pivots, 2)                                                                                      \
    X(list_pivots, 1)                                                                                        \
    X(take_links, 2)                                                                                         \
    X(lower_diagonal, 4)                                                                                     \
    X(add_fill, 16)                                                                                          \
    X(substitute_forward, 4)                                                                                 \
    X(substitute_back, 16)                                                                                   \
    X(take_remainder, 1)                                                                                     \
    X(divide_by_pivots, 1)

#endif
