/* Columns over a sample's rows, written with one line per row of the input. */
#ifndef FEREG_REPORT_ROWS_ROW_TABLE_H
#define FEREG_REPORT_ROWS_ROW_TABLE_H

#include "frame/design.h"
#include "report/rows/lines.h"

typedef struct {
    const char *name;
    number_source values; /* may give NaN, for an empty cell */
} row_column;

/* The header, then each input row's number, from 1, and its cells: empty if the row is not in the sample. */
fereg_status write_row_table(const csv_output *output, const sample *rows, const row_column *columns,
                             int count, fereg_error *error);

#endif
