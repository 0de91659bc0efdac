/* What --test and --combine ask about a model's coefficients. In these expressions a column is the
 * coefficient of that name. */
#ifndef FEREG_FORMULA_HYPOTHESIS_H
#define FEREG_FORMULA_HYPOTHESIS_H

#include "base/settings.h"
#include "formula/expression.h"

/* The `number` of an OP_COLUMN. In the last two, its text is a pattern. */
typedef enum { ONE_COEFFICIENT, SUM_OF_MATCHES, MEAN_OF_MATCHES } coefficient_use;

typedef struct {
    const expression *left, *right;
} equation;

typedef struct {
    const char *text; /* as typed */
    int count;        /* 0 if `text` is a pattern */
    const equation *equations;
} joint_hypothesis;

typedef struct {
    const char *name;
    const expression *value;
} named_expression;

typedef struct {
    int test_count, combination_count;
    const joint_hypothesis *tests;
    const named_expression *combinations;
    text_list bootstrapped; /* patterns */
} hypotheses;

struct parser;
hypotheses parse_hypotheses(struct parser *in, const model_options *options);

#endif
