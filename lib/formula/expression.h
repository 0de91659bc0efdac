/* Arithmetic and logic on columns, as a tree. */
#ifndef FEREG_FORMULA_EXPRESSION_H
#define FEREG_FORMULA_EXPRESSION_H

#include "fereg.h"

/* A spot in a formula or in an option's value. */
typedef struct {
    const char *text;
    int offset;
} text_spot;

/* Gives an error its excerpt and caret. */
void point_at(fereg_error *error, text_spot spot);

typedef enum {
    OP_NUMBER,
    OP_TEXT,
    OP_COLUMN,
    OP_LAG, /* of `left`, by `number` periods */
    OP_MISSING,

    OP_NEGATE,
    OP_NOT,
    OP_LOG,
    OP_LOG1P,
    OP_LOG2,
    OP_LOG10,
    OP_EXP,
    OP_SQRT,
    OP_ABS,
    OP_ASINH,

    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_POWER,
    OP_AND,
    OP_OR,

    OP_EQUAL,
    OP_UNEQUAL,
    OP_LESS,
    OP_AT_MOST,
    OP_GREATER,
    OP_AT_LEAST,
    OP_COUNT
} operation;

static inline bool is_comparison(operation op) {
    return op >= OP_EQUAL && op <= OP_AT_LEAST;
}

/* Text occurs only as the right side of a comparison whose left side is a column. */
typedef struct expression {
    operation op;
    double number;
    const char *text; /* a column's name, a text, or a number as it was typed */
    const struct expression *left, *right;
    text_spot spot;
    int depth, size;
} expression;

#endif
