/* Errors that are correlated over distance. */
#ifndef FEREG_METHODS_LINEAR_CONLEY_H
#define FEREG_METHODS_LINEAR_CONLEY_H

#include "methods/linear/estimation.h"

/* The middle of the sandwich for the prepared problem's kept residual: the products of the scores of every
 * two rows within the cutoff, times the kernel. `meat` has adjacent rows. */
fereg_status sum_over_distance(const estimation *work, within_column *const *columns, matrix meat);

#endif
