/* Stata's .dta from format 113 (Stata 8) on. The rows have a fixed width, so any thread can read any of them.
 * From format 117 on, sections stand between tags, and a cell may refer to a long string after the rows. */
#ifndef FEREG_IO_STATA_STATA_H
#define FEREG_IO_STATA_STATA_H

#include "io/stata/cursor.h"
#include "io/typed/catalog.h"

typedef enum {
    STATA_BYTE,
    STATA_INT,
    STATA_LONG,
    STATA_FLOAT,
    STATA_DOUBLE,
    STATA_ALIAS, /* its values are in another file */
    STATA_LONG_STRING,
    STATA_STRING
} stata_type;

typedef struct {
    stata_type type;
    size_t offset, width; /* in a row */
} stata_variable;

typedef struct {
    source *input;
    int version;
    bool is_big_endian;
    catalog columns;
    stata_variable *variables;
    int64_t row_count, rows_start, long_strings_start;
    size_t row_bytes;
} stata_file;

static inline stata_cursor cursor_at(const stata_file *file, int64_t position) {
    return (stata_cursor){.input = file->input, .is_big_endian = file->is_big_endian, .position = position};
}

/* rows.c */
fereg_status read_stata_rows(void *state, collector *rows, fereg_error *error);

#endif
