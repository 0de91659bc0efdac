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

/* ---- statistics.c ---- */

/* A group statistic or cut(); NULL if the name is neither. The breaks and labels of cut() are the `members`
 * of their arguments. */
const expression *call_on_column(parser *in, const token *name, const argument *arguments, int count);

#endif
