/* Lists of rows, and the sources that read nodes in them. */
#include "base/memory.h"
#include "frame/selection.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static void fill_numbers(const void *state, int64_t first, int64_t count, double *out) {
    const row_view *view = state;
    evaluate(view->value, (row_range){view->list, first, count}, out);
}

static void fill_codes(const void *state, int64_t first, int64_t count, int32_t *out) {
    const row_view *view = state;
    const int32_t *periods = view->value->kind == NODE_PERIODS ? view->value->by_code : NULL;
    const int32_t *codes = periods ? view->value->left->codes : view->value->codes;
    if (!view->list)
        memcpy(out, codes + first, (size_t)count * sizeof *out);
    for (int64_t i = 0; view->list && i < count; i++)
        out[i] = codes[view->list[first + i]];
    for (int64_t i = 0; periods && i < count; i++)
        out[i] = periods[out[i]];
}

number_source numbers_of_view(const row_view *view) {
    return (number_source){fill_numbers, view};
}

code_source codes_of_view(const row_view *view) {
    return (code_source){fill_codes, view, view->value->range};
}

const double *array_behind_numbers(const number_source *source) {
    const row_view *view = source->fill == fill_numbers ? source->state : NULL;
    const bool is_bare =
        view && !view->list && view->value->kind == NODE_OPERATION && view->value->op == OP_COLUMN;
    return is_bare ? view->value->source->numbers : NULL;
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
