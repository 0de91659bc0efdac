/* The index of a panel, through which lags find the row of a unit in another period. A row's key is
 * its unit times the number of periods, plus its period.
 *
 * Most files are sorted by key. A lag of k periods then lies at most k rows back, and exactly so far where
 * the unit has no hole. Other files need a table. Where the panel is nearly balanced, every key has a slot of
 * its own there, and otherwise it is a hash table with open addressing. */
#include "base/error.h"
#include "base/memory.h"
#include "frame/kinds/kinds.h"
#include "frame/row_bits.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    node base; /* its inputs are the units and the periods */
    const int32_t *units, *times;
    period_numbers periods;
    int64_t rows;
    /* If the file is sorted, a bit for each row that has the unit of the row before it: in the first if it
     * has the next period, and otherwise in the second. */
    uint64_t *follows, *follows_hole;
    atomic_bool has_holes;
    bool is_direct;
    _Atomic int32_t *slots; /* a row plus one, or 0 */
    uint64_t slot_count;
    _Atomic int64_t repeated_row; /* -1 if none has been seen */
    const char *loss;             /* why the units' rows are no neighbours, or NULL */
} panel_index;

/* ---- Rows by unit and period ---- */

/* -1 if the unit or the time is missing. */
static int64_t period_of(const panel_index *index, int64_t row) {
    return index->units[row] < 0 || index->times[row] < 0 ? -1 : index->periods.of_code[index->times[row]];
}

/* Of the row's unit in that period; -1 if the period is outside the panel. */
static int64_t key_at(const panel_index *index, int64_t row, int64_t period) {
    const int64_t count = index->periods.count;
    return period < 0 || period >= count ? -1 : index->units[row] * count + period;
}

static int64_t key_of(const panel_index *index, int64_t row) {
    return key_at(index, row, period_of(index, row));
}

static uint64_t home_slot(const panel_index *index, int64_t key) {
    return index->is_direct ? (uint64_t)key : (mix_bits((uint64_t)key) >> 32) * index->slot_count >> 32;
}

static uint64_t next_slot(const panel_index *index, uint64_t slot) {
    return slot + 1 < index->slot_count ? slot + 1 : 0;
}

static inline int32_t look_up_row(const panel_index *index, int64_t key) {
    for (uint64_t slot = home_slot(index, key);; slot = next_slot(index, slot)) {
        const int32_t found = index->slots[slot] - 1;
        if (found < 0 || index->is_direct || key_of(index, found) == key)
            return found;
    }
}

/* A binary search, which begins where the row would be if there were no holes. */
static int32_t search_near_row(const panel_index *index, int64_t row, int64_t key) {
    int64_t middle = smaller(larger(row + key - key_of(index, row), 0), index->rows - 1);
    for (int64_t low = smaller(row, middle), high = larger(row, middle); low <= high;
         middle = (low + high) / 2) {
        const int64_t found = key_of(index, middle);
        if (found == key)
            return (int32_t)middle;
        if (found < key)
            low = middle + 1;
        else
            high = middle - 1;
    }
    return -1;
}

/* The row that has a key of the same unit as `row`, or -1. */
static inline int32_t find_row(const panel_index *index, int64_t row, int64_t key) {
    return key < 0 ? -1 : index->follows ? search_near_row(index, row, key) : look_up_row(index, key);
}

static int32_t breaks_before(const period_numbers *periods, int64_t period) {
    int32_t low = 0, high = periods->break_count;
    while (low < high) {
        const int32_t middle = low + (high - low) / 2;
        if (periods->breaks[middle] < 2 * period)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Where a lag of daily dates ends. It passes over the strays that its unit lacks, and gives -1 at a gap. */
static int64_t cross_breaks(const panel_index *index, int64_t row, int64_t from, int64_t to) {
    const period_numbers *periods = &index->periods;
    const int direction = to < from ? -1 : 1;
    for (int32_t i = breaks_before(periods, from) - (direction < 0);
         i >= 0 && i < periods->break_count && (2 * to - periods->breaks[i]) * direction >= 0;
         i += direction) {
        if (periods->breaks[i] % 2 != 0)
            return -1;
        if (find_row(index, row, key_at(index, row, periods->breaks[i] / 2)) < 0)
            to += direction;
    }
    return to;
}

static inline int64_t earlier_key(const panel_index *index, int64_t row, int32_t periods) {
    const int64_t from = row < 0 ? -1 : period_of(index, row);
    if (from < 0)
        return -1;
    const int64_t to =
        index->periods.break_count > 0 ? cross_breaks(index, row, from, from - periods) : from - periods;
    return key_at(index, row, to);
}

static bool has_row_before(const panel_index *index, int64_t row) {
    return find_row(index, row, earlier_key(index, row, 1)) >= 0;
}

/* ---- Making the index ---- */

typedef struct {
    panel_index *index;
    atomic_bool is_unsorted;
    _Atomic int64_t unplaced; /* the rows that have a key, less the slots that hold one */
} indexing;

/* How many periods each row lies after the one before it: 0 if its unit is a later one, and under 0 if it is
 * out of order. No code is missing, and `first` is not 0. */
static inline void find_steps(const panel_index *index, int64_t first, int64_t count,
                              int32_t *restrict steps) {
    const int32_t *units = index->units + first - 1, *times = index->times + first - 1;
    int32_t periods[BATCH_ROWS + 1];
    for (int64_t i = 0; i <= count; i++)
        periods[i] = index->periods.of_code[times[i]];
    for (int64_t i = 0; i < count; i++) {
        const int32_t step = periods[i + 1] - periods[i];
        steps[i] = units[i + 1] > units[i] ? 0 : ((units[i + 1] == units[i]) & (step > 0)) ? step : -1;
    }
}

CLONED_FOR("avx2") static void mark_steps(void *state, int64_t begin, int64_t end, int thread) {
    indexing *work = state;
    panel_index *index = work->index;
    int32_t all_steps = 0;
    (void)thread;
    for (int64_t first = begin; first < end && !work->is_unsorted; first += BATCH_ROWS) {
        const int64_t skipped = first == 0;
        int32_t steps[BATCH_ROWS] = {0}, signs = 0;
        find_steps(index, first + skipped, smaller(BATCH_ROWS, end - first) - skipped, steps + skipped);
        for (int i = 0; i < BATCH_ROWS; i++)
            signs |= steps[i];
        if (signs < 0)
            work->is_unsorted = true;
        MARK_ROWS(index->follows + first / WORD_ROWS, steps, value == 1);
        if (signs > 1)
            MARK_ROWS(index->follows_hole + first / WORD_ROWS, steps, value > 1);
        all_steps |= signs;
    }
    if (all_steps > 1)
        index->has_holes = true;
}

/* Plain stores are several times faster than those of insert_rows, but one may overwrite another. */
static void place_rows(void *state, int64_t begin, int64_t end, int thread) {
    indexing *work = state;
    const panel_index index = *work->index;
    int64_t placed = 0;
    (void)thread;
    for (int64_t row = begin; row < end; row++) {
        const int64_t key = key_of(&index, row);
        if (key >= 0)
            atomic_store_explicit(&index.slots[key], (int32_t)(row + 1), memory_order_relaxed);
        placed += key >= 0;
    }
    work->unplaced += placed;
}

static void count_held(void *state, int64_t begin, int64_t end, int thread) {
    indexing *work = state;
    const int32_t *slots = (const int32_t *)work->index->slots;
    int32_t held = 0;
    (void)thread;
    for (int64_t slot = begin; slot < end; slot++)
        held += slots[slot] > 0;
    work->unplaced -= held;
}

static void insert_rows(void *state, int64_t begin, int64_t end, int thread) {
    panel_index *index = state;
    (void)thread;
    for (int64_t row = begin; row < end && index->repeated_row < 0; row++) {
        const int64_t key = key_of(index, row);
        for (uint64_t slot = home_slot(index, key); key >= 0; slot = next_slot(index, slot)) {
            int32_t holder = 0;
            if (atomic_compare_exchange_strong(&index->slots[slot], &holder, (int32_t)(row + 1)))
                break;
            if (key_of(index, holder - 1) == key) {
                index->repeated_row = row;
                return;
            }
        }
    }
}

/* False if some key is repeated. */
static bool fill_slots(thread_pool *pool, panel_index *index) {
    if (!index->is_direct) {
        parallel_for(pool, index->rows, ROW_GRAIN, insert_rows, index);
        return index->repeated_row < 0;
    }
    indexing work = {.index = index};
    parallel_for(pool, index->rows, ROW_GRAIN, place_rows, &work);
    parallel_for(pool, (int64_t)index->slot_count, ROW_GRAIN, count_held, &work);
    return work.unplaced == 0;
}

static void free_index(node *panel) {
    panel_index *index = (panel_index *)panel;
    rows_free(index->follows, bytes_for_bits(index->rows));
    rows_free(index->follows_hole, bytes_for_bits(index->rows));
    rows_free((void *)index->slots, index->slot_count * sizeof *index->slots);
    index->follows = index->follows_hole = NULL;
    index->has_holes = false;
    index->slots = NULL;
}

static fereg_status build_table(thread_pool *pool, panel_index *index, fereg_error *error) {
    const int64_t keys = (int64_t)index->base.left->range * index->periods.count;
    index->is_direct = keys <= 3 * index->rows;
    index->slot_count = (uint64_t)(index->is_direct ? keys : 2 * index->rows);
    if (!(index->slots = rows_alloc_zeros(index->slot_count * sizeof *index->slots)))
        return FAIL_NO_MEMORY(error);
    if (fill_slots(pool, index))
        return FEREG_OK;
    index->repeated_row = -1;
    memset((void *)index->slots, 0, index->slot_count * sizeof *index->slots);
    insert_rows(index, 0, index->rows, 0); /* one thread finds the first */
    return FEREG_OK;
}

/* If a unit has two rows in a period, `repeated_row` is the first that repeats one. */
static fereg_status build_index(frame *data, panel_index *index, fereg_error *error) {
    node *panel = &index->base;
    free_index(panel);
    index->repeated_row = -1;
    index->follows = rows_alloc_zeros(bytes_for_bits(index->rows));
    index->follows_hole = rows_alloc_zeros(bytes_for_bits(index->rows));
    if (!index->follows || !index->follows_hole)
        return FAIL_NO_MEMORY(error);
    indexing work = {index, .is_unsorted = has_gaps(data, panel->left) || has_gaps(data, panel->right->left)};
    parallel_for(data->context->pool, index->rows, ROW_GRAIN, mark_steps, &work);
    if (!work.is_unsorted)
        return FEREG_OK;
    free_index(panel);
    return build_table(data->context->pool, index, error);
}

/* Whether the repeated period is made of two different times. */
static bool merges_two_times(const panel_index *index) {
    const int64_t row = index->repeated_row;
    return row >= 0 && index->times[look_up_row(index, key_of(index, row))] != index->times[row];
}

static fereg_status fail_for_repeat(const frame *data, const panel_index *index, fereg_error *error) {
    const node *units = index->base.left, *times = index->base.right->left;
    const int64_t row = index->repeated_row;
    return FAIL(error, FEREG_BAD_DATA,
                "%s: %s %.60s has %s %.60s%s for a second time; --panel needs one row for each pair",
                table_place(data->rows, row).text, units->name, row_label(units, row).text, times->name,
                row_label(times, row).text, merges_two_times(index) ? ", or its period of --time-step," : "");
}

/* ---- A step that most rows skip, as where firms end their years in different months ---- */

typedef struct {
    const panel_index *index;
    _Atomic uint8_t *is_seen; /* by unit */
    _Atomic int64_t rows, adjacent;
} neighbour_count;

static void count_neighbours(void *state, int64_t begin, int64_t end, int thread) {
    neighbour_count *count = state;
    const panel_index *index = count->index;
    int64_t rows = 0, adjacent = 0;
    (void)thread;
    for (int64_t row = begin; row < end; row++) {
        if (period_of(index, row) < 0)
            continue;
        rows++;
        if (has_row_before(index, row))
            adjacent++;
        else
            count->is_seen[index->units[row]] = 1;
    }
    count->rows += rows;
    count->adjacent += adjacent;
}

/* In the usual panel, some rows taken at random leave no doubt, and save a pass. */
static bool clearly_keeps_step(const panel_index *index, int64_t rows) {
    enum { SAMPLED_ROWS = 1024 };
    int adjacent = 0;
    for (uint64_t i = 0; i < SAMPLED_ROWS; i++)
        adjacent += has_row_before(index, (int64_t)(mix_bits(i) % (uint64_t)rows));
    return 5 * adjacent > 3 * SAMPLED_ROWS;
}

/* Sets the index's `loss` if most rows that are not their unit's first have none in the period before. */
static fereg_status describe_skips(frame *data, panel_index *index, fereg_error *error) {
    const node *panel = &index->base;
    if (clearly_keeps_step(index, data->rows->rows))
        return FEREG_OK;
    neighbour_count count = {index, .is_seen = calloc((size_t)larger(panel->left->range, 1), 1)};
    if (!count.is_seen)
        return FAIL_NO_MEMORY(error);
    parallel_for(data->context->pool, data->rows->rows, ROW_GRAIN, count_neighbours, &count);
    int64_t later = count.rows;
    for (int32_t unit = 0; unit < panel->left->range; unit++)
        later -= count.is_seen[unit];
    free((void *)count.is_seen);
    if (2 * count.adjacent >= later)
        return FEREG_OK;
    index->loss = region_printf(
        &data->memory,
        "most rows of one %s are over a period apart, as the step of %s is %s; --time-step sets another",
        panel->left->name, panel->right->left->name, index->periods.length);
    return index->loss ? FEREG_OK : FAIL_NO_MEMORY(error);
}

/* ---- The panel ---- */

/* Only lags leave the step to the times, and it must then be beyond doubt. */
static fereg_status check_found_step(const frame *data, const panel_index *index, fereg_error *error) {
    const node *panel = &index->base;
    const period_numbers *periods = &index->periods;
    const char *name = panel->right->left->name;
    if (periods->unit == UNSETTLED)
        return FAIL(
            error, FEREG_BAD_DATA,
            "%s, column %s: the dates are not monthly, weekly or daily, with one row of each %s in a period, "
            "so they settle no step for lags; give --time-step day, month, quarter, year, a number of days, "
            "or consecutive",
            data->header->file, name, panel->left->name);
    if (index->loss)
        return FAIL(error, FEREG_BAD_DATA, "%s: %s, or confirms this one", data->header->file, index->loss);
    if (periods->unit == BY_NUMBERS && periods->step > 1)
        report_note(data->context, FEREG_NOTE, "%s moves in steps of %s, which is taken as one period", name,
                    periods->length);
    return FEREG_OK;
}

static fereg_status index_panel(frame *data, node *panel, fereg_error *error) {
    const node *units = panel->left, *periods = panel->right;
    panel_index *index = (panel_index *)panel;
    index->units = units->codes;
    index->times = periods->left->codes;
    index->periods = *periods_of(periods);
    index->rows = data->rows->rows;
    TRY(build_index(data, index, error));
    while (merges_two_times(index) && has_shorter_unit(&index->periods)) {
        TRY(count_in_shorter_unit(data, &index->periods, error));
        TRY(build_index(data, index, error));
    }
    if (index->repeated_row >= 0)
        return fail_for_repeat(data, index, error);
    TRY(describe_skips(data, index, error));
    return index->periods.rule.kind == TIME_STEP_AUTO ? check_found_step(data, index, error) : FEREG_OK;
}

node *panel_node(frame *data, node *units, node *periods) {
    static const node_kind KIND = {sizeof(panel_index), FROM_OTHER_ROWS, .resolve = index_panel,
                                   .release = free_index};
    const panel_index wanted = {.base = {&KIND, units, .right = periods}};
    return intern_node(data, &wanted.base);
}

const char *panel_loss(const node *panel, bool within_units) {
    if (!panel || !panel->is_resolved)
        return NULL;
    const panel_index *index = (const panel_index *)panel;
    return *index->periods.loss ? index->periods.loss : within_units ? index->loss : NULL;
}

/* ---- For lags ---- */

/* The slots of a shuffled file lie all over memory, so all are asked for before the first is needed. */
row_range earlier_rows(const node *panel, int32_t periods, row_range rows, int32_t *room) {
    const panel_index index = *(const panel_index *)panel;
    int64_t keys[BATCH_ROWS];
    for (int64_t i = 0; i < rows.count; i++) {
        keys[i] = earlier_key(&index, row_at(rows, i), periods);
        if (index.slots)
            __builtin_prefetch(&index.slots[home_slot(&index, larger(keys[i], 0))]);
    }
    for (int64_t i = 0; i < rows.count; i++)
        room[i] = find_row(&index, row_at(rows, i), keys[i]);
    return (row_range){room, 0, rows.count};
}

bool can_shift(const node *panel, int32_t periods, row_range rows) {
    const panel_index *index = (const panel_index *)panel;
    const int64_t first = rows.first - periods;
    return !rows.list && index->follows && index->periods.break_count == 0 && llabs(periods) <= BATCH_ROWS &&
           first >= 0 && first + rows.count <= index->rows;
}

int clear_broken(const node *panel, int32_t periods, row_range rows, double *shifted, int32_t *doubtful) {
    const panel_index *index = (const panel_index *)panel;
    int count = 0;
    for (int64_t done = 0; done < rows.count; done += WORD_ROWS) {
        const int64_t first = rows.first + done, earliest = smaller(first, first - periods);
        uint64_t broken = 0, has_hole = 0;
        for (int32_t step = 1; step <= abs(periods); step++) {
            broken |= ~bits_from(index->follows, earliest + step);
            has_hole |= bits_from(index->follows_hole, earliest + step);
        }
        for (broken &= first_bits(rows.count - done); broken != 0; broken &= broken - 1) {
            const int place = __builtin_ctzll(broken);
            shifted[done + place] = NAN;
            doubtful[count] = (int32_t)(first + place);
            count += (int)(has_hole >> place & 1);
        }
    }
    return count;
}

bool has_no_holes(const node *panel) {
    const panel_index *index = (const panel_index *)panel;
    return index->follows && !index->has_holes && index->periods.break_count == 0;
}
