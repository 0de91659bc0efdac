/* The rows that pass a filter, have every value that is needed, and have a positive weight; and the
 * sources through which the solver reads a node in those rows. A selection takes a pass over the rows, so the
 * frame remembers the latest few. */
#ifndef FEREG_FRAME_SELECTION_H
#define FEREG_FRAME_SELECTION_H

#include "frame/node.h"
#include "frame/problem.h"

/* A node's values in a list's rows: the state of a source. */
typedef struct row_view {
    const node *value;
    const int32_t *list;
    struct row_view *next;
} row_view;

number_source numbers_of_view(const row_view *view);
code_source codes_of_view(const row_view *view);

/* The array whose first rows a source gives unchanged, or NULL. */
const double *array_behind_numbers(const number_source *source);

/* Selections that come out alike share one, so its address tells whether two samples have the same rows. */
typedef struct {
    int holders;
    int64_t count;
    int32_t *rows; /* NULL if it is all of them */
    row_view *views;
} row_list;

static inline row_range all_of(const row_list *list) {
    return (row_range){list->rows, 0, list->count};
}

/* The same for the same node, as long as the list lasts. NULL when memory runs out. */
const row_view *view_of(row_list *list, const node *value);
void row_list_release(row_list *list);

/* The nodes are resolved. */
typedef struct {
    row_range candidates;
    int64_t split; /* which split the candidates are from, or 0 */
    const node *filter, *weights;
    bool weights_are_counts;
    int required_count;
    const node **required; /* those that have gaps, each once, by rising id */
    /* A further filter, or NULL. Its rows are chosen anew each time, and count as `filtered`. */
    bool (*keeps)(const void *state, int64_t row);
    const void *keeps_state;
} row_criteria;

typedef struct {
    row_list *list;
    int64_t filtered, missing, zero_weight;
    int64_t infinite; /* of `missing`, the rows that have every value, but an infinite one */
} selected_rows;

/* The caller gets a hold on the list, which may be empty. */
fereg_status select_rows(frame *data, const row_criteria *criteria, selected_rows *selected,
                         fereg_error *error);
void forget_selections(frame *data);

#endif
