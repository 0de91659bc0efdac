/* A data file as the columns that the models use: doubles, or codes and their labels.
 *
 * table_open reads the header, table_read the rows. What comes back depends on the file's content
 * alone, never on the thread count or on whether it came through a pipe. */
#ifndef FEREG_IO_TABLE_H
#define FEREG_IO_TABLE_H

#include "base/context.h"
#include "fereg.h"
#include "io/column.h"

#include <stdbool.h>
#include <stdint.h>

/* ---- The header ---- */

typedef struct table_reader table_reader;

typedef struct table_header {
    const char *file; /* for messages: the path, or "standard input" */
    int column_count;
    const char *const *names;  /* in UTF-8; may be empty or repeated */
    const char *const *types;  /* in the format's own words, such as "float" or "str12" */
    const char *const *labels; /* the file's description of each column, or NULL */
    int64_t expected_rows;     /* an estimate; -1 where the size is unknown, as in a long pipe */
    panel_setting xtset;
    const struct column_schema *schemas; /* private */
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

/* These two give NULL if there is no such column, or if it has none: the level that a value is labelled as,
 * and the base of Stata's fvset, which is a number, "first", "last", "frequent" or "none". */
const char *table_value_label(const table_header *header, const char *name, double value);
const char *table_factor_base(const table_header *header, const char *name);

/* ---- The rows ---- */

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
row_place table_place(const table *data, int64_t row);

#endif
