/* Two identifiers as one, for a panel of pairs. A pair's key is left * (the range of right) + right. Where
 * there are no more keys than rows they serve as the codes, and otherwise those that occur are numbered. */
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "frame/kinds/kinds.h"

#include <stdio.h>
#include <string.h>

/* -1 if a side is missing. */
static int64_t key_of(const node *pairs, int64_t row) {
    const int64_t left = pairs->left->codes[row], right = pairs->right->codes[row];
    return left < 0 || right < 0 ? -1 : left * pairs->right->range + right;
}

static void take_keys_as_codes(void *state, int64_t begin, int64_t end, int thread) {
    const node *pairs = state;
    (void)thread;
    for (int64_t row = begin; row < end; row++)
        ((int32_t *)pairs->codes)[row] = (int32_t)key_of(pairs, row);
}

/* Numbers the pairs as they first occur. A slot holds the first row of a pair, or -1. */
static bool number_keys(node *pairs, int64_t rows, int32_t *codes) {
    const size_t slot_count = (size_t)(rows + rows / 2 + 1);
    int32_t *slots = rows_alloc(slot_count * sizeof *slots);
    if (!slots)
        return false;
    memset(slots, -1, slot_count * sizeof *slots);
    for (int64_t row = 0; row < rows; row++) {
        const int64_t key = key_of(pairs, row);
        size_t slot = mix_bits((uint64_t)key) % slot_count;
        while (slots[slot] >= 0 && key_of(pairs, slots[slot]) != key)
            slot = (slot + 1) % slot_count;
        codes[row] = key < 0 ? -1 : slots[slot] < 0 ? pairs->range++ : codes[slots[slot]];
        slots[slot] = slots[slot] < 0 ? (int32_t)row : slots[slot];
    }
    rows_free(slots, slot_count * sizeof *slots);
    return true;
}

static fereg_status code_pairs(frame *data, node *pairs, fereg_error *error) {
    const int64_t rows = data->rows->rows, keys = (int64_t)pairs->left->range * pairs->right->range;
    int32_t *codes = allocate_codes(data, pairs);
    if (!codes)
        return FAIL_NO_MEMORY(error);
    if (keys > rows)
        return number_keys(pairs, rows, codes) ? FEREG_OK : FAIL_NO_MEMORY(error);
    pairs->range = (int32_t)keys;
    parallel_for(data->context->pool, rows, ROW_GRAIN, take_keys_as_codes, pairs);
    return FEREG_OK;
}

static const node_kind PAIRS = {sizeof(node), .resolve = code_pairs};

node *paired_levels(frame *data, node *left, node *right, const char *name) {
    return intern_node(data, &(node){&PAIRS, left, right, .name = name});
}

short_label row_label(const node *levels, int64_t row) {
    short_label label;
    label_buffer room;
    if (levels->kind == &PAIRS)
        snprintf(label.text, sizeof label.text, "%.90s^%.60s", row_label(levels->left, row).text,
                 row_label(levels->right, row).text);
    else
        snprintf(label.text, sizeof label.text, "%.60s", code_label(levels, levels->codes[row], &room));
    return label;
}
