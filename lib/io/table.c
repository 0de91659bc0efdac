/* Picks a file's format, and makes a table of what it gives. */
#include "base/error.h"
#include "base/numbers.h"
#include "io/arrow/formats.h"
#include "io/readings.h"
#include "io/stamp.h"

#include <assert.h>
#include <stdlib.h>

struct table_reader {
    const run_context *context;
    char *path; /* NULL for the caller's stream */
    file_stamp stamp;
    source *input;             /* NULL for that, and for a folder */
    bool can_reread, is_spent; /* it is spent once a reading has begun */
    const file_format *format;
    void *format_state;
    file_outline outline;
    const char **texts; /* the header's names, types and labels */
    table_header header;
    readings read;
};

/* Formats that fereg does not read, but whose users can be told the way out. */
static fereg_status refuse_known_formats(const char *file, span head, fereg_error *error) {
#define SIGNATURE(bytes)                                                                                     \
    { bytes, sizeof(bytes) - 1 }
    static const char RDS[] = "an .rds file; in R, convert it with "
                              "arrow::write_parquet(readRDS(FILE), \"data.parquet\")";
    static const char RDA[] = "an .rda file; in R, load() it, and convert a data frame with "
                              "arrow::write_parquet(FRAME, \"data.parquet\")";
    static const char POR[] =
        "an SPSS portable file; save it as .sav in SPSS or PSPP, or in R convert it with "
        "haven::write_sav(haven::read_por(FILE), \"data.sav\")";
    static const char CPORT[] = "a SAS CPORT file; in SAS, convert it to .sas7bdat with PROC CIMPORT";
    static const struct {
        span signature;
        size_t offset;
        const char *advice;
    } KNOWN[] = {{SIGNATURE("X\n\0\0\0"), 0, RDS},
                 {SIGNATURE("RDX2\nX\n"), 0, RDA},
                 {SIGNATURE("RDX3\nX\n"), 0, RDA},
                 {SIGNATURE("RDA2\nA\n"), 0, RDA},
                 {SIGNATURE("RDA3\nA\n"), 0, RDA},
                 {SIGNATURE("ASCII SPSS PORT FILE"), 40, POR},
                 {SIGNATURE("**COMPRESSED** **COMPRESSED**"), 0, CPORT}};
#undef SIGNATURE
    for (size_t i = 0; i < COUNT_OF(KNOWN); i++) {
        const span signature = KNOWN[i].signature;
        if (head.length >= KNOWN[i].offset + signature.length &&
            spans_equal((span){head.at + KNOWN[i].offset, signature.length}, signature))
            return FAIL(error, FEREG_BAD_DATA, "%s is %s", file, KNOWN[i].advice);
    }
    return FEREG_OK;
}

static fereg_status choose_format(table_reader *reader, fereg_error *error) {
    static const file_format *const FORMATS[] = {&STATA_FORMAT, &READSTAT_FORMAT, &PARQUET_FORMAT,
                                                 &ARROW_FORMAT, &CSV_FORMAT};
    span head;
    TRY(source_peek(reader->input, FORMAT_HEAD_BYTES, &head, error));
    TRY(refuse_known_formats(source_name(reader->input), head, error));
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++) {
        if (FORMATS[i]->recognises(head)) {
            reader->format = FORMATS[i];
            return FEREG_OK;
        }
    }
    const char *kind = take_prefix(&head, "PK\3\4") ? "a zip archive or a workbook"
                       : take_prefix(&head, "FEA1") ? "in Feather's first version, which Arrow has given up"
                       : take_prefix(&head, "PARE") ? "an encrypted Parquet file"
                                                    : "not text, as it has a NUL character";
    return FAIL(error, FEREG_BAD_DATA,
                "%s is %s; fereg reads delimited text, Parquet, Arrow, and the files of Stata, SAS and SPSS, "
                "also in gzip, zstd, bzip2 or xz",
                source_name(reader->input), kind);
}

static fereg_status mark_verbatim_columns(table_reader *reader, fereg_error *error) {
    const text_list names = reader->context->options->read.text_columns;
    for (size_t i = 0; i < names.count; i++) {
        int column = 0;
        TRY(table_find_column(&reader->header, names.texts[i], &column, error));
        reader->outline.columns[column].is_verbatim = true;
    }
    return FEREG_OK;
}

static fereg_status make_header(table_reader *reader, const char *file, fereg_error *error) {
    static const char *const LOOKS[] = {
        [LOOKS_EMPTY] = "empty", [LOOKS_NUMERIC] = "number", [LOOKS_TEXTUAL] = "text"};
    const int count = reader->outline.column_count;
    const char **names = reader->texts = calloc(3 * (size_t)count, sizeof *names);
    if (!names)
        return FAIL_NO_MEMORY(error);
    const char **types = names + count, **labels = types + count;
    for (int i = 0; i < count; i++) {
        const column_outline *column = &reader->outline.columns[i];
        names[i] = column->name;
        types[i] = column->type ? column->type : LOOKS[column->look];
        labels[i] = column->label && *column->label ? column->label : NULL;
    }
    reader->header = (table_header){.file = file,
                                    .column_count = count,
                                    .names = names,
                                    .types = types,
                                    .labels = labels,
                                    .expected_rows = reader->outline.expected_rows};
    TRY(mark_verbatim_columns(reader, error));
    return readings_open(&reader->read, &reader->header, &reader->outline, error);
}

static fereg_status open_path(table_reader *reader, const char *path, fereg_error *error) {
    reader->path = strdup(path);
    if (!reader->path)
        return FAIL_NO_MEMORY(error);
    reader->stamp = stamp_of(path);
    reader->can_reread = reader->stamp.is_stored;
    if (reader->stamp.is_folder && strcmp(path, "-") != 0) {
        reader->format = &PARQUET_FORMAT;
        TRY(open_parquet_folder(reader->path, &reader->outline, &reader->format_state, error));
        return make_header(reader, reader->path, error);
    }
    TRY(source_open(path, reader->context, &reader->input, error));
    TRY(choose_format(reader, error));
    if (reader->format->needs_seeking)
        TRY(table_keep_input(reader, error));
    TRY(reader->format->open(reader->input, reader->context, &reader->outline, &reader->format_state, error));
    return make_header(reader, source_name(reader->input), error);
}

static fereg_status open_stream(table_reader *reader, struct ArrowArrayStream *stream, fereg_error *error) {
    static const char NAME[] = "the Arrow stream";
    reader->format = &ARROW_FORMAT;
    TRY(open_arrow_stream(stream, NAME, &reader->outline, &reader->format_state, error));
    return make_header(reader, NAME, error);
}

static fereg_status new_reader(const run_context *context, table_reader **reader, fereg_error *error) {
    *reader = calloc(1, sizeof **reader);
    if (!*reader)
        return FAIL_NO_MEMORY(error);
    (*reader)->context = context;
    (*reader)->outline.encoding = context->options->read.encoding;
    return FEREG_OK;
}

static fereg_status close_on_failure(fereg_status status, table_reader **reader) {
    if (status != FEREG_OK) {
        table_close(*reader);
        *reader = NULL;
    }
    return status;
}

fereg_status table_open(const char *path, const run_context *context, table_reader **reader,
                        fereg_error *error) {
    TRY(new_reader(context, reader, error));
    return close_on_failure(open_path(*reader, path, error), reader);
}

fereg_status table_open_stream(struct ArrowArrayStream *stream, const run_context *context,
                               table_reader **reader, fereg_error *error) {
    fereg_status status = new_reader(context, reader, error);
    if (status == FEREG_OK)
        status = open_stream(*reader, stream, error);
    ARROW_RELEASE(stream); /* unless the reader has it by now */
    return close_on_failure(status, reader);
}

fereg_status table_keep_input(table_reader *reader, fereg_error *error) {
    assert(!reader->is_spent);
    if (!reader->path)
        keep_arrow_batches(reader->format_state);
    else if (reader->input && (!reader->can_reread || reader->format->needs_seeking))
        TRY(source_hold(reader->input, error));
    reader->can_reread = true;
    return FEREG_OK;
}

void table_close(table_reader *reader) {
    if (!reader)
        return;
    readings_free(&reader->read);
    if (reader->format)
        reader->format->close(reader->format_state);
    for (int i = 0; i < reader->outline.column_count; i++) {
        free(reader->outline.columns[i].name);
        level_order_free(reader->outline.columns[i].order);
    }
    free(reader->outline.columns);
    free(reader->texts);
    source_close(reader->input);
    free(reader->path);
    free(reader);
}

const table_header *table_header_of(const table_reader *reader) {
    return &reader->header;
}

static fereg_status read_missing(table_reader *reader, collector *rows, fereg_error *error) {
    const char *file = reader->header.file;
    const int64_t known_rows = reader->read.data.rows;
    *rows = (collector){.context = reader->context, .file = file, .place_word = reader->format->place_word};
    TRY(collector_open(rows, &reader->outline, reader->read.missing, error));
    if (reader->is_spent && !reader->can_reread)
        return FAIL(error, FEREG_BAD_USAGE, "%s cannot be read a second time, for further columns", file);
    TRY(check_unchanged(reader->path, reader->stamp, error));
    if (reader->is_spent && reader->input)
        TRY(source_rewind(reader->input, error));
    reader->is_spent = true;
    TRY(reader->format->read(reader->format_state, rows, error));
    if (known_rows > 0)
        TRY(rows->rows == known_rows ? check_unchanged(reader->path, reader->stamp, error)
                                     : fail_as_changed(file, error));
    return rows->rows > 0 ? FEREG_OK : FAIL(error, FEREG_BAD_DATA, "%s has a header but no rows", file);
}

fereg_status table_read(table_reader *reader, const column_uses *uses, const table **data,
                        fereg_error *error) {
    if (readings_find_missing(&reader->read, uses)) {
        collector *rows = readings_begin(&reader->read);
        if (!rows)
            return FAIL_NO_MEMORY(error);
        TRY(readings_end(&reader->read, read_missing(reader, rows, error), error));
    }
    *data = &reader->read.data;
    return FEREG_OK;
}

row_place table_place(const table *data, int64_t row) {
    return collector_place(data->origin, row);
}
