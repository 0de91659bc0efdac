/* Stata's strL. A cell names the variable and the row in which its text first stood, and the texts follow
 * the rows under those names. */
#ifndef FEREG_IO_STATA_LONG_STRINGS_H
#define FEREG_IO_STATA_LONG_STRINGS_H

#include "io/stata/stata.h"

/* Start from {0}. */
typedef struct {
    buffer texts, entries;
    int variable_bytes; /* of a cell's eight; the rest are the row */
    bool is_big_endian;
} long_strings;

fereg_status read_long_strings(const stata_file *file, long_strings *strings, fereg_error *error);
void long_strings_free(long_strings *strings);

/* False if the file lacks the text that the cell names. */
bool find_long_string(const long_strings *strings, const char *cell, span *text);

#endif
