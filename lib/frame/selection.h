/* The rows that pass a filter, have every value that is needed, and have a positive weight. A selection takes
 * a pass over the rows, so the frame remembers the latest few. */
#ifndef FEREG_FRAME_SELECTION_H
#define FEREG_FRAME_SELECTION_H

#include "frame/row_list.h"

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
