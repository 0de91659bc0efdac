#include "frame/row_list.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "frame/kinds/kinds.h"
#include "frame/row_bits.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

/* ---- Making and freeing ---- */

typedef struct {
    row_range candidates;
    const uint64_t *bits;
    const int32_t *before;
    int32_t *rows;
} listing;

static void write_rows(void *state, int64_t begin, int64_t end, int thread) {
    const listing work = *(const listing *)state;
    int32_t *out = work.rows + work.before[begin / BATCH_ROWS];
    (void)thread;
    for (int64_t first = begin; first < end; first += WORD_ROWS)
        for (uint64_t bits = work.bits[first / WORD_ROWS]; bits != 0; bits &= bits - 1)
            *out++ = (int32_t)row_at(work.candidates, first + __builtin_ctzll(bits));
}

static void write_list(row_list *list, row_range candidates, const uint64_t *bits, const int32_t *before) {
    parallel_for(list->pool, candidates.count, ROW_GRAIN, write_rows,
                 &(listing){candidates, bits, before, list->rows});
    list->is_written = true;
}

row_list *list_of_all_rows(const frame *data) {
    row_list *list = malloc(sizeof *list);
    if (list)
        *list = (row_list){1, data->rows->rows, data->rows->rows, .pool = data->context->pool};
    return list;
}

/* The room for a mask's rows costs no memory until they are written, and then cannot be lacking. */
row_list *list_of_candidates(const frame *data, row_range candidates, uint64_t *bits, int32_t *counts) {
    const int64_t batches = divide_up(candidates.count, BATCH_ROWS);
    const int64_t count = counts[batches] = counts_to_places(counts, 1, batches);
    row_list *list = list_of_all_rows(data);
    if (list && count < list->table_rows) {
        list->count = count;
        if (!(list->rows = rows_alloc((size_t)count * sizeof *list->rows))) {
            free(list);
            list = NULL;
        } else if (!candidates.list && candidates.count == list->table_rows && 2 * count > list->table_rows) {
            list->mask = bits;
            list->before = counts;
            return list;
        } else {
            write_list(list, candidates, bits, counts);
        }
    }
    rows_free(bits, bytes_for_bits(candidates.count));
    free(counts);
    return list;
}

void row_list_release(row_list *list) {
    assert(!list || list->holders > 0);
    if (!list || --list->holders > 0)
        return;
    for (row_view *view = list->views, *next; view; view = next) {
        next = view->next;
        free(view);
    }
    rows_free(list->mask, bytes_for_bits(list->table_rows));
    free(list->before);
    rows_free(list->rows, (size_t)list->count * sizeof *list->rows);
    free(list);
}

bool same_rows(const row_list *a, const row_list *b) {
    if (a->count != b->count || !a->mask != !b->mask)
        return false;
    return a->mask
               ? memcmp(a->mask, b->mask, (size_t)divide_up(a->table_rows, WORD_ROWS) * sizeof *a->mask) == 0
               : !a->rows || memcmp(a->rows, b->rows, (size_t)a->count * sizeof *a->rows) == 0;
}

row_range all_of(row_list *list) {
    if (list->mask && !list->is_written)
        write_list(list, (row_range){.count = list->table_rows}, list->mask, list->before);
    return (row_range){list->rows, 0, list->count};
}

/* ---- Reading through a mask ---- */

/* Gives a node's cells in a whole batch: where they lie if it has an array of them, or else in `room`. */
typedef const void *(*batch_reader)(const node *value, row_range rows, void *room);

/* The table's batch that holds a row of the list. */
static int64_t find_batch(const row_list *list, int64_t row) {
    int64_t low = row / BATCH_ROWS, high = (row + list->table_rows - list->count) / BATCH_ROWS;
    while (low < high) {
        const int64_t middle = (low + high + 1) / 2;
        if (list->before[middle] <= row)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

/* Copies a batch's cells whose bit is set, and may write as many as it has. Eight rows are mostly all kept,
 * and otherwise take no branch. */
static inline void compact(const uint64_t *mask, const char *cells, size_t size, char *out) {
    enum { AT_ONCE = 8, ALL = 0xff };
    char moved[AT_ONCE * sizeof(double)];
    for (int64_t word = 0; word < BATCH_WORDS; word++) {
        uint64_t bits = mask[word];
        for (int done = 0; done < WORD_ROWS; done += AT_ONCE, bits >>= AT_ONCE, cells += AT_ONCE * size) {
            memcpy(moved, cells, AT_ONCE * size);
            if ((bits & ALL) == ALL) {
                memcpy(out, moved, AT_ONCE * size);
                out += AT_ONCE * size;
                continue;
            }
            for (size_t i = 0; i < AT_ONCE; i++) {
                memcpy(out, moved + i * size, size);
                out += (bits >> i & 1) * size;
            }
        }
    }
}

/* Writes cells of that size, which is at most a double's. It is inlined, so that the size is a constant. */
static inline __attribute__((always_inline)) void
read_masked(const row_view *view, batch_reader read, size_t size, int64_t first, int64_t count, void *out) {
    const row_list *list = view->list;
    union {
        double numbers[BATCH_ROWS];
        int32_t codes[BATCH_ROWS];
    } cells;
    for (int64_t done = 0, batch = find_batch(list, first); done < count; batch++) {
        const int64_t skipped = first + done - list->before[batch],
                      taken = smaller(list->before[batch + 1] - (first + done), count - done);
        if (taken == 0)
            continue;
        const int64_t start = batch * BATCH_ROWS;
        const row_range rows = {NULL, start, smaller(BATCH_ROWS, list->table_rows - start)};
        char *next = (char *)out + (size_t)done * size;
        const bool fits = skipped == 0 && count - done >= BATCH_ROWS;
        compact(list->mask + batch * BATCH_WORDS, read(view->value, rows, &cells), size,
                fits ? next : (char *)&cells);
        if (!fits)
            memcpy(next, (char *)&cells + (size_t)skipped * size, (size_t)taken * size);
        done += taken;
    }
}

row_range batch_of(const row_list *list, int64_t first, int64_t count, int32_t *room) {
    if (!list || !list->mask || count == 0)
        return (row_range){list ? list->rows : NULL, first, count};
    const int64_t batch = find_batch(list, first);
    const uint64_t *word = list->mask + batch * BATCH_WORDS;
    int64_t skipped = first - list->before[batch];
    while (__builtin_popcountll(*word) <= skipped)
        skipped -= __builtin_popcountll(*word++);
    uint64_t bits = *word;
    for (; skipped > 0; skipped--)
        bits &= bits - 1;
    for (int64_t i = 0; i < count; i++, bits &= bits - 1) {
        while (bits == 0)
            bits = *++word;
        room[i] = (int32_t)((word - list->mask) * WORD_ROWS + __builtin_ctzll(bits));
    }
    return (row_range){room, 0, count};
}

/* ---- Sources ---- */

static const void *read_batch_of_numbers(const node *value, row_range rows, void *room) {
    if (rows.count == BATCH_ROWS && is_stored(value) && !is_factor(value))
        return stored_array(value) + rows.first;
    read_numbers(value, rows, room);
    return room;
}

static const void *read_batch_of_codes(const node *value, row_range rows, void *room) {
    if (rows.count == BATCH_ROWS && is_stored(value))
        return value->codes + rows.first;
    read_codes(value, rows, room);
    return room;
}

/* A few rows are not worth a whole batch. */
static bool reads_whole_batches(const row_view *view, int64_t count) {
    return view->list && view->list->mask && count > WORD_ROWS;
}

static void fill_numbers(const void *state, int64_t first, int64_t count, double *out) {
    const row_view *view = state;
    int32_t room[WORD_ROWS];
    if (reads_whole_batches(view, count))
        read_masked(view, read_batch_of_numbers, sizeof *out, first, count, out);
    else
        read_numbers(view->value, batch_of(view->list, first, count, room), out);
}

static void fill_codes(const void *state, int64_t first, int64_t count, int32_t *out) {
    const row_view *view = state;
    int32_t room[WORD_ROWS];
    if (reads_whole_batches(view, count))
        read_masked(view, read_batch_of_codes, sizeof *out, first, count, out);
    else
        read_codes(view->value, batch_of(view->list, first, count, room), out);
}

number_source numbers_of_view(const row_view *view) {
    return (number_source){fill_numbers, view};
}

code_source codes_of_view(const row_view *view) {
    return (code_source){fill_codes, view, view->value->range};
}

const row_view *view_of(row_list *list, const node *value) {
    for (const row_view *view = list->views; view; view = view->next)
        if (view->value == value)
            return view;
    row_view *view = malloc(sizeof *view);
    if (!view)
        return NULL;
    *view = (row_view){value, list, list->views};
    return list->views = view;
}

/* Only the list's own views are sure to have no missing value. */
const node *find_shift(const row_view *view, int32_t *rows_back) {
    for (const row_view *own = view->list ? view->list->views : NULL; own; own = own->next)
        if (own->value == view->value)
            return is_shift(own->value, rows_back) ? own->value->left : NULL;
    return NULL;
}

int count_shifts(const row_view *view) {
    int count = 0;
    int32_t rows_back;
    for (const row_view *own = view->list ? view->list->views : NULL; own; own = own->next)
        count += own->value->left == view->value && is_shift(own->value, &rows_back);
    return count;
}

const row_view *view_behind_numbers(const number_source *source) {
    return source->fill == fill_numbers ? source->state : NULL;
}

const row_view *view_behind_codes(const code_source *source) {
    return source->fill == fill_codes ? source->state : NULL;
}

const double *array_behind_numbers(const number_source *source) {
    const row_view *view = view_behind_numbers(source);
    const bool is_bare =
        view && !(view->list && view->list->rows) && is_stored(view->value) && !is_factor(view->value);
    return is_bare ? stored_array(view->value) : NULL;
}
