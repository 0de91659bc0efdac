/* Steps that factor a sparse symmetric matrix as L D L', a stage of unknowns at a time, and steps that solve
 * with the factor: entry i, column j. */
#ifndef FEREG_DEVICE_STEPS_ELIMINATION_H
#define FEREG_DEVICE_STEPS_ELIMINATION_H

#include "device/steps/pair_table.h"
#include "device/sweep.h"

typedef struct {
    int32_t unknown, count; /* of its links, */
    int64_t first;          /* and where they start among those of the stage */
    double inverse;
} stage_pivot;

/* What the matrix held between a pivot and an unknown when the pivot went. */
typedef struct {
    int32_t pivot, unknown;
    double value;
} pivot_link;

/* No two pivots of a stage are linked, so they all go at once. */
typedef struct {
    records pivots, links;
    int32_t pivot_count, link_count;
} elimination_stage;

STEP_FUNCTION stage_pivot *pivot_at(const elimination_stage *stage, int64_t index) {
    return (stage_pivot *)stage->pivots.at + index;
}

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
    tally sums;          /* of all degrees, and of the pairs among each pivot's links */
    ints blocked, place; /* by unknown: the last stage that passed it over; 1 + its place in its stage */
    doubles squares, diagonal;
    int number, most_links;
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
    tally_add(s->sums, 0, degree, worker);
    if (goes)
        tally_add(s->sums, 1, degree * (degree - 1.0) / 2, worker);
}

typedef stage_work list_pivots_step;

STEP(list_pivots) {
    const int32_t unknown = s->left.at[i], place = s->is_next.at[i];
    if (s->is_next.at[i + 1] == place) {
        s->next_left.at[i - place] = unknown;
        return;
    }
    const stage_pivot chosen = {unknown, s->links.at[i + 1] - s->links.at[i], s->links.at[i], 0};
    *pivot_at(&s->made, place) = chosen;
    s->place.at[unknown] = place + 1;
}

typedef stage_work take_links_step;

STEP(take_links) {
    const pair_slot slot = *slot_at(&s->table, i);
    if (!holds_pair(slot))
        return;
    const bool higher_goes = s->place.at[higher_of(slot)] > 0;
    const int32_t gone = higher_goes ? higher_of(slot) : lower_of(slot);
    const pivot_link taken = {s->place.at[gone] - 1, higher_goes ? lower_of(slot) : higher_of(slot),
                              slot.value};
    if (taken.pivot < 0)
        return;
    slot_at(&s->table, i)->key = REMOVED_PAIR;
    lower_degree(&s->table, taken.unknown);
    *link_at(&s->made, pivot_at(&s->made, taken.pivot)->first + lower_degree(&s->table, gone)) = taken;
}

/* The matrix is singular, so some pivots are rounding. As in Gill and Murray's modified Cholesky, each is
 * kept positive, and large enough that its links add nothing larger than the matrix held. */
typedef stage_work invert_pivots_step;

STEP(invert_pivots) {
    stage_pivot *own = pivot_at(&s->made, i);
    const double shift = s->shift * s->squares.at[own->unknown];
    double value = fmax(fabs(s->diagonal.at[own->unknown] + shift), shift);
    for (int64_t at = own->first; at < own->first + own->count; at++) {
        const pivot_link *other = link_at(&s->made, at);
        value = fmax(value, other->value * (other->value / s->squares.at[other->unknown]));
    }
    own->inverse = value > 0 ? 1 / value : 0;
}

typedef stage_work lower_diagonal_step;

STEP(lower_diagonal) {
    const pivot_link *own = link_at(&s->made, i);
    atomic_add_double(&s->diagonal.at[own->unknown],
                      -own->value * pivot_at(&s->made, own->pivot)->inverse * own->value);
}

enum { FILL_LANES = 8 };

/* Joins link i's unknown to those of its pivot's earlier links, every FILL_LANESth from j. */
typedef stage_work add_fill_step;

STEP(add_fill) {
    const pivot_link *own = link_at(&s->made, i);
    const stage_pivot *gone = pivot_at(&s->made, own->pivot);
    for (int64_t at = gone->first + j; at < i; at += FILL_LANES) {
        const pivot_link *other = link_at(&s->made, at);
        add_to_pair(&s->table, own->unknown, other->unknown, -own->value * gone->inverse * other->value);
    }
}

/* ---- Solving ---- */

typedef struct {
    elimination_stage stage;
    doubles right, out;
    int stride;
} stage_solve;

typedef stage_solve substitute_forward_step;

STEP(substitute_forward) {
    const pivot_link *own = link_at(&s->stage, i);
    const stage_pivot *gone = pivot_at(&s->stage, own->pivot);
    atomic_add_double(&s->right.at[(int64_t)own->unknown * s->stride + j],
                      -own->value * gone->inverse * s->right.at[(int64_t)gone->unknown * s->stride + j]);
}

typedef stage_solve substitute_back_step;

STEP(substitute_back) {
    const stage_pivot own = *pivot_at(&s->stage, i);
    double sum = s->right.at[(int64_t)own.unknown * s->stride + j];
    for (int64_t at = own.first; at < own.first + own.count; at++) {
        const pivot_link *other = link_at(&s->stage, at);
        sum -= other->value * s->out.at[(int64_t)other->unknown * s->stride + j];
    }
    s->out.at[(int64_t)own.unknown * s->stride + j] = sum * own.inverse;
}

/* What the stages leave of the right side, with zeros for their pivots, and its solution by the diagonal. */
typedef struct {
    ints place;
    doubles right, inverse_diagonal, remainder, out;
    int stride;
} take_remainder_step;

STEP(take_remainder) {
    const int64_t at = i * s->stride + j;
    s->remainder.at[at] = s->place.at[i] > 0 ? 0 : s->right.at[at];
    s->out.at[at] = s->remainder.at[at] * s->inverse_diagonal.at[i];
}

#define FOR_EACH_ELIMINATION_STEP(X)                                                                         \
    X(flag_unknowns, 1)                                                                                      \
    X(multiply_terms, 64)                                                                                    \
    X(drop_rounding, 2)                                                                                      \
    X(block_neighbours, 2)                                                                                   \
    X(choose_pivots, 2)                                                                                      \
    X(list_pivots, 1)                                                                                        \
    X(take_links, 2)                                                                                         \
    X(invert_pivots, 8)                                                                                      \
    X(lower_diagonal, 4)                                                                                     \
    X(add_fill, 16)                                                                                          \
    X(substitute_forward, 4)                                                                                 \
    X(substitute_back, 8)                                                                                    \
    X(take_remainder, 1)

#endif
