/* The time of a panel: a column's levels as periods, numbered so that neighbours are one apart. */
#ifndef FEREG_IO_LEVELS_PERIODS_H
#define FEREG_IO_LEVELS_PERIODS_H

#include "io/table.h"

typedef struct period_numbers {
    int32_t *of_code;   /* the caller's, with an entry for each code; only those of levels in use are set */
    int32_t count;      /* of periods, from the first to the last */
    int64_t found_step; /* the step that whole numbers were found to share, or else 0 */
    char length[48];    /* of a period, for messages: "5", "3 months" */
    char loss[400];     /* why neighbours are lost, with the cure; empty if no cause is seen */
} period_numbers;

/* `codes` are the levels in use. Without a rule, whole numbers count in their greatest common step; dates
 * that fall monthly do so in months; and other dates are consecutive. Fails with FEREG_BAD_DATA if a level is
 * no time or does not fit the rule, or if the order of day and month cannot be told and matters. */
fereg_status count_periods(const table *data, const table_column *column, const int32_t *codes, int32_t count,
                           period_rule rule, period_numbers *periods, fereg_error *error);

#endif
