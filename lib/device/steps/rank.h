/* Steps that find the rank of the effects' dummies. solve/rank.c has the method. */
#ifndef FEREG_DEVICE_STEPS_RANK_H
#define FEREG_DEVICE_STEPS_RANK_H

#include "device/steps/step.h"
#include "device/sweep.h"

/* Flags a variable that has two values in some level. `seen` starts as zeros, and takes for each level one
 * more than the number of a row. */
typedef struct {
    ints level;
    doubles values;
    ints seen, found;
} find_variation_step;

STEP(find_variation) {
    if (RACY_READ(s->found.at))
        return;
    int32_t *seen = &s->seen.at[s->level.at[i]], other = RACY_READ(seen);
    if (other == 0)
        other = atomic_replace(seen, 0, (int32_t)i + 1);
    if (other > 0 && s->values.at[other - 1] != s->values.at[i])
        RACY_WRITE(s->found.at, 1);
}

/* The effect that is eliminated. In each level, term t has a pivot row, and a combination of the terms that
 * is 1 in that row and 0 in the level's other pivots, as Lagrange's polynomials are. */
typedef struct {
    ints level;
    int count;                    /* of terms */
    doubles variables[MAX_TERMS]; /* as term_value takes them */
    doubles root_weight;
    doubles pivots;       /* `count` for each level, as pivot_key gives them; 0 where a term adds nothing */
    doubles combinations; /* `count` squared for each level; absent for an intercept alone */
} eliminated_effect;

/* A slope's multiplier holds the root of the weight, on which no rank depends. An intercept has none. */
STEP_FUNCTION double term_value(doubles multiplier, doubles root_weight, int64_t row) {
    if (!multiplier.at)
        return 1;
    return root_weight.at ? multiplier.at[row] / root_weight.at[row] : multiplier.at[row];
}

/* The weights of a combination are stored less those of the term itself, so that they start as zeros. */
STEP_FUNCTION double combination_at(const eliminated_effect *effect, int which, int64_t row) {
    const int64_t first = ((int64_t)effect->level.at[row] * effect->count + which) * effect->count;
    double sum = term_value(effect->variables[which], effect->root_weight, row);
    for (int t = 0; effect->combinations.at && t < effect->count; t++)
        sum +=
            effect->combinations.at[first + t] * term_value(effect->variables[t], effect->root_weight, row);
    return sum;
}

/* A magnitude whose last 31 bits name a row, so that the largest key gives the best pivot. Of equals, the
 * first row wins. */
STEP_FUNCTION double pivot_key(double value, int64_t row) {
    uint64_t bits;
    value = fabs(value);
    memcpy(&bits, &value, sizeof bits);
    bits = (bits | INT32_MAX) - (uint64_t)row;
    memcpy(&value, &bits, sizeof bits);
    return value;
}

/* -1 if the term has no pivot in the level. */
STEP_FUNCTION int32_t pivot_row(const eliminated_effect *effect, int64_t level, int which) {
    uint64_t bits;
    memcpy(&bits, &effect->pivots.at[level * effect->count + which], sizeof bits);
    return bits == 0 ? -1 : INT32_MAX - (int32_t)(bits & INT32_MAX);
}

/* Offers rows as pivots, a thread tile at a time. */
typedef struct {
    eliminated_effect effect;
    int term;
    int64_t rows;
} offer_pivots_step;

STEP_OVER_RANGE(offer_pivots) {
    const eliminated_effect *effect = &s->effect;
    const int64_t stop = smaller(end * THREAD_TILE, s->rows);
    double best = 0;
    for (int64_t row = begin * THREAD_TILE; row < stop; row++) {
        const double value = combination_at(effect, s->term, row),
                     key = value != 0 ? pivot_key(value, row) : 0;
        best = key > best ? key : best;
        if (row + 1 == stop || effect->level.at[row + 1] != effect->level.at[row]) {
            raise_to(&effect->pivots.at[(int64_t)effect->level.at[row] * effect->count + s->term], best);
            best = 0;
        }
    }
}

/* Where the rows are sorted by level, an intercept's pivots take no pass over them. */
typedef struct {
    eliminated_effect effect;
    ints first_rows;
} pivot_on_first_rows_step;

STEP(pivot_on_first_rows) {
    s->effect.pivots.at[i * s->effect.count] = pivot_key(1, s->first_rows.at[i]);
}

/* One step of Gauss and Jordan's elimination on a level's combinations, with the term's pivot. */
typedef struct {
    eliminated_effect effect;
    int term;
} apply_pivots_step;

STEP(apply_pivots) {
    const int64_t count = s->effect.count, row = pivot_row(&s->effect, i, s->term);
    if (row < 0)
        return;
    double *weights = s->effect.combinations.at + i * count * count, *own = weights + s->term * count;
    const double scale = 1 / combination_at(&s->effect, s->term, row);
    for (int t = 0; t < count; t++)
        own[t] = (own[t] + (t == s->term)) * scale - (t == s->term);
    for (int other = 0; other < count; other++) {
        const double value = other == s->term ? 0 : combination_at(&s->effect, other, row);
        for (int t = 0; t < count; t++)
            weights[other * count + t] -= value * (own[t] + (t == s->term));
    }
}

/* Adds the outer products of reduced rows to a `size` x `size` matrix, and the squares of the values that
 * they were made from to one more row below it. */
typedef struct {
    eliminated_effect effect;
    int term_count, size;
    minor_term terms[MAX_TERMS]; /* of the other effects */
    int64_t stride;              /* item i takes one of the rows from i * stride on */
    doubles probe;               /* if present, a row that is orthogonal to it is skipped */
    accumulator products;
} add_reduced_rows_step;

/* A reduced row is a sum of multiples of a row and of its level's pivots. */
typedef struct {
    int count;
    int32_t rows[MAX_TERMS + 1];
    double multiples[MAX_TERMS + 1];
} reduced_row;

/* A product with the probe, whose entries are of the order of 1, is zero under this share of its parts. */
#define ORTHOGONAL_SHARE 1e-10

STEP_FUNCTION double part_of_row(const add_reduced_rows_step *s, const reduced_row *row, int which,
                                 int part) {
    return row->multiples[part] *
           term_value(s->terms[which].multiplier, s->effect.root_weight, row->rows[part]);
}

STEP_FUNCTION int64_t column_of_part(const add_reduced_rows_step *s, const reduced_row *row, int which,
                                     int part) {
    return s->terms[which].first + s->terms[which].level.at[row->rows[part]];
}

/* Parts in one column must cancel before they are squared. The first of them gets their sum, the others 0. */
STEP_FUNCTION double entry_of_row(const add_reduced_rows_step *s, const reduced_row *row, int which,
                                  int part) {
    double sum = 0;
    for (int other = 0; other < row->count; other++) {
        if (column_of_part(s, row, which, other) != column_of_part(s, row, which, part))
            continue;
        if (other < part)
            return 0;
        sum += part_of_row(s, row, which, other);
    }
    return sum;
}

STEP_FUNCTION bool is_orthogonal_to_probe(const add_reduced_rows_step *s, const reduced_row *row) {
    double product = 0, size = 0;
    for (int which = 0; which < s->term_count; which++) {
        for (int part = 0; part < row->count; part++) {
            const double value = part_of_row(s, row, which, part);
            product += value * s->probe.at[column_of_part(s, row, which, part)];
            size += fabs(value);
        }
    }
    return fabs(product) <= ORTHOGONAL_SHARE * size;
}

STEP_FUNCTION void add_outer_product(const add_reduced_rows_step *s, const reduced_row *row, int worker) {
    const int entries = s->term_count * row->count;
    for (int a = 0; a < entries; a++) {
        const int which = a / row->count, part = a % row->count;
        const int64_t column = column_of_part(s, row, which, part);
        const double value = term_value(s->terms[which].multiplier, s->effect.root_weight, row->rows[part]);
        const double left = entry_of_row(s, row, which, part);
        accumulate(s->products, (int64_t)s->size * s->size + column, value * value, worker);
        for (int b = 0; left != 0 && b < entries; b++) {
            const double right = entry_of_row(s, row, b / row->count, b % row->count);
            if (right != 0)
                accumulate(s->products,
                           column * s->size + column_of_part(s, row, b / row->count, b % row->count),
                           left * right, worker);
        }
    }
}

/* The row within a stride is random, so that a sample does not fall in step with a panel's periods. */
STEP(add_reduced_rows) {
    const int64_t own =
        s->stride == 1 ? i : i * s->stride + (int64_t)(mix_bits((uint64_t)i) % (uint64_t)s->stride);
    reduced_row row;
    row.count = 1;
    row.rows[0] = (int32_t)own;
    row.multiples[0] = 1;
    for (int which = 0; which < s->effect.count; which++) {
        const int32_t pivot = pivot_row(&s->effect, s->effect.level.at[own], which);
        if (pivot == own)
            return;
        row.rows[row.count] = pivot;
        row.multiples[row.count] = -combination_at(&s->effect, which, own);
        row.count += pivot >= 0;
    }
    if (!s->probe.at || !is_orthogonal_to_probe(s, &row))
        add_outer_product(s, &row, worker);
}

#define FOR_EACH_RANK_STEP(X)                                                                                \
    X(find_variation, 1)                                                                                     \
    X(offer_pivots, 16)                                                                                      \
    X(pivot_on_first_rows, 1)                                                                                \
    X(apply_pivots, 8)                                                                                       \
    X(add_reduced_rows, 8)

#endif
