/* Steps for slopes whose variable is nearly constant within levels: see lib/solve/offsets.c. */
#ifndef FEREG_DEVICE_STEPS_OFFSETS_H
#define FEREG_DEVICE_STEPS_OFFSETS_H

#include "device/steps/step.h"

/* A level whose variable has less than this share of its squares left about its offset is nearly constant. */
#define OFFSET_SHARE 1e-4

typedef struct {
    ints level, examples; /* the second: 1 + some row of each level */
    doubles variable, root_weight, raw_squares;
    doubles offsets, multiplier;
    accumulator squares;
    ints found;
    int64_t rows;
} slope_offsets;

/* A row's own value, unlike a mean, leaves exact zeros of a constant. */
typedef slope_offsets take_offsets_step;

STEP(take_offsets) {
    s->offsets.at[i] = s->variable.at[s->examples.at[i] - 1];
}

typedef slope_offsets sum_departures_step;

STEP(sum_departures) {
    const int64_t end = smaller((i + 1) * THREAD_TILE, s->rows);
    double sum = 0;
    for (int64_t row = i * THREAD_TILE; row < end; row++) {
        const int32_t level = s->level.at[row];
        const double departure =
            (s->variable.at[row] - s->offsets.at[level]) * at_or_one(s->root_weight, row);
        sum += departure * departure;
        if (row + 1 == end || s->level.at[row + 1] != level) {
            accumulate(s->squares, level, sum, worker);
            sum = 0;
        }
    }
}

/* Once the accumulator has been folded. Sets the offsets of other levels to 0. */
typedef slope_offsets judge_offsets_step;

STEP(judge_offsets) {
    if (s->squares.sums.at[i] >= OFFSET_SHARE * s->raw_squares.at[i])
        s->offsets.at[i] = 0;
    else if (s->squares.sums.at[i] > 0)
        settle(s->found.at, 1);
}

typedef slope_offsets form_companion_step;

STEP(form_companion) {
    const double offset = s->offsets.at[s->level.at[i]];
    s->multiplier.at[i] =
        (offset != 0 ? (s->variable.at[i] - offset) / offset : -1) * at_or_one(s->root_weight, i);
}

/* Adds a companion's part to the coefficients of its slope, or of its partner, which has no offsets. */
typedef struct {
    ints component;
    doubles by_component, offsets, coefficients;
} unmix_companion_step;

STEP(unmix_companion) {
    const double offset = s->offsets.at ? s->offsets.at[i] : -1;
    if (offset != 0)
        s->coefficients.at[i] += s->by_component.at[s->component.at[i]] / offset;
}

#define FOR_EACH_OFFSET_STEP(X)                                                                              \
    X(take_offsets, 1)                                                                                       \
    X(sum_departures, 8)                                                                                     \
    X(judge_offsets, 1)                                                                                      \
    X(form_companion, 1)                                                                                     \
    X(unmix_companion, 1)

#endif
