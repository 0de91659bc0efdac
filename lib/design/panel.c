/* Finds rows by unit and period, through a table with open addressing. Where the panel is nearly balanced,
 * every pair has a slot of its own, in order. */
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "design/nodes.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef struct panel_index {
    const int32_t *units, *times, *period_of_time;
    int64_t periods;
    bool is_direct;
    _Atomic int32_t *slots; /* a row plus one, or 0 */
    uint64_t slot_count;
    _Atomic int64_t repeated_row; /* -1 if none has been seen */
} panel_index;

fereg_status number_periods(design *data, node *periods, fereg_error *error) {
    const node *times = periods->left;
    int32_t *codes = NULL, count = 0;
    int64_t step = 1;
    if (!periods->by_code)
        periods->by_code = calloc((size_t)larger(times->range, 1), sizeof *periods->by_code);
    fereg_status status = periods->by_code
                              ? sorted_used_codes(data, times, (row_range){.count = data->rows->rows}, NULL,
                                                  &codes, &count, error)
                              : FAIL_NO_MEMORY(error);
    if (status == FEREG_OK)
        status = level_periods(data->rows, times->source, codes, count, periods->by_code, &step, error);
    for (int32_t i = 0; status == FEREG_OK && i < count; i++)
        periods->range = (int32_t)larger(periods->range, periods->by_code[codes[i]] + 1);
    free(codes);
    if (status == FEREG_OK && step > 1)
        report_note(data->context, FEREG_NOTE,
                    "%s moves in steps of %" PRId64 ", which is taken as one period", times->name, step);
    return status;
}

/* -1 if the unit or the time is missing, or that period is outside the panel. */
static int64_t key_of(const panel_index *index, int64_t row, int32_t earlier) {
    if (index->units[row] < 0 || index->times[row] < 0)
        return -1;
    const int64_t period = index->period_of_time[index->times[row]] - earlier;
    return period < 0 || period >= index->periods ? -1 : index->units[row] * index->periods + period;
}

static uint64_t home_slot(const panel_index *index, int64_t key) {
    return index->is_direct ? (uint64_t)key : (mix_bits((uint64_t)key) >> 32) * index->slot_count >> 32;
}

static uint64_t next_slot(const panel_index *index, uint64_t slot) {
    return slot + 1 < index->slot_count ? slot + 1 : 0;
}

int32_t lagged_row(const panel_index *index, int64_t row, int32_t periods) {
    const int64_t key = row < 0 ? -1 : key_of(index, row, periods);
    if (key < 0)
        return -1;
    for (uint64_t slot = home_slot(index, key);; slot = next_slot(index, slot)) {
        const int32_t found = index->slots[slot] - 1;
        if (found < 0 || index->is_direct || key_of(index, found, 0) == key)
            return found;
    }
}

static void insert_rows(void *state, int64_t begin, int64_t end, int thread) {
    panel_index *index = state;
    (void)thread;
    for (int64_t row = begin; row < end && index->repeated_row < 0; row++) {
        const int64_t key = key_of(index, row, 0);
        for (uint64_t slot = home_slot(index, key); key >= 0; slot = next_slot(index, slot)) {
            int32_t holder = 0;
            if (atomic_compare_exchange_strong(&index->slots[slot], &holder, (int32_t)(row + 1)))
                break;
            if (key_of(index, holder - 1, 0) == key) {
                index->repeated_row = row;
                return;
            }
        }
    }
}

static void clear_slots(void *state, int64_t begin, int64_t end, int thread) {
    (void)thread;
    memset((int32_t *)((panel_index *)state)->slots + begin, 0, (size_t)(end - begin) * sizeof(int32_t));
}

static void fill_index(const design *data, panel_index *index, int64_t grain) {
    index->repeated_row = -1;
    parallel_for(data->context->pool, (int64_t)index->slot_count, 1 << 19, clear_slots, index);
    parallel_for(data->context->pool, data->rows->rows, grain, insert_rows, index);
}

fereg_status index_panel(design *data, node *panel, fereg_error *error) {
    const node *units = panel->left, *periods = panel->right, *times = periods->left;
    const int64_t rows = data->rows->rows, pairs = (int64_t)units->range * periods->range;
    panel_index_free(panel->index);
    panel_index *index = panel->index = malloc(sizeof *index);
    if (!index)
        return FAIL_NO_MEMORY(error);
    *index = (panel_index){units->codes, times->codes, periods->by_code, periods->range,
                           .is_direct = pairs <= 3 * rows};
    index->slot_count = (uint64_t)(index->is_direct ? pairs : 2 * rows);
    index->slots = rows_alloc(index->slot_count * sizeof *index->slots);
    if (!index->slots)
        return FAIL_NO_MEMORY(error);
    fill_index(data, index, ROW_GRAIN);
    if (index->repeated_row < 0)
        return FEREG_OK;
    fill_index(data, index, rows); /* one thread finds the first */
    const int64_t row = index->repeated_row;
    label_buffer rooms[2];
    return FAIL(error, FEREG_BAD_DATA,
                "%s: %s %.60s has %s %.60s for a second time; --panel needs one row for each pair",
                table_place(data->rows, row).text, units->name,
                code_label(units, units->codes[row], &rooms[0]), times->name,
                code_label(times, times->codes[row], &rooms[1]));
}

void panel_index_free(panel_index *index) {
    if (index)
        rows_free((void *)index->slots, index->slot_count * sizeof *index->slots);
    free(index);
}
