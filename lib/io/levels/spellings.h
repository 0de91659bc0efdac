/* Reviews a column's distinct labels for what files do to identifiers.
 *
 * Among numbers, marks such as None are missing values. A whole number as programs write it is one level,
 * whether it is 7, 7.0 or 7e+00. Other spellings of one number, such as 01001 and 1001 or 1.1 and 1.10, may
 * be one level or two, and are a fault of the column. Numbers are compared by their decimal digits and never
 * through a double, so long identifiers stay apart. */
#ifndef FEREG_IO_LEVELS_SPELLINGS_H
#define FEREG_IO_LEVELS_SPELLINGS_H

#include "io/collector.h"

/* For a column whose codes are all entries' or missing. Vacates the entries that are missing values, and then
 * sets *has_missing. In an identifier it also joins spellings, or sets the column's code_fault. False when
 * memory runs out. */
bool review_spellings(const collector *rows, column_builder *column, bool is_identifier, bool *has_missing);

#endif
