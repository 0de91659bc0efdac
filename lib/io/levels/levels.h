/* What comparisons need to know of a column that has been read, beside the labels and numbers of column.h. */
#ifndef FEREG_IO_LEVELS_LEVELS_H
#define FEREG_IO_LEVELS_LEVELS_H

#include "io/table.h"
#include "io/typed/times.h"

/* Its unit is NOT_A_TIME unless a typed file stores dates or times in the column. */
time_scale time_scale_of(const table_column *column);

/* Whether the file says that the column's levels rise, as R's ordered() does. */
bool is_ordered_factor(const table_column *column);

/* For such a column, sets each code's entry in `signs` to -1, 0 or 1, as its level is below, at or above the
 * one called `label`. Fails with FEREG_BAD_DATA if the file lists no such level. */
fereg_status compare_with_level(const table_column *column, const char *label, int32_t *signs,
                                fereg_error *error);

#endif
