/* A grid that would run off the page is written as several, each of which repeats its labels and headings. */
#ifndef FEREG_REPORT_TABLES_PARTS_H
#define FEREG_REPORT_TABLES_PARTS_H

#include "report/tables/grid.h"

/* `most_columns` does not count that of the labels, and is at most PAGE_MODELS. The notes follow the last. */
void write_in_parts(FILE *out, const grid *table, const output_style *style, int most_columns);

#endif
