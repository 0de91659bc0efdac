/* The levels of an estimated effect, sorted by their labels on all cores. */
#ifndef FEREG_REPORT_ROWS_LEVEL_ORDER_H
#define FEREG_REPORT_ROWS_LEVEL_ORDER_H

#include "report/rows/save.h"

/* An array of fit->effects[effect].levels levels, which the caller frees. NULL when memory runs out. */
int32_t *sorted_levels(const struct fereg_fit *fit, int effect);

#endif
