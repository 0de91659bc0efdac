/* Steps that the estimators of staggered designs share (methods/staggered/staggered.h). */
#ifndef FEREG_DEVICE_STEPS_STAGGERED_H
#define FEREG_DEVICE_STEPS_STAGGERED_H

#include "device/steps/step.h"

/* The weighted sums of the values less the first of them, and of the squares of that. */
typedef struct {
    doubles values, weights; /* the second may be absent */
    int64_t rows;
    accumulator sums;
} sum_about_first_step;

STEP(sum_about_first) {
    double sum = 0, squares = 0;
    WALK_BATCHES(first, i, s->rows) {
        for (int place = 0; place < WALK_BATCH; place++) {
            const int64_t row = row_in_batch(first, place, s->rows);
            const double value = is_in_batch(first, place, s->rows) ? s->values.at[row] - s->values.at[0] : 0;
            sum += at_or_one(s->weights, row) * value;
            squares += at_or_one(s->weights, row) * value * value;
        }
    }
    accumulate_together(s->sums, 0, sum, worker);
    accumulate_together(s->sums, 1, squares, worker);
}

/* Adds each column's value in a row to the row's cluster. A run of rows in one cluster adds once. */
typedef struct {
    doubles columns;
    ints cluster;
    accumulator sums;
    int64_t column_stride, sum_stride;
    int count;
} add_to_clusters_step;

STEP_OVER_RANGE(add_to_clusters) {
    for (int k = 0; k < s->count; k++) {
        double sum = 0;
        for (int64_t i = begin; i < end; i++) {
            sum += s->columns.at[k * s->column_stride + i];
            if (sum != 0 && (i + 1 == end || s->cluster.at[i + 1] != s->cluster.at[i])) {
                accumulate(s->sums, k * s->sum_stride + s->cluster.at[i], sum, worker);
                sum = 0;
            }
        }
    }
}

typedef struct {
    doubles values, out;
} take_inverse_roots_step;

STEP(take_inverse_roots) {
    s->out.at[i] = 1 / sqrt(s->values.at[i]);
}

#define FOR_EACH_STAGGERED_STEP(X) X(sum_about_first, 32) X(add_to_clusters, 16) X(take_inverse_roots, 4)

#endif
