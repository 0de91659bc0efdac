/* Cuts a column into bins of equal weight. */
#ifndef FEREG_METHODS_BINSCATTER_QUANTILES_H
#define FEREG_METHODS_BINSCATTER_QUANTILES_H

#include "fereg.h"
#include "frame/problem.h"

typedef struct {
    double above, at_most; /* its values; the first has no bound below */
    double share, mean;    /* weighted */
} quantile_bin;

/* Bin k of n ends at the least value up to which the rows hold k / n of the weight. Bins that ties leave
 * empty go, so `*count` may fall; it becomes 0 if a value is missing or infinite. `kept` says which of the
 * problem's rows count, or is NULL for all. */
fereg_status cut_into_bins(const problem *rows, const number_source *column, const uint8_t *kept,
                           quantile_bin *bins, int *count, fereg_error *error);

/* The weighted mean of `other` in each of the bins that `column` was cut into. */
void average_in_bins(const problem *rows, const number_source *column, const uint8_t *kept,
                     const quantile_bin *bins, int count, const number_source *other, double *means);

#endif
