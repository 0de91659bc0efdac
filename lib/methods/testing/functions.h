/* Names, patterns and expressions that stand for a model's coefficients. */
#ifndef FEREG_METHODS_TESTING_FUNCTIONS_H
#define FEREG_METHODS_TESTING_FUNCTIONS_H

#include "formula/hypothesis.h"
#include "methods/linear/inference.h"

typedef struct {
    const fitted_model *fit;
    const fereg_result *result; /* with its coefficients and omitted terms */
    const char *option;         /* that gave the name, for messages */
} coefficient_names;

/* The places of the coefficients that a shell pattern matches, or of the one that has it for its name. The
 * parts of a product may stand in any order. It is FEREG_BAD_DATA if there is none. */
fereg_status match_coefficients(const coefficient_names *names, const char *pattern, column_list *matches);

/* The same where there need be none. A lack of memory shows at the next check_memory. */
column_list find_matches(const coefficient_names *names, const char *pattern);

/* Gives the value of an expression at the estimates, and adds the exact derivatives to `gradient`, a row. */
fereg_status evaluate_function(const coefficient_names *names, const char *text, double *value,
                               matrix gradient);

#endif
