/* What the readers of expressions share. */
#ifndef FEREG_FORMULA_EXPRESSIONS_TREE_H
#define FEREG_FORMULA_EXPRESSIONS_TREE_H

#include "formula/parser.h"

/* ---- tree.c ---- */

expression *new_leaf(parser *in, operation op, const char *text, int offset);

/* Gives `value`, and fails if it is a text. */
const expression *numeric(parser *in, const expression *value);

/* Either side may be a text, if the other is a column. */
const expression *new_comparison(parser *in, operation op, int offset, const expression *left,
                                 const expression *right);

/* ---- functions.c ---- */

typedef struct {
    const token *keyword; /* NULL if it has none */
    const expression *value;
} argument;

const expression *call_function(parser *in, const token *name, const argument *arguments, int count);

#endif
