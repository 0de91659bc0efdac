/* Picks a file's format, and makes a table of what it gives. */
#include "base/error.h"
#include "base/numbers.h"
#include "table/collector.h"

#include <stdlib.h>

struct table_reader {
    const run_context *context;
    source *input;
    const file_format *format;
    void *format_state;
    file_outline outline;
    const char **names;
    table_header header;
    collector rows;
    table data;
};

static fereg_status choose_format(table_reader *reader, fereg_error *error) {
    static const file_format *const FORMATS[] = {&STATA_FORMAT, &CSV_FORMAT};
    span head;
    TRY(source_peek(reader->input, FORMAT_HEAD_BYTES, &head, error));
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++) {
        if (FORMATS[i]->recognises(head)) {
            reader->format = FORMATS[i];
            return FEREG_OK;
        }
    }
    const char *kind = take_prefix(&head, "PK\3\4") ? "a zip archive or a workbook"
                       : take_prefix(&head, "PAR1") ? "a Parquet file"
                                                    : "not text";
    return FAIL(error, FEREG_BAD_DATA,
                "%s is %s; fereg reads delimited text and Stata's .dta, also in gzip or zstd",
                source_name(reader->input), kind);
}

static fereg_status read_header(table_reader *reader, const char *path, fereg_error *error) {
    TRY(source_open(path, reader->context, &reader->input, error));
    TRY(choose_format(reader, error));
    TRY(reader->format->open(reader->input, reader->context, &reader->outline, &reader->format_state, error));
    reader->names = calloc((size_t)reader->outline.column_count, sizeof *reader->names);
    if (!reader->names)
        return FAIL_NO_MEMORY(error);
    for (int i = 0; i < reader->outline.column_count; i++)
        reader->names[i] = reader->outline.columns[i].name;
    reader->header = (table_header){.file = source_name(reader->input),
                                    .column_count = reader->outline.column_count,
                                    .names = reader->names,
                                    .expected_rows = reader->outline.expected_rows};
    return FEREG_OK;
}

fereg_status table_open(const char *path, const run_context *context, table_reader **reader,
                        fereg_error *error) {
    *reader = calloc(1, sizeof **reader);
    if (!*reader)
        return FAIL_NO_MEMORY(error);
    (*reader)->context = context;
    const fereg_status status = read_header(*reader, path, error);
    if (status != FEREG_OK) {
        table_close(*reader);
        *reader = NULL;
    }
    return status;
}

void table_close(table_reader *reader) {
    if (!reader)
        return;
    collector_free(&reader->rows);
    if (reader->format)
        reader->format->close(reader->format_state);
    for (int i = 0; i < reader->outline.column_count; i++)
        free(reader->outline.columns[i].name);
    free(reader->outline.columns);
    free(reader->names);
    free(reader->data.columns);
    source_close(reader->input);
    free(reader);
}

const table_header *table_header_of(const table_reader *reader) {
    return &reader->header;
}

fereg_status table_read(table_reader *reader, const column_uses *uses, const table **data,
                        fereg_error *error) {
    collector *rows = &reader->rows;
    *rows = (collector){
        .context = reader->context, .file = reader->header.file, .place_word = reader->format->place_word};
    TRY(collector_open(rows, &reader->outline, uses, reader->format->gives_used_columns_only, error));
    TRY(reader->format->read(reader->format_state, rows, error));
    if (rows->rows == 0)
        return FAIL(error, FEREG_BAD_DATA, "%s has a header but no rows", rows->file);
    table_column *columns = calloc((size_t)reader->header.column_count, sizeof *columns);
    if (!columns)
        return FAIL_NO_MEMORY(error);
    reader->data = (table){.header = &reader->header, .rows = rows->rows, .columns = columns, .origin = rows};
    for (int i = 0; i < reader->header.column_count; i++)
        columns[i].name = reader->names[i];
    for (int i = 0; i < rows->column_count; i++)
        TRY(finish_column(rows, &rows->columns[i], &columns[rows->columns[i].index], error));
    *data = &reader->data;
    return FEREG_OK;
}

row_place table_place(const table *data, int64_t row) {
    return collector_place(data->origin, row);
}
