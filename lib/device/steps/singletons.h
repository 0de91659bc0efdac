/* Steps that remove singletons; solve/singletons.c has the algorithm. A level's *counter* is one word,
 * with its number of rows in the high bits and the sum of those rows' numbers in the low bits, so that a
 * count of one names the row. Counting stops at SATURATED, which spares large levels the atomic additions.
 * A saturated level that loses its rows is found when all are counted again. */
#ifndef FEREG_DEVICE_STEPS_SINGLETONS_H
#define FEREG_DEVICE_STEPS_SINGLETONS_H

#include "device/steps/step.h"
#include "device/sweep.h"

enum { SATURATED = 4, COUNT_SHIFT = 36 };

STEP_FUNCTION uint64_t counter_entry(uint64_t count, int64_t row) {
    return (count << COUNT_SHIFT) + (uint64_t)row;
}

typedef struct {
    ints codes, dropped; /* `dropped` is absent until a singleton has been seen */
    doubles counts;      /* frequency weights, or absent */
    records counters;
} count_level_rows_step;

STEP_OVER_RANGE(count_level_rows) {
    for (int64_t row = begin, stop; row < end; row = stop) {
        const int32_t code = s->codes.at[row];
        for (stop = row + 1; stop < end && s->codes.at[stop] == code;)
            stop++;
        uint64_t *word = (uint64_t *)s->counters.at + code, entries = 0;
        if (RACY_READ(word) >> COUNT_SHIFT >= SATURATED)
            continue;
        for (; row < stop && entries >> COUNT_SHIFT < SATURATED; row++)
            if (!(s->dropped.at && s->dropped.at[row]))
                entries += counter_entry(at_or_one(s->counts, row) > 1 ? SATURATED : 1, row);
        if (entries > 0)
            atomic_add_word(word, entries);
    }
}

typedef struct {
    records counters;
    ints found;
} find_singleton_step;

STEP(find_singleton) {
    if (((const uint64_t *)s->counters.at)[i] >> COUNT_SHIFT == 1)
        settle(s->found.at, 1);
}

typedef find_singleton_step flag_counted_step;

STEP(flag_counted) {
    s->found.at[i] = ((const uint64_t *)s->counters.at)[i] != 0;
}

/* Drops the row of a level of effect `start`, and follows the chain of singletons that this makes. */
typedef struct {
    int effects, start;
    ints codes[MAX_TERMS], dropped;
    records counters[MAX_TERMS];
} peel_singletons_step;

STEP(peel_singletons) {
    uint64_t lonely = RACY_READ((uint64_t *)s->counters[s->start].at + i);
    while (lonely >> COUNT_SHIFT == 1) {
        const int64_t row = (int64_t)(lonely - counter_entry(1, 0));
        if (atomic_replace(&s->dropped.at[row], 0, 1) != 0)
            return;
        lonely = 0;
        for (int effect = 0; effect < s->effects; effect++) {
            uint64_t *word = (uint64_t *)s->counters[effect].at + s->codes[effect].at[row];
            if (RACY_READ(word) >> COUNT_SHIFT >= SATURATED)
                continue;
            const uint64_t left = atomic_add_word(word, 0 - counter_entry(1, row)) - counter_entry(1, row);
            lonely = left >> COUNT_SHIFT == 1 ? left : lonely;
        }
    }
}

typedef struct {
    ints flags;
} invert_flags_step;

STEP(invert_flags) {
    s->flags.at[i] = !s->flags.at[i];
}

typedef struct {
    ints excluded, flags, dropped;
} flag_excluded_step;

STEP(flag_excluded) {
    s->dropped.at[i] = s->flags.at[i] = s->excluded.at[i] != 0;
}

/* Sets the byte of each row of the problem that `order` has. */
typedef struct {
    ints order;
    records flags;
} flag_kept_step;

STEP(flag_kept) {
    ((uint8_t *)s->flags.at)[source_row(s->order, i)] = 1;
}

#define FOR_EACH_SINGLETON_STEP(X)                                                                           \
    X(count_level_rows, 1)                                                                                   \
    X(find_singleton, 1)                                                                                     \
    X(flag_counted, 1)                                                                                       \
    X(peel_singletons, 1)                                                                                    \
    X(invert_flags, 1)                                                                                       \
    X(flag_excluded, 1)                                                                                      \
    X(flag_kept, 1)

#endif
