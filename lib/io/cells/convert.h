/* Fills a collector's claimed rows. Safe on many threads at once, each with its own number. */
#ifndef FEREG_IO_CELLS_CONVERT_H
#define FEREG_IO_CELLS_CONVERT_H

#include "io/collector.h"

fereg_status collector_fill(collector *rows, int thread, const cell_grid *grid, int32_t first_row,
                            fereg_error *error);

/* For the column's statistics, of numbers that have just been written. */
double sum_of_finite(const double *values, int count);

/* ---- For these, the caller holds `growth` for reading. Those that add labels may let it go in between, so
 * that arrays move, and are false when memory runs out. ---- */

/* The strings of a typed format, whose labels are taken as they are stored. They lie in a padded buffer. */
bool convert_texts(collector *rows, column_builder *column, int thread, int32_t first_row, const span *texts,
                   int count);

/* Sets the rows' codes to their labels' entries. */
bool intern_labels(collector *rows, column_builder *column, int thread, label_query *queries, int count);

/* Enters the plain identifiers among those rows' codes in the column's statistics. */
void note_ids(column_builder *column, int thread, int32_t first_row, int count);

#endif
