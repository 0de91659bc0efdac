#include "frame/selection.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/number_text.h"
#include "base/numbers.h"
#include "frame/kinds/kinds.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* ---- Lists of rows, and the sources that read nodes in them ---- */

static void fill_numbers(const void *state, int64_t first, int64_t count, double *out) {
    const row_view *view = state;
    read_numbers(view->value, (row_range){view->list, first, count}, out);
}

static void fill_codes(const void *state, int64_t first, int64_t count, int32_t *out) {
    const row_view *view = state;
    read_codes(view->value, (row_range){view->list, first, count}, out);
}

number_source numbers_of_view(const row_view *view) {
    return (number_source){fill_numbers, view};
}

code_source codes_of_view(const row_view *view) {
    return (code_source){fill_codes, view, view->value->range};
}

const double *array_behind_numbers(const number_source *source) {
    const row_view *view = source->fill == fill_numbers ? source->state : NULL;
    const bool is_bare = view && !view->list && is_stored(view->value) && !is_factor(view->value);
    return is_bare ? stored_array(view->value) : NULL;
}

const row_view *view_of(row_list *list, const node *value) {
    for (const row_view *view = list->views; view; view = view->next)
        if (view->value == value)
            return view;
    row_view *view = malloc(sizeof *view);
    if (!view)
        return NULL;
    *view = (row_view){value, list->rows, list->views};
    return list->views = view;
}

void row_list_release(row_list *list) {
    assert(!list || list->holders > 0);
    if (!list || --list->holders > 0)
        return;
    for (row_view *view = list->views, *next; view; view = next) {
        next = view->next;
        free(view);
    }
    rows_free(list->rows, (size_t)list->count * sizeof *list->rows);
    free(list);
}

/* ---- Choosing ---- */

typedef struct selection {
    row_criteria criteria;
    selected_rows rows;
    const node *required[];
} selection;

/* A row counts under the first reason that applies. */
typedef enum { KEPT, FILTERED, MISSING, INFINITE, ZERO_WEIGHT, WRONG_WEIGHT, VERDICTS } verdict;

typedef struct {
    int64_t counts[VERDICTS];
    int64_t kept_before;
} block_counts;

typedef struct {
    const row_criteria *criteria;
    uint8_t *verdicts;
    block_counts *blocks; /* of ROW_GRAIN candidates */
    int32_t *kept_rows;
} judging;

static void judge_batch(const row_criteria *criteria, row_range rows, uint8_t *restrict verdicts) {
    double values[BATCH_ROWS];
    memset(verdicts, KEPT, (size_t)rows.count);
    if (criteria->weights) {
        read_numbers(criteria->weights, rows, values);
        for (int64_t i = 0; i < rows.count; i++) {
            const bool is_wrong =
                values[i] < 0 || (criteria->weights_are_counts && values[i] != floor(values[i]));
            verdicts[i] = is_wrong ? WRONG_WEIGHT : values[i] == 0 ? ZERO_WEIGHT : KEPT;
        }
    }
    for (int j = 0; j < criteria->required_count; j++) {
        read_numbers(criteria->required[j], rows, values);
        for (int64_t i = 0; i < rows.count; i++)
            verdicts[i] = isfinite(values[i])                          ? verdicts[i]
                          : isnan(values[i]) || verdicts[i] == MISSING ? MISSING
                                                                       : INFINITE;
    }
    if (criteria->filter) {
        read_numbers(criteria->filter, rows, values);
        for (int64_t i = 0; i < rows.count; i++)
            verdicts[i] = islessgreater(values[i], 0) ? verdicts[i] : FILTERED;
    }
    for (int64_t i = 0; criteria->keeps && i < rows.count; i++)
        verdicts[i] = criteria->keeps(criteria->keeps_state, row_at(rows, i)) ? verdicts[i] : FILTERED;
}

static void judge_block(void *state, int64_t begin, int64_t end, int thread) {
    const judging *work = state;
    const row_range all = work->criteria->candidates;
    (void)thread;
    for (int64_t first = begin; first < end; first += BATCH_ROWS)
        judge_batch(work->criteria,
                    (row_range){all.list, all.first + first, smaller(BATCH_ROWS, end - first)},
                    work->verdicts + first);
    for (int kind = 0; kind < VERDICTS; kind++) {
        int32_t count = 0;
        for (int64_t i = begin; i < end; i++)
            count += work->verdicts[i] == kind;
        work->blocks[begin / ROW_GRAIN].counts[kind] = count;
    }
}

static void list_block(void *state, int64_t begin, int64_t end, int thread) {
    const judging *work = state;
    const block_counts *block = &work->blocks[begin / ROW_GRAIN];
    int32_t *out = work->kept_rows + block->kept_before;
    (void)thread, (void)end;
    for (const int32_t *last = out + block->counts[KEPT]; out < last; begin++) {
        *out = (int32_t)row_at(work->criteria->candidates, begin);
        out += work->verdicts[begin] == KEPT;
    }
}

static fereg_status fail_for_weight(const frame *data, const judging *work, fereg_error *error) {
    const row_criteria *criteria = work->criteria;
    const uint8_t *wrong = memchr(work->verdicts, WRONG_WEIGHT, (size_t)criteria->candidates.count);
    const int64_t row = row_at(criteria->candidates, wrong - work->verdicts);
    double weight = 0;
    read_numbers(criteria->weights, (row_range){NULL, row, 1}, &weight);
    char text[NUMBER_TEXT_SIZE];
    write_double(text, weight);
    return FAIL(error, FEREG_BAD_DATA, "%s, %s %s: the weight %s is %s", table_place(data->rows, row).text,
                is_stored(criteria->weights) ? "column" : "weights", criteria->weights->name, text,
                weight < 0 ? "negative" : "no whole number, as a frequency must be");
}

static fereg_status judge_rows(const frame *data, judging *work, selected_rows *selected,
                               fereg_error *error) {
    const int64_t count = work->criteria->candidates.count;
    parallel_for(data->context->pool, count, ROW_GRAIN, judge_block, work);
    int64_t totals[VERDICTS] = {0};
    for (block_counts *block = work->blocks; block < work->blocks + divide_up(count, ROW_GRAIN); block++) {
        block->kept_before = totals[KEPT];
        for (int kind = 0; kind < VERDICTS; kind++)
            totals[kind] += block->counts[kind];
    }
    if (totals[WRONG_WEIGHT] > 0)
        return fail_for_weight(data, work, error);
    *selected = (selected_rows){selected->list, totals[FILTERED], totals[MISSING] + totals[INFINITE],
                                totals[ZERO_WEIGHT], totals[INFINITE]};
    selected->list->count = totals[KEPT];
    if (totals[KEPT] == data->rows->rows)
        return FEREG_OK;
    work->kept_rows = selected->list->rows = rows_alloc((size_t)totals[KEPT] * sizeof(int32_t));
    if (!work->kept_rows)
        return FAIL_NO_MEMORY(error);
    parallel_for(data->context->pool, count, ROW_GRAIN, list_block, work);
    return FEREG_OK;
}

static fereg_status make_selection(const frame *data, selection *made, fereg_error *error) {
    const row_criteria *criteria = &made->criteria;
    const int64_t count = criteria->candidates.count;
    row_list *list = made->rows.list = malloc(sizeof *list);
    if (!list)
        return FAIL_NO_MEMORY(error);
    *list = (row_list){.holders = 1, .count = count};
    if (!criteria->split && !criteria->filter && !criteria->keeps && !criteria->weights &&
        criteria->required_count == 0)
        return FEREG_OK;
    judging work = {.criteria = criteria,
                    .verdicts = rows_alloc((size_t)count),
                    .blocks = calloc((size_t)divide_up(count, ROW_GRAIN), sizeof(block_counts))};
    const fereg_status status =
        work.verdicts && work.blocks ? judge_rows(data, &work, &made->rows, error) : FAIL_NO_MEMORY(error);
    rows_free(work.verdicts, (size_t)count);
    free(work.blocks);
    return status;
}

/* ---- Remembering ---- */

static bool same_criteria(const row_criteria *a, const row_criteria *b) {
    bool same = !a->keeps && !b->keeps && a->split == b->split &&
                a->candidates.first == b->candidates.first && a->filter == b->filter &&
                a->weights == b->weights && a->weights_are_counts == b->weights_are_counts &&
                a->required_count == b->required_count;
    for (int i = 0; same && i < a->required_count; i++)
        same = a->required[i] == b->required[i];
    return same;
}

static void share_equal_list(const frame *data, row_list **list) {
    for (int i = 0; i < REMEMBERED_SELECTIONS && data->selections[i]; i++) {
        row_list *known = data->selections[i]->rows.list;
        if (known->count == (*list)->count &&
            (!known->rows || !(*list)->rows ||
             memcmp(known->rows, (*list)->rows, (size_t)known->count * sizeof *known->rows) == 0)) {
            row_list_release(*list);
            known->holders++;
            *list = known;
            return;
        }
    }
}

static void selection_free(selection *known) {
    if (known)
        row_list_release(known->rows.list);
    free(known);
}

static fereg_status selection_new(const frame *data, const row_criteria *criteria, selection **found,
                                  fereg_error *error) {
    selection *made = calloc(1, sizeof *made + (size_t)criteria->required_count * sizeof(node *));
    if (!made)
        return FAIL_NO_MEMORY(error);
    made->criteria = *criteria;
    made->criteria.required = made->required;
    for (int i = 0; i < criteria->required_count; i++)
        made->required[i] = criteria->required[i];
    const fereg_status status = make_selection(data, made, error);
    if (status != FEREG_OK) {
        selection_free(made);
        return status;
    }
    share_equal_list(data, &made->rows.list);
    *found = made;
    return FEREG_OK;
}

fereg_status select_rows(frame *data, const row_criteria *criteria, selected_rows *selected,
                         fereg_error *error) {
    selection **known = data->selections;
    int place = 0;
    while (place < REMEMBERED_SELECTIONS - 1 && known[place] &&
           !same_criteria(&known[place]->criteria, criteria))
        place++;
    selection *found = known[place];
    if (!found || !same_criteria(&found->criteria, criteria)) {
        TRY(selection_new(data, criteria, &found, error));
        selection_free(known[place]);
    }
    memmove(known + 1, known, (size_t)place * sizeof(selection *));
    known[0] = found;
    *selected = found->rows;
    selected->list->holders++;
    return FEREG_OK;
}

void forget_selections(frame *data) {
    for (int i = 0; i < REMEMBERED_SELECTIONS; i++)
        selection_free(data->selections[i]);
}
