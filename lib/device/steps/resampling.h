/* Random draws, and steps that treat each cluster's rows apart. */
#ifndef FEREG_DEVICE_STEPS_RESAMPLING_H
#define FEREG_DEVICE_STEPS_RESAMPLING_H

#include "device/steps/step.h"

/* The nth number of a stream of SplitMix64. */
PORTABLE uint64_t random_bits(uint64_t key, uint64_t n) {
    return mix_bits(key + n * 0x9e3779b97f4a7c15ULL);
}

/* Each row's value, which is 1 if `values` is absent, times its cluster's factor. */
typedef struct {
    doubles values, factors;
    ints cluster;
    doubles out;
} scale_by_cluster_step;

STEP(scale_by_cluster) {
    s->out.at[i] = at_or_one(s->values, i) * s->factors.at[s->cluster.at[i]];
}

/* ---- Random permutations, of which each item's place is found without the others' ---- */

enum { MOST_SHUFFLED_IN_TURN = 64, FEISTEL_ROUNDS = 8 };

PORTABLE uint32_t random_below(uint64_t key, uint64_t n, uint32_t bound) {
    return (uint32_t)((random_bits(key, n) >> 32) * bound >> 32);
}

/* Follows one item through Fisher and Yates's shuffle, which exchanges each place in turn with a random one
 * up to it. All orders are equally likely. */
PORTABLE uint32_t place_after_exchanges(uint64_t key, uint32_t item, uint32_t count) {
    uint32_t place = random_below(key, item, item + 1);
    for (uint32_t later = item + 1; later < count; later++)
        place = random_below(key, later, later + 1) == place ? later : place;
    return place;
}

/* A Feistel network on the cells of a square: in turn, each row and each column is rotated by a random
 * amount. A cell beyond the count goes through it again (Black and Rogaway, 2002, Ciphers with arbitrary
 * finite domains). */
PORTABLE uint32_t place_after_rotations(uint64_t key, uint32_t item, uint32_t count, uint32_t side) {
    uint32_t row = item / side, column = item % side;
    do {
        for (uint64_t round = 0; round < FEISTEL_ROUNDS; round++) {
            const uint32_t moved = row + random_below(key, round << 32 | column, side);
            row = column;
            column = moved < side ? moved : moved - side;
        }
    } while (row * side + column >= count);
    return row * side + column;
}

/* The unit of its stratum whose value a unit gets in the assignment with this key. */
PORTABLE int32_t donor_of(uint64_t key, int32_t unit, int32_t first, int32_t end) {
    const uint32_t item = (uint32_t)(unit - first), count = (uint32_t)(end - first);
    key = random_bits(key, (uint64_t)first);
    return first +
           (int32_t)(count <= MOST_SHUFFLED_IN_TURN
                         ? place_after_exchanges(key, item, count)
                         : place_after_rotations(key, item, count, (uint32_t)sqrt((double)count - 1) + 1));
}

/* The units' values in a random assignment. */
typedef struct {
    ints value, stratum, stratum_start;
    uint64_t key;
    ints dealt;
} deal_values_step;

STEP(deal_values) {
    const int32_t *start = s->stratum_start.at + s->stratum.at[i];
    s->dealt.at[i] = s->value.at[donor_of(s->key, (int32_t)i, start[0], start[1])];
}

/* A regressor under the units' values, from its value_table, which is in the problem's order of rows. */
typedef struct {
    ints order, unit, value;
    doubles of_value, of_row;
    int64_t stride;
    doubles out;
} look_up_dealt_step;

STEP(look_up_dealt) {
    const int32_t value = s->value.at[s->unit.at[i]];
    s->out.at[i] =
        at_or_one(s->of_value, value) * at_or_one(s->of_row, value * s->stride + source_row(s->order, i));
}

#define FOR_EACH_RESAMPLING_STEP(X) X(scale_by_cluster, 1) X(deal_values, 16) X(look_up_dealt, 2)

#endif
