/* Two identifiers as one, for a panel or the groups of a statistic. A pair's key is left * (the range of
 * right) + right. Where there are no more keys than rows they serve as the codes, and otherwise those that
 * occur are numbered. */
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "frame/kinds/kinds.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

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

/* ---- Numbering the pairs as they first occur, on all threads ---- */

typedef struct {
    const node *pairs;
    int32_t *codes; /* at first each row's slot, then the first row of its pair */
    /* At first a hash table of each pair's first row plus 1, with 0 in an empty slot. Later it has, for each
     * such row, the number of its pair. */
    _Atomic int32_t *slots;
    size_t slot_count;
    int32_t *firsts; /* for each range of rows, the pairs that begin in it, and then those before it */
} numbering;

static size_t take_slot(const numbering *work, int64_t key, int32_t mark) {
    for (size_t slot = mix_bits((uint64_t)key) % work->slot_count;; slot = (slot + 1) % work->slot_count) {
        int32_t held = work->slots[slot];
        while (held == 0 || key_of(work->pairs, held - 1) == key)
            if ((held > 0 && held < mark) || atomic_compare_exchange_strong(&work->slots[slot], &held, mark))
                return slot;
    }
}

static void find_slots(void *state, int64_t begin, int64_t end, int thread) {
    const numbering *work = state;
    (void)thread;
    for (int64_t row = begin; row < end; row++) {
        const int64_t key = key_of(work->pairs, row);
        work->codes[row] = key < 0 ? -1 : (int32_t)take_slot(work, key, (int32_t)row + 1);
    }
}

static void find_first_rows(void *state, int64_t begin, int64_t end, int thread) {
    const numbering *work = state;
    int32_t firsts = 0;
    (void)thread;
    for (int64_t row = begin; row < end; row++) {
        work->codes[row] = work->codes[row] < 0 ? -1 : work->slots[work->codes[row]] - 1;
        firsts += work->codes[row] == row;
    }
    work->firsts[begin / ROW_GRAIN] = firsts;
}

static void number_first_rows(void *state, int64_t begin, int64_t end, int thread) {
    const numbering *work = state;
    int32_t next = work->firsts[begin / ROW_GRAIN];
    (void)thread;
    for (int64_t row = begin; row < end; row++)
        if (work->codes[row] == row)
            atomic_store_explicit(&work->slots[row], next++, memory_order_relaxed);
}

static void copy_numbers(void *state, int64_t begin, int64_t end, int thread) {
    const numbering *work = state;
    (void)thread;
    for (int32_t *code = work->codes + begin; code < work->codes + end; code++)
        *code = *code < 0 ? -1 : work->slots[*code];
}

static void number_pairs(thread_pool *pool, node *pairs, int64_t rows, numbering *work) {
    parallel_for(pool, rows, ROW_GRAIN, find_slots, work);
    parallel_for(pool, rows, ROW_GRAIN, find_first_rows, work);
    pairs->range = counts_to_places(work->firsts, 1, divide_up(rows, ROW_GRAIN));
    parallel_for(pool, rows, ROW_GRAIN, number_first_rows, work);
    parallel_for(pool, rows, ROW_GRAIN, copy_numbers, work);
}

/* False when memory runs out. */
static bool number_keys(const frame *data, node *pairs, int32_t *codes) {
    const int64_t rows = data->rows->rows;
    const size_t slot_count = (size_t)smaller(rows + rows / 2 + 1, INT32_MAX);
    numbering work = {pairs, codes, rows_alloc_zeros(slot_count * sizeof(int32_t)), slot_count,
                      calloc((size_t)divide_up(rows, ROW_GRAIN), sizeof(int32_t))};
    const bool fits = work.slots && work.firsts;
    if (fits)
        number_pairs(data->context->pool, pairs, rows, &work);
    rows_free((void *)work.slots, slot_count * sizeof(int32_t));
    free(work.firsts);
    return fits;
}

/* ---- The factor ---- */

static fereg_status code_pairs(frame *data, node *pairs, fereg_error *error) {
    const int64_t rows = data->rows->rows, keys = (int64_t)pairs->left->range * pairs->right->range;
    int32_t *codes = allocate_codes(data, pairs);
    if (!codes)
        return FAIL_NO_MEMORY(error);
    if (keys > rows)
        return number_keys(data, pairs, codes) ? FEREG_OK : FAIL_NO_MEMORY(error);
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
