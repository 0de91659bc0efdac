/* Text as one cell of a comma-separated file. */
#ifndef FEREG_REPORT_CSV_CELL_H
#define FEREG_REPORT_CSV_CELL_H

#include <stddef.h>

/* Room for the cell of a text of `length` bytes, and its terminator. */
static inline size_t csv_cell_size(size_t length) {
    return 2 * length + 4;
}

/* Quotes the text where CSV needs it. Text that a spreadsheet would run as a formula, because it begins with
 * one of = + - @ and is no number, gets an apostrophe in front. Returns the address of the terminator. */
char *write_csv_cell(char *out, const char *text);

#endif
