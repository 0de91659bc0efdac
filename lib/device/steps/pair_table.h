/* What a symmetric matrix holds off its diagonal, as a hash table that many threads add to at once. A step
 * may add pairs or remove them, but not both. */
#ifndef FEREG_DEVICE_STEPS_PAIR_TABLE_H
#define FEREG_DEVICE_STEPS_PAIR_TABLE_H

#include "device/steps/step.h"

/* A key is the higher unknown above the lower, so none is either of these. */
enum { NO_PAIR = 0, REMOVED_PAIR = 1 };

enum { MAX_PROBES = 1024 };

typedef struct {
    uint64_t key;
    double value;
} pair_slot;

typedef struct {
    records slots;
    int64_t capacity; /* below 2^32 */
    records degrees;  /* a word for each unknown: its pairs */
    ints is_full;     /* set once a pair has found no slot */
} pair_table;

STEP_FUNCTION pair_slot *slot_at(const pair_table *pairs, int64_t index) {
    return (pair_slot *)pairs->slots.at + index;
}

STEP_FUNCTION int32_t higher_of(pair_slot slot) {
    return (int32_t)(slot.key >> 32);
}

STEP_FUNCTION int32_t lower_of(pair_slot slot) {
    return (int32_t)(slot.key & UINT32_MAX);
}

STEP_FUNCTION bool holds_pair(pair_slot slot) {
    return slot.key > REMOVED_PAIR;
}

STEP_FUNCTION int32_t degree_of(const pair_table *pairs, int32_t unknown) {
    return (int32_t)((const uint64_t *)pairs->degrees.at)[unknown];
}

/* Gives the new degree. */
STEP_FUNCTION int32_t lower_degree(const pair_table *pairs, int32_t unknown) {
    return (int32_t)atomic_add_word((uint64_t *)pairs->degrees.at + unknown, UINT64_MAX) - 1;
}

/* Slots rise with the hash in a table of any size, so a copy writes in order. */
STEP_FUNCTION void add_to_pair(const pair_table *pairs, int32_t a, int32_t b, double value) {
    const uint64_t key = (uint64_t)larger(a, b) << 32 | (uint64_t)smaller(a, b);
    int64_t index = (int64_t)((mix_bits(key) >> 32) * (uint64_t)pairs->capacity >> 32);
    for (int probe = 0; probe < MAX_PROBES && !RACY_READ(pairs->is_full.at); probe++) {
        pair_slot *slot = slot_at(pairs, index);
        uint64_t seen = RACY_READ(&slot->key);
        if (seen == NO_PAIR)
            seen = atomic_replace_word(&slot->key, NO_PAIR, key);
        if (seen == NO_PAIR) {
            atomic_add_word((uint64_t *)pairs->degrees.at + a, 1);
            atomic_add_word((uint64_t *)pairs->degrees.at + b, 1);
        }
        if (seen == NO_PAIR || seen == key) {
            atomic_add_double(&slot->value, value);
            return;
        }
        index = index + 1 < pairs->capacity ? index + 1 : 0;
    }
    settle(pairs->is_full.at, 1);
}

typedef struct {
    pair_table from, to;
} copy_pairs_step;

STEP(copy_pairs) {
    const pair_slot slot = *slot_at(&s->from, i);
    if (holds_pair(slot))
        add_to_pair(&s->to, higher_of(slot), lower_of(slot), slot.value);
}

#define FOR_EACH_PAIR_TABLE_STEP(X) X(copy_pairs, 4)

#endif
