/* A data file as the columns that the models use: doubles, or codes and their labels.
 *
 * table_open reads the header, table_read the rows. What comes back depends on the file's content
 * alone, never on the thread count or on whether it came through a pipe. */
#ifndef FEREG_IO_TABLE_H
#define FEREG_IO_TABLE_H

#include "base/context.h"
#include "fereg.h"

#include <stdbool.h>
#include <stdint.h>

/* ---- The header ---- */

typedef struct table_reader table_reader;

typedef struct {
    const char *file; /* for messages: the path, or "standard input" */
    int column_count;
    const char *const *names;  /* in UTF-8; may be empty or repeated */
    const char *const *types;  /* in the format's own words, such as "float" or "str12" */
    const char *const *labels; /* the file's description of each column, or NULL */
    int64_t expected_rows;     /* an estimate; -1 where the size is unknown, as in a long pipe */
} table_header;

/* Detects the format of `path` ("-" is standard input) and reads its header, under context->options->read.
 * `context` must outlive the reader. On failure *reader is NULL. */
fereg_status table_open(const char *path, const run_context *context, table_reader **reader,
                        fereg_error *error);

/* As table_open, for a stream of record batches in Arrow's C interface. The reader takes the stream over,
 * even if this fails, and calls it on the calling thread only. */
struct ArrowArrayStream;
fereg_status table_open_stream(struct ArrowArrayStream *stream, const run_context *context,
                               table_reader **reader, fereg_error *error);

/* Allows table_read to be called more than once on what can be read only once: a pipe or a stream is then
 * held in memory. Costs nothing for a file. Call it before the first table_read. */
fereg_status table_keep_input(table_reader *reader, fereg_error *error);

/* NULL is allowed. */
void table_close(table_reader *reader);

/* Lives as long as the reader. */
const table_header *table_header_of(const table_reader *reader);

/* Finds the column of that name, or else the only one that has it when case is ignored. Fails with
 * FEREG_BAD_USAGE if there is none, suggesting the nearest name, or if there are several. */
fereg_status table_find_column(const table_header *header, const char *name, int *column, fereg_error *error);

/* ---- The rows ---- */

/* What the models want of a column: any combination of these, or 0 to skip it. */
enum {
    USE_NUMBERS = 1,
    USE_CODES = 2,
    USE_NUMBERS_OR_TEXT = 4, /* numbers, unless the column is text: then codes */
    USE_ALL_DIGITS = 8       /* numbers, and the exact values of the whole ones that doubles round */
};
typedef unsigned column_uses;

typedef struct {
    const char *name;

    /* With USE_NUMBERS or USE_NUMBERS_OR_TEXT, exactly one of these two is set. The fault names the first
     * cell that is no number; it fails the models that need this column's numbers, and no others. */
    const double *numbers; /* NaN where missing */
    const fereg_error *number_fault;
    bool has_non_finite; /* whether any of `numbers` is missing or infinite */
    bool is_float;       /* the file holds `numbers` in single precision */

    /* With USE_ALL_DIGITS. Only the rows whose number is_long have an entry: see base/text/number.h. */
    const unsigned __int128 *long_wholes;

    /* With USE_NUMBERS_OR_TEXT: the column is text, so take `codes` and ignore the fault. Numbers with a few
     * stray texts among them are not text, unless --as-text names the column. */
    bool is_text;
    bool is_logical; /* text that is all TRUE and FALSE, and so has numbers too */

    /* With USE_CODES or is_text. Cells that are spelled alike share a code, and no others do. Some codes may
     * be unused, but code_range is at most 4 * rows + 65536. */
    const int32_t *codes; /* -1 where missing, otherwise in [0, code_range) */
    int32_t code_range;
    /* The cells are ambiguous or cannot be decoded. This fails the models that need the codes, and no others.
     */
    const fereg_error *code_fault;
    bool has_missing_code;
    bool codes_round_numbers; /* so rows of one code may differ in their numbers */

    struct column_levels *levels; /* private */
} table_column;

typedef struct {
    const table_header *header;
    int64_t rows;                   /* 1 to INT32_MAX */
    table_column *columns;          /* one for each in the header; those that were skipped have only a name */
    const struct collector *origin; /* private */
} table;

/* Reads every row; `uses` has an entry for each column. The table belongs to the reader and lives until
 * table_close. Fails if the file is malformed, cut short or without rows, and then leaves the table as it
 * was.
 *
 * A further call reads the file again for the uses that are still missing, if any. It only adds: the table
 * and the arrays that were asked for stay where they are. It fails if the file has changed. */
fereg_status table_read(table_reader *reader, const column_uses *uses, const table **data,
                        fereg_error *error);

/* Where a row, numbered from 0, is in the file, for messages: "panel.csv, line 81" or "panel.dta,
 * observation 80". Use it in place: FAIL(error, status, "%s: ...", table_place(data, row).text). */
typedef struct {
    char text[512];
} row_place;
row_place table_place(const table *data, int64_t row);

/* ---- Levels: what a column's codes stand for. All are safe on any thread. ---- */

typedef struct {
    char text[48];
} label_buffer;

/* The cell's text in UTF-8, its value label, or its date. It lives as long as both the table and `room`.
 * Values that share a label are told apart, as "other (8)" and "other (9)"; level_given_label gives "other".
 */
const char *level_label(const table_column *column, int32_t code, label_buffer *room);
const char *level_given_label(const table_column *column, int32_t code, label_buffer *room);

/* The level as a number, so that ref=2000 finds "2000.0", or a labelled Stata value. NaN if it is none. */
double level_number(const table_column *column, int32_t code);

/* Sorts `count` distinct codes: in the order that the file gives a factor's levels; or else as numbers if all
 * are numbers, as dates if all are dates, and otherwise bytewise. Fails only when memory runs out. */
fereg_status sort_levels(const table_column *column, int32_t *codes, int32_t count, fereg_error *error);

#endif
