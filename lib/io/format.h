/* What a file format provides: its columns, and then its rows, as cells of text or typed values. */
#ifndef FEREG_IO_FORMAT_H
#define FEREG_IO_FORMAT_H

#include "io/bytes/source.h"
#include "io/cells/cells.h"
#include "io/typed/times.h"

/* How much of a file's start `recognises` gets, unless the file is shorter. */
enum { FORMAT_HEAD_BYTES = 128 };

typedef struct {
    double value;
    const char *text;       /* differs from value to value */
    const char *given_text; /* as the file has it */
} value_label;

/* Rising by value. */
typedef struct {
    const value_label *labels;
    size_t count;
} value_labels;

/* What the first rows hold. */
typedef enum { LOOKS_EMPTY, LOOKS_NUMERIC, LOOKS_TEXTUAL } column_look;

typedef struct {
    char *name; /* from malloc; the reader frees it */
    char decimal_mark;
    column_look look;
    bool is_verbatim; /* --as-text names it */
    /* Of typed formats, which own the texts. */
    const char *type, *label;
    value_labels labels;
    time_scale time;
    const char *zone; /* that the file names for times which it stores in UTC */
    bool is_float;
} column_outline;

typedef struct {
    int column_count;
    column_outline *columns; /* from malloc; the reader frees them */
    int64_t expected_rows;   /* -1 if unknown */
} file_outline;

typedef struct collector collector;

typedef struct {
    const char *place_word; /* "line" */
    bool needs_seeking;     /* so a pipe or an archive is held in memory */
    bool (*recognises)(span head);
    /* `close` follows even if this fails, with whatever it left in *state. */
    fereg_status (*open)(source *input, const run_context *context, file_outline *outline, void **state,
                         fereg_error *error);
    /* May be called again, with another collector, once the source is rewound. */
    fereg_status (*read)(void *state, collector *rows, fereg_error *error);
    void (*close)(void *state);
} file_format;

extern const file_format STATA_FORMAT, READSTAT_FORMAT, PARQUET_FORMAT, ARROW_FORMAT, CSV_FORMAT;

#endif
