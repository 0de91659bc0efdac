#include "frame/selection.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/text/number_text.h"
#include "frame/row_bits.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* ---- Choosing ---- */

typedef struct selection {
    row_criteria criteria;
    selected_rows rows;
    const node *required[];
} selection;

/* A row counts under the first of these that applies. */
typedef enum { FILTERED, MISSING, INFINITE, WRONG_WEIGHT, ZERO_WEIGHT, KEPT, VERDICTS } verdict;

/* For each verdict, the rows of a batch to which it applies. */
typedef struct {
    uint64_t of[VERDICTS][BATCH_WORDS];
} batch_marks;

typedef struct {
    const row_criteria *criteria;
    uint64_t *kept; /* a bit for each candidate */
    int32_t *kept_by_batch;
    _Atomic int64_t totals[VERDICTS];
} judging;

CLONED_FOR("avx2") static void mark_failing(const double *passes, batch_marks *marks) {
    MARK_ROWS(marks->of[FILTERED], passes, !isgreater(fabs(value), 0));
}

CLONED_FOR("avx2") static void mark_gaps(const double *values, batch_marks *marks) {
    MARK_ROWS(marks->of[MISSING], values, isnan(value) != 0);
    MARK_ROWS(marks->of[INFINITE], values, fabs(value) == INFINITY);
}

CLONED_FOR("avx2") static void mark_weights(const double *weights, bool are_counts, batch_marks *marks) {
    MARK_ROWS(marks->of[ZERO_WEIGHT], weights, value == 0);
    MARK_ROWS(marks->of[WRONG_WEIGHT], weights, isless(value, 0));
    if (are_counts)
        MARK_ROWS(marks->of[WRONG_WEIGHT], weights, value != rint(value));
}

/* Leaves each row its first verdict alone, and the places beyond `count` none. */
static void settle_verdicts(int64_t count, batch_marks *marks) {
    for (int64_t word = 0; word < BATCH_WORDS; word++) {
        uint64_t open = first_bits(count - word * WORD_ROWS);
        for (int kind = 0; kind < KEPT; kind++) {
            marks->of[kind][word] &= open;
            open &= ~marks->of[kind][word];
        }
        marks->of[KEPT][word] = open;
    }
}

/* The batch begins at the candidate `first`. `values` is room for a whole one, and initialised. */
static batch_marks judge_batch(const row_criteria *criteria, int64_t first, double *values) {
    const row_range all = criteria->candidates,
                    rows = {all.list, all.first + first, smaller(BATCH_ROWS, all.count - first)};
    batch_marks marks = {0};
    for (int64_t i = 0; criteria->keeps && i < rows.count; i++)
        values[i] = criteria->keeps(criteria->keeps_state, row_at(rows, i));
    if (criteria->keeps)
        mark_failing(values, &marks);
    if (criteria->filter) {
        read_numbers(criteria->filter, rows, values);
        mark_failing(values, &marks);
    }
    for (int j = 0; j < criteria->required_count; j++) {
        read_roughly(criteria->required[j], rows, values);
        mark_gaps(values, &marks);
    }
    if (criteria->weights) {
        read_numbers(criteria->weights, rows, values);
        mark_weights(values, criteria->weights_are_counts, &marks);
    }
    settle_verdicts(rows.count, &marks);
    return marks;
}

CLONED_FOR("popcnt") static void judge_block(void *state, int64_t begin, int64_t end, int thread) {
    judging *work = state;
    double values[BATCH_ROWS] = {0};
    int64_t counts[VERDICTS] = {0};
    (void)thread;
    for (int64_t first = begin; first < end; first += BATCH_ROWS) {
        const batch_marks marks = judge_batch(work->criteria, first, values);
        const int64_t kept_before = counts[KEPT];
        for (int kind = 0; kind < VERDICTS; kind++)
            for (int word = 0; word < BATCH_WORDS; word++)
                counts[kind] += __builtin_popcountll(marks.of[kind][word]);
        memcpy(work->kept + first / WORD_ROWS, marks.of[KEPT], sizeof marks.of[KEPT]);
        work->kept_by_batch[first / BATCH_ROWS] = (int32_t)(counts[KEPT] - kept_before);
    }
    for (int kind = 0; kind < VERDICTS; kind++)
        work->totals[kind] += counts[kind];
}

/* Some candidate must have one. */
static int64_t first_wrong_weight(const row_criteria *criteria) {
    double values[BATCH_ROWS] = {0};
    for (int64_t first = 0;; first += BATCH_ROWS) {
        const batch_marks marks = judge_batch(criteria, first, values);
        for (int64_t word = 0; word < BATCH_WORDS; word++)
            if (marks.of[WRONG_WEIGHT][word] != 0)
                return row_at(criteria->candidates,
                              first + word * WORD_ROWS + __builtin_ctzll(marks.of[WRONG_WEIGHT][word]));
    }
}

static fereg_status fail_for_weight(const frame *data, const row_criteria *criteria, fereg_error *error) {
    const int64_t row = first_wrong_weight(criteria);
    double weight = 0;
    read_numbers(criteria->weights, (row_range){NULL, row, 1}, &weight);
    char text[NUMBER_TEXT_SIZE];
    write_double(text, weight);
    return FAIL(error, FEREG_BAD_DATA, "%s, %s %s: the weight %s is %s", table_place(data->rows, row).text,
                is_stored(criteria->weights) ? "column" : "weights", criteria->weights->name, text,
                weight < 0 ? "negative" : "no whole number, as a frequency must be");
}

static fereg_status judge_rows(const frame *data, const row_criteria *criteria, selected_rows *selected,
                               fereg_error *error) {
    const int64_t count = criteria->candidates.count;
    judging work = {criteria, rows_alloc(bytes_for_bits(count)),
                    .kept_by_batch = malloc((size_t)(divide_up(count, BATCH_ROWS) + 1) * sizeof(int32_t))};
    if (!work.kept || !work.kept_by_batch) {
        rows_free(work.kept, bytes_for_bits(count));
        free(work.kept_by_batch);
        return FAIL_NO_MEMORY(error);
    }
    parallel_for(data->context->pool, count, ROW_GRAIN, judge_block, &work);
    *selected = (selected_rows){list_of_candidates(data, criteria->candidates, work.kept, work.kept_by_batch),
                                work.totals[FILTERED], work.totals[MISSING] + work.totals[INFINITE],
                                work.totals[ZERO_WEIGHT], work.totals[INFINITE]};
    if (work.totals[WRONG_WEIGHT] > 0)
        return fail_for_weight(data, criteria, error);
    return selected->list ? FEREG_OK : FAIL_NO_MEMORY(error);
}

static fereg_status make_selection(const frame *data, selection *made, fereg_error *error) {
    const row_criteria *criteria = &made->criteria;
    if (criteria->split || criteria->filter || criteria->keeps || criteria->weights ||
        criteria->required_count > 0)
        return judge_rows(data, criteria, &made->rows, error);
    made->rows.list = list_of_all_rows(data);
    return made->rows.list ? FEREG_OK : FAIL_NO_MEMORY(error);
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
        if (same_rows(known, *list)) {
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
