/* Numbers as cells. What is undefined is left empty. */
#ifndef FEREG_CMD_FORMATS_NUMBERS_H
#define FEREG_CMD_FORMATS_NUMBERS_H

#include "grid.h"

/* `format` is printf's, for one double. */
grid_cell printed_cell(region **memory, const char *format, double value);

/* That many significant digits, zeros too, and every digit before the point: 0.0120, 1.50, 12,346. */
grid_cell significant_cell(region **memory, double value, int digits);

grid_cell decimal_cell(region **memory, double value, int decimals);
grid_cell p_value_cell(region **memory, double p_value, int decimals);
grid_cell count_cell(region **memory, int64_t count);

/* "[0.12, 1.50]", several joined by "or", or "empty". NULL if they are NULL or undefined. */
const char *intervals_text(region **memory, const fereg_interval *intervals, size_t count, int digits);

#endif
