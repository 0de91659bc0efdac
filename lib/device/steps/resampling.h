/* Random draws, and the steps of the jackknife and of randomisation inference. */
#ifndef FEREG_DEVICE_STEPS_RESAMPLING_H
#define FEREG_DEVICE_STEPS_RESAMPLING_H

#include "device/steps/step.h"

/* The nth number of a stream of SplitMix64. */
PORTABLE uint64_t random_bits(uint64_t key, uint64_t n) {
    return mix_bits(key + n * 0x9e3779b97f4a7c15ULL);
}

/* The weights, which are 1 if they are absent, but 0 in one cluster. */
typedef struct {
    doubles weights;
    ints cluster;
    int32_t left_out;
    doubles out;
} leave_out_cluster_step;

STEP(leave_out_cluster) {
    s->out.at[i] = s->cluster.at[i] == s->left_out ? 0 : at_or_one(s->weights, i);
}

/* ---- Random permutations, in which each item's place is found without the others' ---- */

enum { MOST_SHUFFLED_IN_TURN = 64, FEISTEL_ROUNDS = 8 };

/* Each round waits for the one before, so a CPU takes several items through them together. */
enum { ROTATED_TOGETHER = STEP_LANES > 1 ? 1 : 16 };

STEP_FUNCTION uint32_t random_below(uint64_t key, uint64_t n, uint32_t bound) {
    return (uint32_t)((random_bits(key, n) >> 32) * bound >> 32);
}

/* Follows one item through Fisher and Yates's shuffle, which exchanges each place in turn with a random one
 * up to it. All orders are equally likely. */
STEP_FUNCTION uint32_t place_after_exchanges(uint64_t key, uint32_t item, uint32_t count) {
    uint32_t place = random_below(key, item, item + 1);
    for (uint32_t later = item + 1; later < count; later++)
        place = random_below(key, later, later + 1) == place ? later : place;
    return place;
}

/* A Feistel network on the cells of a square. Each round rotates every column by a random amount of its own,
 * and transposes the square. */
STEP_FUNCTION void rotate_cells(uint64_t key, uint32_t side, uint32_t *rows, uint32_t *columns, int count) {
    for (uint64_t round = 0; round < FEISTEL_ROUNDS; round++) {
        for (int i = 0; i < count; i++) {
            const uint32_t moved = rows[i] + random_below(key, round << 32 | columns[i], side);
            rows[i] = columns[i];
            columns[i] = moved < side ? moved : moved - side;
        }
    }
}

/* An item that lands in one of the square's spare cells goes through the network again (Black and Rogaway,
 * 2002, Ciphers with arbitrary finite domains). */
STEP_FUNCTION void deal_by_rotations(uint64_t key, uint32_t begin, uint32_t end, uint32_t count,
                                     const int32_t *values, int32_t *dealt) {
    const uint32_t side = (uint32_t)sqrt((double)count - 1) + 1;
    for (uint32_t first = begin; first < end; first += ROTATED_TOGETHER) {
        uint32_t rows[ROTATED_TOGETHER], columns[ROTATED_TOGETHER];
        for (uint32_t i = 0; i < ROTATED_TOGETHER; i++) {
            rows[i] = (first + i) / side;
            columns[i] = (first + i) % side;
        }
        rotate_cells(key, side, rows, columns, ROTATED_TOGETHER);
        for (uint32_t i = 0; i < ROTATED_TOGETHER && first + i < end; i++) {
            while (rows[i] * side + columns[i] >= count)
                rotate_cells(key, side, rows + i, columns + i, 1);
            dealt[first + i] = values[rows[i] * side + columns[i]];
        }
    }
}

/* Gives the units from `begin` to `end` their values in the assignment with this key. The units are in the
 * order of their strata. */
STEP_FUNCTION void deal_units(uint64_t key, int64_t begin, int64_t end, const int32_t *stratum,
                              const int32_t *stratum_start, const int32_t *values, int32_t *dealt) {
    while (begin < end) {
        const int32_t first = stratum_start[stratum[begin]], next = stratum_start[stratum[begin] + 1];
        const uint32_t count = (uint32_t)(next - first), from = (uint32_t)(begin - first),
                       to = (uint32_t)(smaller(end, next) - first);
        const uint64_t own_key = random_bits(key, (uint64_t)first);
        if (count > MOST_SHUFFLED_IN_TURN)
            deal_by_rotations(own_key, from, to, count, values + first, dealt + first);
        else
            for (uint32_t item = from; item < to; item++)
                dealt[(int64_t)first + item] =
                    values[(int64_t)first + place_after_exchanges(own_key, item, count)];
        begin = next;
    }
}

typedef struct {
    ints value, stratum, stratum_start;
    uint64_t key;
    ints dealt;
} deal_values_step;

STEP_OVER_RANGE(deal_values) {
    deal_units(s->key, begin, end, s->stratum.at, s->stratum_start.at, s->value.at, s->dealt.at);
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

#define FOR_EACH_RESAMPLING_STEP(X) X(leave_out_cluster, 1) X(deal_values, 16) X(look_up_dealt, 2)

#endif
