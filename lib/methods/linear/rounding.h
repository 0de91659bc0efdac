/* How much rounding the stored values of a model's columns may hold. It is read from their digits, in passes
 * over the rows, so it is asked only of columns of which little is left. */
#ifndef FEREG_METHODS_LINEAR_ROUNDING_H
#define FEREG_METHODS_LINEAR_ROUNDING_H

#include "methods/linear/estimation.h"

typedef struct {
    bool is_known;
    bool is_exact; /* whole numbers that nothing has rounded */
    bool is_long;  /* with more digits than a float, as the values of most expressions have */
} stored_values;

stored_values inspect_column(const estimation *work, int column);

/* A generous guess, from no pass, of the largest share of its sum of squares about 0 that is rounding. */
double most_rounding(const estimation *work, int column);

typedef struct {
    double squares; /* a bound, under the fit's weights */
    bool is_in_last;
} rounding_bound;

/* Of the sum of weights[j] times the jth of the columns. */
rounding_bound rounding_in_sum(const estimation *work, column_list columns, const double *weights);

#endif
