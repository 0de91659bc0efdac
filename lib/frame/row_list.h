/* Some of a table's rows, in the order of the file, and the sources through which the solver reads a node in
 * them. */
#ifndef FEREG_FRAME_ROW_LIST_H
#define FEREG_FRAME_ROW_LIST_H

#include "frame/node.h"
#include "frame/problem.h"

/* Selections that come out alike share one, so its address tells whether two samples have the same rows.
 *
 * Where it has most of the table, it is kept as a *mask*, with a bit for each row of the table. A node is
 * then read in whole batches, from which the other rows are removed. That is much faster than picking rows by
 * their numbers, and those need not even be written down. */
typedef struct row_list {
    int holders;
    int64_t count, table_rows;
    uint64_t *mask;  /* NULL if there is none */
    int32_t *before; /* with a mask: how many rows come before each batch of the table, and then all */
    int32_t *rows;   /* NULL if it has all; with a mask, they are written by all_of */
    bool is_written;
    thread_pool *pool;
    struct row_view *views;
} row_list;

/* These two give NULL when memory runs out, and otherwise one hold on the list. The second has the candidates
 * whose bit is set, and takes over both arrays, even if it fails: `bits` is from rows_alloc, of
 * bytes_for_bits, and `counts` from malloc. That has the count of each batch, and one entry to spare. */
row_list *list_of_all_rows(const frame *data);
row_list *list_of_candidates(const frame *data, row_range candidates, uint64_t *bits, int32_t *counts);
void row_list_release(row_list *list);

/* It may miss that a mask and a list without one are the same. */
bool same_rows(const row_list *a, const row_list *b);

/* The first call may use the frame's threads, and so belongs to the frame's own. */
row_range all_of(row_list *list);

/* Some of them, on any thread. With a mask they are written to `room`. NULL stands for all of the table. */
row_range batch_of(const row_list *list, int64_t first, int64_t count, int32_t *room);

/* A node's values in a list's rows: the state of a source. */
typedef struct row_view {
    const node *value;
    const row_list *list; /* NULL for all of the table */
    struct row_view *next;
} row_view;

/* For a node that has a value in each of the rows. It is the same for the same node, as long as the list
 * lasts. NULL when memory runs out. */
const row_view *view_of(row_list *list, const node *value);

number_source numbers_of_view(const row_view *view);
code_source codes_of_view(const row_view *view);

/* The state of a source that one of those two made; NULL for any other. */
const row_view *view_behind_numbers(const number_source *source);
const row_view *view_behind_codes(const code_source *source);

/* The node that has each of the view's values `rows_back` rows earlier in the table, as a lag's input does in
 * a sorted panel without holes; NULL if none is known. */
const node *find_shift(const row_view *view, int32_t *rows_back);

/* How many of the list's views are such shifts of this view's node. */
int count_shifts(const row_view *view);

/* The array whose first rows a source gives unchanged, or NULL. */
const double *array_behind_numbers(const number_source *source);

#endif
