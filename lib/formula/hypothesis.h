/* What --test and --combine ask about a model's coefficients. Their expressions are checked with the options,
 * but kept as text: what they mean depends on the coefficients' names, which only the fit can tell. */
#ifndef FEREG_FORMULA_HYPOTHESIS_H
#define FEREG_FORMULA_HYPOTHESIS_H

#include "base/option.h"
#include "formula/expression.h"

/* The `number` of an OP_COLUMN. In the last two, its text is a pattern. */
typedef enum { ONE_COEFFICIENT, SUM_OF_MATCHES, MEAN_OF_MATCHES } coefficient_use;

typedef struct {
    const char *left, *right;
} equation;

typedef struct {
    const char *text; /* as typed */
    int count;        /* 0 if `text` is a pattern */
    const equation *equations;
} joint_hypothesis;

typedef struct {
    const char *name, *value;
} named_expression;

typedef struct {
    int test_count, combination_count;
    const joint_hypothesis *tests;
    const named_expression *combinations;
} hypotheses;

struct parser;

/* Gives the parser's text with other spellings of names, from `first` on, replaced by the printed ones; or
 * NULL if it has none. */
typedef struct {
    const char *(*rewrite)(struct parser *in, int first, void *state);
    void *state;
} name_rewriter;

hypotheses parse_hypotheses(struct parser *in, const model_options *options, name_rewriter names);

/* The printed name of the term, estimated or omitted, that `text` names with its parts in any order. NULL if
 * there is none. */
const char *term_called(const fereg_result *fitted, const char *text);

/* Reads one side of an equation, or a combination, given to `option`. In the tree, which lives in `memory`, a
 * column stands for the coefficient of that name. */
fereg_status parse_function_of(const fereg_result *fitted, const char *option, const char *text,
                               region **memory, const expression **function, fereg_error *error);

#endif
