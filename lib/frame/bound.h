/* A model's terms as nodes. */
#ifndef FEREG_FRAME_BOUND_H
#define FEREG_FRAME_BOUND_H

#include "frame/nodes.h"

/* A bare column has both nodes, as only its rows can tell whether it is numbers or text. */
typedef struct bound_part {
    node *numbers, *levels;
    const struct bound_part *second; /* as in term_part */
} bound_part;

typedef struct {
    const term *written;
    bound_part *parts;
} bound_term;

typedef struct {
    int count;
    bound_term *terms;
} bound_terms;

typedef struct {
    bound_term factor;
    node **slopes;
} bound_effect;

enum { EXOGENOUS, ENDOGENOUS, INSTRUMENTS, REGRESSOR_ROLES };

struct bound_model {
    const model *parsed;
    node *outcome;
    bound_terms regressors[REGRESSOR_ROLES], clusters;
    bound_effect *effects;
    node **method_columns;
    node *offset, *weights, *filter, *by; /* NULL if absent */
    node *panel, *lag_panel;              /* of errors over time, and of lags; NULL if unused */
    size_t column_count;
    const fereg_column *columns; /* of the file, that it reads */
};

/* Once the rows are read: the node that a part stands for, and whether it makes dummies. */
static inline bool makes_dummies(const frame *data, bound_part part) {
    return !part.numbers || (part.levels && data->rows->columns[part.levels->column].is_text);
}

static inline node *part_node(const frame *data, bound_part part) {
    return makes_dummies(data, part) ? part.levels : part.numbers;
}

#endif
