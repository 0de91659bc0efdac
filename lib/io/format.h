/* What a file format provides: its columns, and then its rows, as cells of text or typed values.
 *
 * A new format is one file_format, and its place in the list in table.c. A typed one describes its columns
 * through typed/catalog.h, and hands its values over through typed/values.h. */
#ifndef FEREG_IO_FORMAT_H
#define FEREG_IO_FORMAT_H

#include "io/bytes/source.h"
#include "io/cells/cells.h"
#include "io/column.h"
#include "io/levels/order.h"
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
typedef enum { LIKELY_EMPTY, LIKELY_NUMERIC, LIKELY_TEXT } likely_type;

typedef struct column_schema {
    char *name; /* from malloc; the reader frees it */
    char decimal_mark;
    likely_type likely;
    bool is_verbatim; /* text whatever it looks like: --as-text names it, or it is a factor */
    /* Of typed formats, which own the texts. */
    const char *type, *label;
    const char *base; /* that Stata's fvset has given it, or NULL */
    value_labels labels;
    time_scale time;
    const char *encoding;  /* as the file's schema has it */
    bool assumes_encoding; /* its name or a value label is not UTF-8, and no encoding is known */
    bool is_float;
    bool is_factor, is_ordered; /* as R's factor() and ordered() */
    level_order *order;         /* of a factor's levels, or NULL if they are sorted; the reader frees it */
} column_schema;

typedef struct {
    int column_count;
    column_schema *columns; /* from malloc; the reader frees them */
    int64_t expected_rows;  /* -1 if unknown */
    const char *encoding;   /* of text that is not UTF-8: --encoding, or else the file's own, or NULL */
    panel_setting xtset;
} file_schema;

typedef struct collector collector;

typedef struct {
    const char *place_word; /* "line" */
    bool needs_seeking;     /* so a pipe or an archive is held in memory */
    bool (*recognises)(span head);
    /* `close` follows even if this fails, with whatever it left in *state. */
    fereg_status (*open)(source *input, const run_context *context, file_schema *schema, void **state,
                         fereg_error *error);
    /* May be called again, with another collector, once the source is rewound. */
    fereg_status (*read)(void *state, collector *rows, fereg_error *error);
    void (*close)(void *state);
} file_format;

extern const file_format STATA_FORMAT, READSTAT_FORMAT, PARQUET_FORMAT, ARROW_FORMAT, CSV_FORMAT;

#endif
