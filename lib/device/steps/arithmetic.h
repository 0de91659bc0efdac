/* Steps of general use on arrays of doubles. An absent factor, multiplier or weight is all 1. */
#ifndef FEREG_DEVICE_STEPS_ARITHMETIC_H
#define FEREG_DEVICE_STEPS_ARITHMETIC_H

#include "device/steps/step.h"

typedef struct {
    doubles values;
    double value;
} fill_doubles_step;

STEP(fill_doubles) {
    s->values.at[i] = s->value;
}

/* out = unit * weight in the rows of one group, and 0 in the others. */
typedef struct {
    ints group;
    int32_t picked;
    doubles weights, out;
    double unit;
} pick_group_step;

STEP(pick_group) {
    s->out.at[i] = s->group.at[i] == s->picked ? s->unit * at_or_one(s->weights, i) : 0;
}

/* out = raw[order] * factor. `out` may be `factor`, or `raw` if there is no order. */
typedef struct {
    doubles raw, factor, out;
    ints order;
} gather_doubles_step;

STEP(gather_doubles) {
    s->out.at[i] = s->raw.at[source_row(s->order, i)] * at_or_one(s->factor, i);
}

/* In place; 0 stays 0. */
typedef struct {
    doubles values;
} invert_step;

STEP(invert) {
    s->values.at[i] = s->values.at[i] > 0 ? 1 / s->values.at[i] : 0;
}

/* values -= coefficient[level] * multiplier. */
typedef struct {
    ints level;
    doubles coefficient, multiplier, values;
} subtract_term_step;

STEP(subtract_term) {
    s->values.at[i] -= s->coefficient.at[s->level.at[i]] * at_or_one(s->multiplier, i);
}

/* sums += factor * a * b * table[row, column]. Absent codes are all 0. */
typedef struct {
    doubles sums;
    double factor;
    doubles a, b, table;
    ints column, row;
    int64_t stride;
} add_looked_up_step;

STEP(add_looked_up) {
    const int64_t place = (s->row.at ? s->row.at[i] * s->stride : 0) + (s->column.at ? s->column.at[i] : 0);
    s->sums.at[i] += s->factor * at_or_one(s->a, i) * at_or_one(s->b, i) * at_or_one(s->table, place);
}

/* Adds weight * a * b to each row's level, a thread tile at a time. Absent levels are all 0. */
typedef struct {
    ints level;
    doubles a, b;
    accumulator sums;
    int64_t rows;
    doubles root_weight;
} sum_by_level_step;

STEP_OVER_RANGE(sum_by_level) {
    const int64_t stop = smaller(end * THREAD_TILE, s->rows);
    double sum = 0;
    for (int64_t row = begin * THREAD_TILE; row < stop; row++) {
        const double root = at_or_one(s->root_weight, row);
        sum += at_or_one(s->a, row) * root * (at_or_one(s->b, row) * root);
        if (row + 1 == stop || (s->level.at && s->level.at[row + 1] != s->level.at[row])) {
            accumulate(s->sums, s->level.at ? s->level.at[row] : 0, sum, worker);
            sum = 0;
        }
    }
}

#define FOR_EACH_ARITHMETIC_STEP(X)                                                                          \
    X(fill_doubles, 1)                                                                                       \
    X(pick_group, 1)                                                                                         \
    X(gather_doubles, 1)                                                                                     \
    X(invert, 1)                                                                                             \
    X(subtract_term, 1)                                                                                      \
    X(add_looked_up, 1)                                                                                      \
    X(sum_by_level, 8)

#endif
