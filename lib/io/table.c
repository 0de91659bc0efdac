/* Picks a file's format, and makes a table of what it gives.
 *
 * The table grows by passes over the file. Each reads only the uses of columns that earlier passes left out,
 * and leaves the earlier arrays where they are, since models may hold on to them. So a session can fit a
 * model on new columns without reading the old ones again. A file whose size or time has changed in between
 * is refused. */
#include "io/table.h"

#include "base/error.h"
#include "base/numbers.h"
#include "io/arrow/formats.h"
#include "io/collector.h"
#include "io/stamp.h"
#include "io/totals.h"

#include <assert.h>
#include <stdlib.h>

typedef struct file_pass {
    struct file_pass *earlier;
    collector rows; /* owns the arrays */
} file_pass;

struct table_reader {
    const run_context *context;
    char *path; /* NULL for the caller's stream */
    file_stamp stamp;
    source *input;             /* NULL for that, and for a folder */
    bool can_reread, is_spent; /* it is spent once a pass has begun */
    const file_format *format;
    void *format_state;
    file_schema schema;
    const char **texts; /* the header's names, types and labels */
    table_header header;

    table data;
    column_uses *served, *missing; /* for each column: what the table has, and what the next pass is to add */
    file_pass *latest;

    /* Of a typed file. */
    int64_t row_limit; /* the rows above its footer, or 0 until one is found */
    totals_search totals;
};

/* ---- The header ---- */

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
        reader->schema.columns[column].is_verbatim = true;
    }
    return FEREG_OK;
}

static fereg_status make_empty_table(table_reader *reader, fereg_error *error) {
    const size_t count = (size_t)reader->header.column_count;
    reader->data = (table){.header = &reader->header, .columns = calloc(count, sizeof(table_column))};
    reader->served = calloc(count, sizeof *reader->served);
    reader->missing = calloc(count, sizeof *reader->missing);
    if (!reader->data.columns || !reader->served || !reader->missing)
        return FAIL_NO_MEMORY(error);
    for (size_t i = 0; i < count; i++)
        reader->data.columns[i] =
            (table_column){.name = reader->header.names[i], .is_float = reader->schema.columns[i].is_float};
    return FEREG_OK;
}

static fereg_status make_header(table_reader *reader, const char *file, fereg_error *error) {
    static const char *const TYPE_NAMES[] = {
        [LIKELY_EMPTY] = "empty", [LIKELY_NUMERIC] = "number", [LIKELY_TEXT] = "text"};
    if (!reader->path && reader->context->options->read.skip_footer > 0)
        return FAIL(error, FEREG_BAD_USAGE,
                    "%s is no file, so it has no footer for --skip-footer; leave rows out with --if", file);
    const int count = reader->schema.column_count;
    const char **names = reader->texts = calloc(3 * (size_t)count, sizeof *names);
    if (!names)
        return FAIL_NO_MEMORY(error);
    const char **types = names + count, **labels = types + count;
    for (int i = 0; i < count; i++) {
        const column_schema *column = &reader->schema.columns[i];
        names[i] = column->name;
        types[i] = column->type ? column->type : TYPE_NAMES[column->likely];
        labels[i] = column->label && *column->label ? column->label : NULL;
    }
    reader->header = (table_header){.file = file,
                                    .column_count = count,
                                    .names = names,
                                    .types = types,
                                    .labels = labels,
                                    .expected_rows = reader->schema.expected_rows,
                                    .xtset = reader->schema.xtset,
                                    .schemas = reader->schema.columns};
    TRY(mark_verbatim_columns(reader, error));
    return make_empty_table(reader, error);
}

static fereg_status open_path(table_reader *reader, const char *path, fereg_error *error) {
    reader->path = strdup(path);
    if (!reader->path)
        return FAIL_NO_MEMORY(error);
    reader->stamp = stamp_of(path);
    reader->can_reread = reader->stamp.is_stored;
    if (reader->stamp.is_folder && strcmp(path, "-") != 0) {
        reader->format = &PARQUET_FORMAT;
        TRY(open_parquet_folder(reader->path, &reader->schema, &reader->format_state, error));
        return make_header(reader, reader->path, error);
    }
    TRY(source_open(path, reader->context, &reader->input, error));
    TRY(choose_format(reader, error));
    if (reader->format->needs_seeking)
        TRY(table_keep_input(reader, error));
    TRY(reader->format->open(reader->input, reader->context, &reader->schema, &reader->format_state, error));
    return make_header(reader, source_name(reader->input), error);
}

static fereg_status open_stream(table_reader *reader, struct ArrowArrayStream *stream, fereg_error *error) {
    static const char NAME[] = "the data frame";
    reader->format = &ARROW_FORMAT;
    TRY(open_arrow_stream(stream, NAME, &reader->schema, &reader->format_state, error));
    return make_header(reader, NAME, error);
}

static fereg_status new_reader(const run_context *context, table_reader **reader, fereg_error *error) {
    *reader = calloc(1, sizeof **reader);
    if (!*reader)
        return FAIL_NO_MEMORY(error);
    (*reader)->context = context;
    (*reader)->schema.encoding = context->options->read.encoding;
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

static void drop_latest_pass(table_reader *reader) {
    file_pass *latest = reader->latest;
    reader->latest = latest->earlier;
    collector_free(&latest->rows);
    free(latest);
}

void table_close(table_reader *reader) {
    if (!reader)
        return;
    while (reader->latest)
        drop_latest_pass(reader);
    free(reader->data.columns);
    free(reader->served);
    free(reader->missing);
    free(reader->totals.evidence);
    if (reader->format)
        reader->format->close(reader->format_state);
    for (int i = 0; i < reader->schema.column_count; i++) {
        free(reader->schema.columns[i].name);
        level_order_free(reader->schema.columns[i].order);
    }
    free(reader->schema.columns);
    free(reader->texts);
    source_close(reader->input);
    free(reader->path);
    free(reader);
}

const table_header *table_header_of(const table_reader *reader) {
    return &reader->header;
}

static const column_schema *schema_called(const table_header *header, const char *name) {
    int column = 0;
    fereg_error unused;
    return table_find_column(header, name, &column, &unused) == FEREG_OK ? &header->schemas[column] : NULL;
}

const char *table_value_label(const table_header *header, const char *name, double value) {
    const column_schema *column = schema_called(header, name);
    for (size_t i = 0; column && i < column->labels.count; i++)
        if (column->labels.labels[i].value == value)
            return column->labels.labels[i].text;
    return NULL;
}

const char *table_factor_base(const table_header *header, const char *name) {
    const column_schema *column = schema_called(header, name);
    return column ? column->base : NULL;
}

/* ---- The rows ---- */

static fereg_status collect_rows(table_reader *reader, collector *rows, fereg_error *error) {
    const char *file = reader->header.file;
    *rows = (collector){.context = reader->context, .file = file, .place_word = reader->format->place_word};
    TRY(collector_open(rows, &reader->schema, reader->missing, error));
    if (reader->is_spent && !reader->can_reread)
        return FAIL(error, FEREG_BAD_USAGE, "%s cannot be read a second time, for further columns", file);
    TRY(check_unchanged(reader->path, reader->stamp, error));
    if (reader->is_spent && reader->input)
        TRY(source_rewind(reader->input, error));
    reader->is_spent = true;
    if (reader->row_limit > 0)
        rows->row_limit = reader->row_limit;
    TRY(reader->format->read(reader->format_state, rows, error));
    rows->rows = smaller(rows->rows, rows->row_limit);
    return FEREG_OK;
}

/* Reading again leaves no trace of the footer among the labels and the statistics. Every typed file allows
 * it, since its format needs seeking. */
static fereg_status drop_last_rows(table_reader *reader, collector *rows, int count, fereg_error *error) {
    if (count >= rows->rows)
        return FAIL(error, FEREG_BAD_DATA, "%s: --skip-footer %d leaves no rows", rows->file, count);
    reader->row_limit = rows->rows - count;
    collector_free(rows);
    return collect_rows(reader, rows, error);
}

static fereg_status drop_typed_footer(table_reader *reader, collector *rows, fereg_error *error) {
    const int count = reader->context->options->read.skip_footer;
    if (reader->totals.is_skipped)
        return FEREG_OK;
    if (count > 0 && reader->row_limit == 0)
        TRY(drop_last_rows(reader, rows, count, error));
    TRY(judge_collected_row(&reader->totals, rows, reader->schema.column_count, error));
    return reader->totals.is_skipped ? drop_last_rows(reader, rows, 1, error) : FEREG_OK;
}

/* A text file drops its footer as it is read. A caller's data frame stays whole, so that what is saved lines
 * up with its rows. */
static fereg_status read_missing(table_reader *reader, collector *rows, fereg_error *error) {
    const char *file = reader->header.file;
    const int64_t known_rows = reader->data.rows;
    TRY(collect_rows(reader, rows, error));
    if (reader->path && reader->format != &CSV_FORMAT)
        TRY(drop_typed_footer(reader, rows, error));
    if (known_rows > 0)
        TRY(rows->rows == known_rows ? check_unchanged(reader->path, reader->stamp, error)
                                     : fail_as_changed(file, error));
    return rows->rows > 0 ? FEREG_OK : FAIL(error, FEREG_BAD_DATA, "%s has a header but no rows", file);
}

/* Often more than was asked for, which may save a later pass. */
static column_uses uses_served(const collector *rows, const column_builder *built,
                               const table_column *column) {
    bool is_all_numbers = built->has_numbers && !built->schema->is_verbatim;
    for (int thread = 0; thread < pool_threads(rows->context->pool); thread++)
        is_all_numbers &= built->statistics[thread].texts == 0;
    return built->uses | (built->has_numbers ? USE_NUMBERS : 0) | (is_all_numbers ? USE_NUMBERS_OR_TEXT : 0) |
           (column->is_text ? USE_CODES : 0);
}

/* The column with what a pass has added. What was served before stays. */
static table_column joined(const table_column *old, column_uses served, const table_column *fresh) {
    const table_column *with_numbers = served & USE_NUMBERS ? old : fresh;
    table_column both = served & USE_CODES ? *old : *fresh;
    both.numbers = with_numbers->numbers;
    both.number_fault = with_numbers->number_fault;
    both.has_non_finite = with_numbers->has_non_finite;
    both.is_positive = with_numbers->is_positive;
    both.long_wholes = (served & USE_ALL_DIGITS ? old : fresh)->long_wholes;
    both.is_text = old->is_text || fresh->is_text;
    both.is_logical = old->is_logical || fresh->is_logical;
    return both;
}

static fereg_status add_columns(table_reader *reader, collector *rows, table_column *fresh,
                                fereg_error *error) {
    for (int i = 0; i < rows->column_count; i++) {
        const table_column *old = &reader->data.columns[rows->columns[i].index];
        fresh[i] = (table_column){.name = old->name, .is_float = old->is_float};
        TRY(finish_column(rows, &rows->columns[i], &fresh[i], error));
        fresh[i].is_logical &= !rows->columns[i].schema->is_factor;
    }
    for (int i = 0; i < rows->column_count; i++) {
        const int index = rows->columns[i].index;
        if (rows->columns[i].schema->assumes_encoding && !reader->served[index])
            report_note(rows->context, FEREG_NOTE,
                        "%s, column %s: its name or its value labels are not UTF-8, and are read as %s; "
                        "--encoding names another",
                        rows->file, fresh[i].name, ASSUMED_ENCODING);
        reader->data.columns[index] = joined(&reader->data.columns[index], reader->served[index], &fresh[i]);
        reader->served[index] |= uses_served(rows, &rows->columns[i], &fresh[i]);
    }
    reader->data.rows = rows->rows;
    reader->data.origin = rows;
    return FEREG_OK;
}

static fereg_status make_pass(table_reader *reader, collector *rows, fereg_error *error) {
    TRY(read_missing(reader, rows, error));
    table_column *fresh = calloc((size_t)rows->column_count + 1, sizeof *fresh);
    const fereg_status status = fresh ? add_columns(reader, rows, fresh, error) : FAIL_NO_MEMORY(error);
    free(fresh);
    return status;
}

/* A pass that fails leaves no trace. */
static fereg_status add_pass(table_reader *reader, fereg_error *error) {
    file_pass *pass = calloc(1, sizeof *pass);
    if (!pass)
        return FAIL_NO_MEMORY(error);
    pass->earlier = reader->latest;
    reader->latest = pass;
    const fereg_status status = make_pass(reader, &pass->rows, error);
    if (status != FEREG_OK)
        drop_latest_pass(reader);
    return status;
}

fereg_status table_read(table_reader *reader, const column_uses *uses, const table **data,
                        fereg_error *error) {
    bool needs_pass = !reader->latest;
    for (int i = 0; i < reader->header.column_count; i++) {
        reader->missing[i] = uses[i] & ~reader->served[i];
        needs_pass |= reader->missing[i] != 0;
    }
    if (needs_pass)
        TRY(add_pass(reader, error));
    *data = &reader->data;
    return FEREG_OK;
}

row_place table_place(const table *data, int64_t row) {
    return collector_place(data->origin, row);
}
