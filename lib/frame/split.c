/* Groups the rows by the levels of `by`, with a counting sort in equal shares. */
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "frame/sample.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

struct split {
    int64_t number, input_rows;
    const char *name;
    const node *by;
    int32_t count;
    int32_t *codes; /* of the levels, sorted */
    const char **labels;
    int32_t *rows;      /* grouped by code */
    int32_t *row_start; /* per code, and then the end */
    region *memory;
};

typedef struct {
    const split *levels;
    int64_t share;
    int32_t *places; /* per share and code */
    bool moves;      /* after counting */
} grouping;

static void group_share(void *state, int64_t begin, int64_t end, int thread) {
    const grouping *work = state;
    const int32_t *codes = work->levels->by->codes;
    int32_t *places = work->places + begin / work->share * work->levels->by->range;
    (void)thread;
    for (int64_t row = begin; row < end; row++) {
        if (codes[row] >= 0 && work->moves)
            work->levels->rows[places[codes[row]]] = (int32_t)row;
        if (codes[row] >= 0)
            places[codes[row]]++;
    }
}

/* Each share counts its rows by code; running totals turn the counts into places; then it moves its rows
 * there. So the rows of a level stay in the order of the file. */
static fereg_status group_rows(const frame *data, split *levels, fereg_error *error) {
    const int64_t rows = levels->input_rows, range = levels->by->range;
    const int64_t shares =
        larger(smaller(pool_threads(data->context->pool), rows / larger(range, ROW_GRAIN)), 1);
    grouping work = {levels, divide_up(rows, shares), calloc((size_t)(shares * range), sizeof(int32_t)),
                     false};
    levels->rows = rows_alloc((size_t)rows * sizeof *levels->rows);
    levels->row_start = region_alloc(&levels->memory, (size_t)range + 1, sizeof *levels->row_start);
    if (!work.places || !levels->rows || !levels->row_start) {
        free(work.places);
        return FAIL_NO_MEMORY(error);
    }
    parallel_for(data->context->pool, rows, work.share, group_share, &work);
    levels->row_start[range] = counts_to_places(work.places, shares, range);
    memcpy(levels->row_start, work.places, (size_t)range * sizeof *levels->row_start);
    work.moves = true;
    parallel_for(data->context->pool, rows, work.share, group_share, &work);
    free(work.places);
    return FEREG_OK;
}

static fereg_status find_levels(frame *data, const bound_model *bound, split *levels, fereg_error *error) {
    TRY(resolve_node(data, bound->by, error));
    TRY(resolve_node(data, bound->filter, error));
    selected_rows passing;
    TRY(select_rows(data, &(row_criteria){.candidates.count = levels->input_rows, .filter = bound->filter},
                    &passing, error));
    const fereg_status status =
        sorted_used_codes(data, bound->by, all_of(passing.list), NULL, &levels->codes, &levels->count, error);
    row_list_release(passing.list);
    TRY(status);
    if (levels->count == 0)
        return FAIL(error, FEREG_BAD_DATA, "no rows are left: each is filtered out or has %s missing",
                    levels->name);
    levels->labels = region_alloc(&levels->memory, (size_t)levels->count, sizeof *levels->labels);
    for (int32_t i = 0; i < levels->count; i++) {
        label_buffer room;
        if (!levels->labels || !(levels->labels[i] = region_printf(
                                     &levels->memory, "%s", code_label(bound->by, levels->codes[i], &room))))
            return FAIL_NO_MEMORY(error);
    }
    return group_rows(data, levels, error);
}

fereg_status split_new(frame *data, const bound_model *bound, split **made, fereg_error *error) {
    assert(data->rows && bound->by);
    split *levels = malloc(sizeof *levels);
    if (!levels)
        return FAIL_NO_MEMORY(error);
    *levels = (split){++data->splits_made, data->rows->rows, bound->parsed->terms->by->text, .by = bound->by};
    const fereg_status status = find_levels(data, bound, levels, error);
    if (status == FEREG_OK)
        *made = levels;
    else
        split_free(levels);
    return status;
}

void split_free(split *levels) {
    if (!levels)
        return;
    rows_free(levels->rows, (size_t)levels->input_rows * sizeof *levels->rows);
    region_free(levels->memory);
    free(levels->codes);
    free(levels);
}

int64_t split_count(const split *levels) {
    return levels->count;
}

const char *split_name(const split *levels) {
    return levels->name;
}

const char *split_label(const split *levels, int64_t level) {
    assert(level >= 0 && level < levels->count);
    return levels->labels[level];
}

bool same_split(const bound_model *a, const bound_model *b) {
    return a->by == b->by && a->filter == b->filter;
}

void choose_level(const split *levels, int64_t level, row_criteria *criteria) {
    assert(level >= 0 && level < levels->count);
    const int32_t *start = levels->row_start + levels->codes[level];
    criteria->split = levels->number;
    criteria->candidates = (row_range){levels->rows, start[0], start[1] - start[0]};
}
