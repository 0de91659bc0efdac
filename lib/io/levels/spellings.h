/* Looks over a column's distinct labels for what files do to identifiers: one number in several spellings,
 * and marks of a missing value. */
#ifndef FEREG_IO_LEVELS_SPELLINGS_H
#define FEREG_IO_LEVELS_SPELLINGS_H

#include "io/collector.h"

/* For a column whose codes are all entries' or missing. Vacates the entries that are missing values, and then
 * sets *has_missing. In an identifier it also joins spellings, and reports. False when memory runs out. */
bool review_spellings(const collector *rows, column_builder *column, bool is_identifier, bool *has_missing);

#endif
