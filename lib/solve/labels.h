/* Codes per row on a back end: combined, reordered and renumbered. Results belong to `owner`. */
#ifndef FEREG_SOLVE_LABELS_H
#define FEREG_SOLVE_LABELS_H

#include "device/calls.h"

typedef struct {
    ints of_row;
    int32_t range;
} labels;

/* values[order], as the step gather_ints has it. */
ints gathered(scope *owner, ints values, ints order, int64_t count);

/* The rows whose flag is 1. `flags` has an entry to spare, and is overwritten. */
ints flagged_rows(scope *owner, ints flags, int64_t rows, int32_t *count);

/* The rows by rising `first`, and then `second`, which may be absent. */
ints order_by_pair(scope *owner, labels first, labels second, int64_t rows);

/* A label for each pair, rising with it. Some may be unused. */
labels pair_labels(scope *owner, labels first, labels second, int64_t rows);

/* Some labels may be unused, but their range is in proportion to the rows. */
labels upload_factor(scope *owner, const factor_source *factor, int64_t rows);

/* These two replace an array of `owner`. drop_unused keeps the labels' order. */
void reorder_labels(scope *owner, labels *changed, ints order, int64_t rows);
void drop_unused(scope *owner, labels *changed, int64_t rows);

/* For each level of `of`, the value of one of its rows. */
ints value_by_label(scope *owner, labels of, ints values, int64_t rows);

/* Whether each level of `inner` lies within one of `outer`. Neither may have unused labels. */
bool is_nested(engine *on, labels inner, labels outer, int64_t rows);

/* The connected component of each level of `first`, and then of `second`, in the graph that rows make. */
labels connect_levels(scope *owner, labels first, labels second, int64_t rows);

#endif
