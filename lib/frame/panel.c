/* Finds rows by unit and period, through a table with open addressing. Where the panel is nearly balanced,
 * every pair has a slot of its own, in order. */
#include "frame/panel.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "io/levels/periods.h"

#include <assert.h>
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
    const char *loss;             /* why the units' rows are no neighbours, or NULL */
} panel_index;

/* ---- Periods ---- */

/* The rule is kept in `number`, so that each has a node of its own. */
node periods_node(node *times, period_rule rule) {
    return (node){NODE_PERIODS, .number = rule.kind == TIME_STEP_NUMBER ? rule.number : -(int)rule.kind,
                  .left = times};
}

period_rule rule_of_periods(const node *periods) {
    assert(periods->kind == NODE_PERIODS);
    return periods->number > 0 ? (period_rule){TIME_STEP_NUMBER, (int)periods->number}
                               : (period_rule){.kind = (time_step_kind)-periods->number};
}

fereg_status number_periods(design *data, node *periods, fereg_error *error) {
    const node *times = periods->left;
    if (!periods->by_code)
        periods->by_code = calloc((size_t)larger(times->range, 1), sizeof *periods->by_code);
    period_numbers *found = periods->periods = region_alloc(&data->memory, 1, sizeof *found);
    if (!periods->by_code || !found)
        return FAIL_NO_MEMORY(error);
    found->of_code = periods->by_code;
    int32_t *codes = NULL, count = 0;
    fereg_status status =
        sorted_used_codes(data, times, (row_range){.count = data->rows->rows}, NULL, &codes, &count, error);
    if (status == FEREG_OK)
        status =
            count_periods(data->rows, times->source, codes, count, rule_of_periods(periods), found, error);
    free(codes);
    periods->range = found->count;
    if (status == FEREG_OK && found->found_step > 1)
        report_note(data->context, FEREG_NOTE,
                    "%s moves in steps of %" PRId64 ", which is taken as one period", times->name,
                    found->found_step);
    return status;
}

/* ---- Rows by unit and period ---- */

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

/* Whether most rows that have an earlier one in their unit have none just before, as where firms end their
 * years in different months. Some rows, taken at random, tell. */
static bool mostly_skips_periods(const panel_index *index, int64_t rows) {
    enum { SAMPLED_ROWS = 512, FARTHEST = 512 };
    int adjacent = 0, distant = 0;
    for (int64_t i = 0; i < smaller(rows, SAMPLED_ROWS); i++) {
        const int64_t row = rows <= SAMPLED_ROWS ? i : (int64_t)(mix_bits((uint64_t)i) % (uint64_t)rows);
        for (int32_t back = 1; back <= FARTHEST && key_of(index, row, back) >= 0; back++) {
            if (lagged_row(index, row, back) >= 0) {
                adjacent += back == 1;
                distant += back > 1;
                break;
            }
        }
    }
    return distant > adjacent;
}

/* False when memory runs out. */
static bool describe_loss(design *data, const node *panel) {
    const period_numbers *periods = panel->right->periods;
    if (periods->loss[0] || !mostly_skips_periods(panel->index, data->rows->rows))
        return true;
    panel->index->loss = region_printf(
        &data->memory,
        "most rows of one %s are over a period apart, as the step of %s is %s; --time-step sets another",
        panel->left->name, panel->right->left->name, periods->length);
    return panel->index->loss != NULL;
}

fereg_status index_panel(design *data, node *panel, fereg_error *error) {
    const node *units = panel->left, *periods = panel->right, *times = periods->left;
    assert(units->is_resolved && periods->is_resolved);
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
        return describe_loss(data, panel) ? FEREG_OK : FAIL_NO_MEMORY(error);
    fill_index(data, index, rows); /* one thread finds the first */
    const int64_t row = index->repeated_row;
    const time_step_kind rule = rule_of_periods(periods).kind;
    return FAIL(error, FEREG_BAD_DATA,
                "%s: %s %.60s has %s %.60s%s for a second time; --panel needs one row for each pair",
                table_place(data->rows, row).text, units->name, row_label(units, row).text, times->name,
                row_label(times, row).text,
                rule >= TIME_STEP_DAY && rule <= TIME_STEP_YEAR ? ", or its period of --time-step," : "");
}

void panel_index_free(panel_index *index) {
    if (index)
        rows_free((void *)index->slots, index->slot_count * sizeof *index->slots);
    free(index);
}

static const char *loss_of(const node *panel, bool within_units) {
    if (!panel || !panel->is_resolved)
        return NULL;
    const char *loss = panel->right->periods->loss;
    return *loss ? loss : within_units ? panel->index->loss : NULL;
}

const char *lost_neighbours(const bound_model *bound) {
    const char *loss = loss_of(bound->lag_panel, true);
    return loss ? loss : loss_of(bound->panel, bound->parsed->options.vcov == FEREG_VCOV_NEWEY_WEST);
}
