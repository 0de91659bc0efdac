/* Binding finds the columns that a model names, and gives each of its expressions a node. It needs only the
 * file's header, and notes in the frame's `uses` what must be read. */
#ifndef FEREG_FRAME_BINDING_H
#define FEREG_FRAME_BINDING_H

#include "formula/model.h"
#include "formula/terms.h"
#include "frame/node.h"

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

typedef struct bound_model {
    const model *parsed;
    node *outcome;
    bound_terms regressors[REGRESSOR_ROLES], clusters;
    bound_effect *effects;
    node **method_columns;
    bound_part *varied;                   /* the methods' varied columns */
    node *offset, *weights, *filter, *by; /* NULL if absent */
    node *panel, *lag_panel;              /* of errors over time, and of lags; NULL if unused */
    size_t column_count;
    const fereg_column *columns; /* of the file, that it reads */
} bound_model;

/* A failure may leave more in `uses` than was there. */
fereg_status bind_model(frame *data, const model *parsed, const bound_model **bound, fereg_error *error);

/* Once the rows are read: whether a part makes dummies, and the node that it stands for. */
static inline bool makes_dummies(bound_part part) {
    return !part.numbers || (part.levels && type_of(part.levels).is_text);
}

static inline node *part_node(bound_part part) {
    return makes_dummies(part) ? part.levels : part.numbers;
}

/* Whether the node is the column, or a function of its value in the same row. */
bool reads_column(const node *value, bound_part column);

#endif
