/* SAS, SPSS, and Stata before format 113, which the library ReadStat decodes, on one thread.
 *
 * ReadStat calls a handler for each variable, value label and cell. A file takes two passes: one for the
 * variables and their labels, and one for the rows, which skips the variables that no model uses. ReadStat
 * reads through the functions below, so the file may also be a pipe or an archive that is held in memory. */
#include "base/error.h"
#include "base/numbers.h"
#include "io/readstat/deleted_rows.h"
#include "io/readstat/dialects.h"
#include "io/typed/catalog.h"
#include "io/typed/values.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    source *input; /* seekable */
    const readstat_dialect *dialect;
    catalog columns;
    int described;     /* how many of the columns */
    int64_t row_bytes; /* in a SAS transport file */
    deleted_rows deleted;
    const char *given_encoding; /* --encoding, or NULL */

    buffer window;
    int64_t window_start, position;
    fereg_error failure; /* why a read or a handler stopped the parser */
} readstat_file;

/* For a handler to return, given a status whose error went to file->failure. */
static int handler_result(fereg_status status) {
    return status == FEREG_OK ? READSTAT_HANDLER_OK : READSTAT_HANDLER_ABORT;
}

/* ---- Running ReadStat on a source ---- */

enum { WINDOW_BYTES = 256 << 10 };

static int rewind_file(const char *path, void *state) {
    (void)path;
    ((readstat_file *)state)->position = 0;
    return 0;
}

static int leave_open(void *state) {
    (void)state;
    return 0;
}

static readstat_off_t seek(readstat_off_t offset, readstat_io_flags_t whence, void *state) {
    readstat_file *file = state;
    const int64_t size = source_size(file->input);
    const int64_t base = whence == READSTAT_SEEK_CUR   ? file->position
                         : whence == READSTAT_SEEK_END ? size
                                                       : 0;
    if (offset < -base || offset > size - base)
        return -1;
    return file->position = base + offset;
}

/* ReadStat refuses a SAS file whose code for its encoding it does not know, even when it is given another. */
static void hide_encoding(readstat_file *file) {
    enum { ENCODING_BYTE = 70, UNSPECIFIED = 0 };
    if (file->given_encoding && file->dialect->parse == readstat_parse_sas7bdat && file->window_start == 0 &&
        file->window.size > ENCODING_BYTE)
        file->window.bytes[ENCODING_BYTE] = UNSPECIFIED;
}

static ssize_t read_bytes(void *out, size_t wanted, void *state) {
    readstat_file *file = state;
    const int64_t count = smaller((int64_t)wanted, source_size(file->input) - file->position);
    if (count <= 0)
        return 0;
    if (file->position < file->window_start ||
        file->position + count > file->window_start + (int64_t)file->window.size) {
        file->window.size = 0;
        file->window_start = file->position;
        if (source_read(file->input, file->position, (size_t)larger(count, WINDOW_BYTES), &file->window,
                        &file->failure) != FEREG_OK)
            return -1;
        hide_deletions(&file->deleted, file->window_start, &file->window);
        hide_encoding(file);
    }
    memcpy(out, file->window.bytes + (file->position - file->window_start), (size_t)count);
    file->position += count;
    return count;
}

static readstat_error_t ignore_progress(long size, readstat_progress_handler handler, void *user,
                                        void *state) {
    (void)size, (void)handler, (void)user, (void)state;
    return READSTAT_OK;
}

static fereg_status fail_as_damaged(const readstat_file *file, const char *fault, fereg_error *error) {
    return FAIL(error, FEREG_BAD_DATA, "%s: the %s file is damaged or cut short (%s)",
                source_name(file->input), file->dialect->name, fault);
}

static fereg_status fail_in_readstat(const readstat_file *file, readstat_error_t result, fereg_error *error) {
    const char *name = source_name(file->input), *kind = file->dialect->name,
               *reason = readstat_error_message(result);
    switch (result) {
    case READSTAT_ERROR_UNSUPPORTED_CHARSET:
        return FAIL(error, FEREG_BAD_DATA,
                    "%s: ReadStat does not know the encoding that this %s file names; give --encoding", name,
                    kind);
    case READSTAT_ERROR_UNSUPPORTED_COMPRESSION:
        return FAIL(error, FEREG_BAD_DATA,
                    "%s: this %s file is compressed in a way that ReadStat cannot read; write a copy without "
                    "compression",
                    name, kind);
    case READSTAT_ERROR_UNSUPPORTED_FILE_FORMAT_VERSION:
        return FAIL(error, FEREG_BAD_DATA, "%s: ReadStat cannot read this version of the %s format", name,
                    kind);
    case READSTAT_ERROR_MALLOC:
        return FAIL(error, FEREG_NO_MEMORY,
                    "%s: the %s file asks for more memory than there is, or than ReadStat allows itself",
                    name, kind);
    case READSTAT_ERROR_READ:
    case READSTAT_ERROR_SEEK:
    case READSTAT_ERROR_ROW_COUNT_MISMATCH:
        return fail_as_damaged(file, reason, error);
    default:
        return FAIL(error, FEREG_BAD_DATA,
                    "%s: the %s file uses what ReadStat cannot read, or else is damaged or cut short (%s)",
                    name, kind, reason);
    }
}

/* One pass over the file. `user` goes to the handlers. */
static fereg_status run_readstat(readstat_file *file, readstat_callbacks_t handlers, void *user,
                                 fereg_error *error) {
    readstat_parser_t *parser = readstat_parser_init();
    if (!parser)
        return FAIL_NO_MEMORY(error);
    parser->handlers = handlers;
    /* Texts come as they are stored. If ReadStat converted them, one bad byte anywhere would stop it. */
    readstat_set_handler_character_encoding(parser, NULL);
    readstat_set_file_character_encoding(parser, file->given_encoding);
    readstat_set_open_handler(parser, rewind_file);
    readstat_set_close_handler(parser, leave_open);
    readstat_set_seek_handler(parser, seek);
    readstat_set_read_handler(parser, read_bytes);
    readstat_set_update_handler(parser, ignore_progress);
    readstat_set_io_ctx(parser, file);
    file->failure.status = FEREG_OK;
    const readstat_error_t result = file->dialect->parse(parser, "", user);
    readstat_parser_free(parser);
    buffer_free(&file->window);
    if (file->failure.status != FEREG_OK) {
        *error = file->failure;
        return error->status;
    }
    return result == READSTAT_OK ? FEREG_OK : fail_in_readstat(file, result, error);
}

/* ---- The first pass: variables and value labels ---- */

typedef struct {
    readstat_file *file;
    file_schema *schema;
} first_pass;

static span span_or_empty(const char *text) {
    return span_of(text ? text : "");
}

static int result_of(readstat_file *file, bool fits) {
    return handler_result(fits ? FEREG_OK : FAIL_NO_MEMORY(&file->failure));
}

static int take_sizes(readstat_metadata_t *metadata, void *state) {
    const first_pass *pass = state;
    readstat_file *file = pass->file;
    pass->schema->expected_rows = metadata->row_count - (int64_t)(file->deleted.rows.size / sizeof(int64_t));
    if (!file->given_encoding && metadata->file_encoding &&
        !(pass->schema->encoding = region_printf(&file->columns.memory, "%s", metadata->file_encoding)))
        return result_of(file, false);
    return handler_result(catalog_open(&file->columns, pass->schema, metadata->var_count,
                                       source_name(file->input), &file->failure));
}

static int take_variable(int index, readstat_variable_t *variable, const char *label_set, void *state) {
    static const char *const TYPES[] = {
        [READSTAT_TYPE_STRING] = "string",    [READSTAT_TYPE_INT8] = "byte",
        [READSTAT_TYPE_INT16] = "int",        [READSTAT_TYPE_INT32] = "long",
        [READSTAT_TYPE_FLOAT] = "float",      [READSTAT_TYPE_DOUBLE] = "double",
        [READSTAT_TYPE_STRING_REF] = "string"};
    const first_pass *pass = state;
    readstat_file *file = pass->file;
    (void)index;
    if (file->described == pass->schema->column_count)
        return handler_result(fail_as_damaged(file, "it has too many variables", &file->failure));
    const readstat_type_t type = readstat_variable_get_type(variable);
    const column_facts facts = {
        .name = span_or_empty(readstat_variable_get_name(variable)),
        .type = span_of(TYPES[type]),
        .label = span_or_empty(readstat_variable_get_label(variable)),
        .label_set = span_or_empty(label_set),
        .is_text = readstat_variable_get_type_class(variable) == READSTAT_TYPE_CLASS_STRING,
        .is_float = type == READSTAT_TYPE_FLOAT,
        .time = file->dialect->time_scale_of(span_or_empty(readstat_variable_get_format(variable)))};
    file->row_bytes += (int64_t)readstat_variable_get_storage_width(variable);
    return result_of(file, catalog_describe(&file->columns, file->described++, facts));
}

static int take_label(const char *set, readstat_value_t value, const char *text, void *state) {
    readstat_file *file = ((const first_pass *)state)->file;
    if (readstat_value_is_missing(value, NULL) ||
        readstat_value_type_class(value) == READSTAT_TYPE_CLASS_STRING)
        return READSTAT_HANDLER_OK;
    return result_of(file, catalog_add_label(&file->columns, span_or_empty(set), readstat_double_value(value),
                                             span_or_empty(text)));
}

/* ---- SAS transport files give no count of rows, so ReadStat takes whatever follows the header ---- */

enum { CARD_BYTES = 80, SCANNED_BYTES = CARD_BYTES << 12 };

static fereg_status refuse_further_members(const readstat_file *file, buffer *piece, fereg_error *error) {
    for (int64_t start = file->position; start < source_size(file->input); start += SCANNED_BYTES) {
        piece->size = 0;
        TRY(source_read(file->input, start, SCANNED_BYTES, piece, error));
        for (size_t card = 0; card < piece->size; card += CARD_BYTES)
            if (take_prefix(&(span){piece->bytes + card, piece->size - card}, "HEADER RECORD*******MEMB"))
                return FAIL(error, FEREG_BAD_DATA,
                            "%s holds several data sets; write each to a file of its own",
                            source_name(file->input));
    }
    return FEREG_OK;
}

/* Whole rows are followed by blanks, up to a multiple of 80 bytes. */
static fereg_status check_transport_rows(const readstat_file *file, buffer *piece, fereg_error *error) {
    TRY(refuse_further_members(file, piece, error));
    const int64_t size = source_size(file->input),
                  rest = (size - file->position) % larger(file->row_bytes, 1);
    piece->size = 0;
    TRY(source_read(file->input, size - rest, (size_t)rest, piece, error));
    bool is_whole = size % CARD_BYTES == 0 && rest < CARD_BYTES;
    for (size_t i = 0; i < piece->size; i++)
        is_whole &= piece->bytes[i] == ' ';
    return is_whole ? FEREG_OK : fail_as_damaged(file, "its last row is not whole", error);
}

/* ---- The second pass: the values of the variables in use, a run of rows at a time ---- */

typedef struct {
    double numbers[RUN_VALUES];
    text_run texts;
} gathered_column;

typedef struct {
    readstat_file *file;
    collector *rows;
    gathered_column *columns;
    int next_variable;
    int next_column; /* among those in use */
    int row_count;
    size_t next_deleted;
} second_pass;

static fereg_status hand_over(second_pass *pass, fereg_error *error) {
    collector *rows = pass->rows;
    value_run run = {.rows = rows, .count = pass->row_count};
    pass->row_count = 0;
    TRY(collector_extend(rows, run.count, &run.first_row, error));
    for (int i = 0; i < rows->column_count && run.count > 0; i++) {
        gathered_column *column = &pass->columns[i];
        run.column = &rows->columns[i];
        TRY(column->texts.ends.size > 0 || column->texts.lacks_memory
                ? put_texts(run, &column->texts, error)
                : put_numbers(run, column->numbers, NULL, error));
    }
    const double fraction = (double)pass->file->position / (double)source_size(pass->file->input);
    return report_progress(rows->context, (fereg_progress){.phase = "read", .fraction = fraction}, error);
}

static int choose_variable(int index, readstat_variable_t *variable, const char *label_set, void *state) {
    second_pass *pass = state;
    (void)index, (void)variable, (void)label_set;
    if (pass->next_variable++ != pass->rows->columns[pass->next_column].index)
        return READSTAT_HANDLER_SKIP_VARIABLE;
    pass->next_column = (pass->next_column + 1) % pass->rows->column_count;
    return READSTAT_HANDLER_OK;
}

/* Rows are asked for in order. */
static bool is_deleted(second_pass *pass, int row) {
    const int64_t *rows = (const int64_t *)pass->file->deleted.rows.bytes;
    const size_t count = pass->file->deleted.rows.size / sizeof *rows;
    while (pass->next_deleted < count && rows[pass->next_deleted] < row)
        pass->next_deleted++;
    return pass->next_deleted < count && rows[pass->next_deleted] == row;
}

static int take_value(int row, readstat_variable_t *variable, readstat_value_t value, void *state) {
    second_pass *pass = state;
    gathered_column *column = &pass->columns[pass->next_column];
    const bool is_missing = readstat_value_is_missing(value, variable);
    if (is_deleted(pass, row))
        return READSTAT_HANDLER_OK;
    if (readstat_variable_get_type_class(variable) == READSTAT_TYPE_CLASS_STRING) {
        add_text(&column->texts, span_or_empty(is_missing ? NULL : readstat_string_value(value)));
    } else {
        column->numbers[pass->row_count] = is_missing ? NAN : readstat_double_value(value);
    }
    pass->next_column = (pass->next_column + 1) % pass->rows->column_count;
    if (pass->next_column > 0 || ++pass->row_count < RUN_VALUES)
        return READSTAT_HANDLER_OK;
    return handler_result(hand_over(pass, &pass->file->failure));
}

static fereg_status read_all(second_pass *pass, fereg_error *error) {
    const int64_t claimed = pass->rows->expected_rows;
    /* A row takes a byte at least. */
    pass->rows->expected_rows = smaller(claimed, source_size(pass->file->input));
    TRY(run_readstat(pass->file, (readstat_callbacks_t){.variable = choose_variable, .value = take_value},
                     pass, error));
    if (pass->next_column > 0 || (claimed >= 0 && pass->rows->rows + pass->row_count != claimed))
        return fail_as_damaged(pass->file, "it has not as many rows as it says", error);
    return hand_over(pass, error);
}

static fereg_status read_readstat_rows(void *state, collector *rows, fereg_error *error) {
    if (rows->column_count == 0)
        return FAIL(error, FEREG_BAD_USAGE, "the models use no variable of %s", rows->file);
    second_pass pass = {
        .file = state, .rows = rows, .columns = calloc((size_t)rows->column_count, sizeof(gathered_column))};
    if (!pass.columns)
        return FAIL_NO_MEMORY(error);
    const fereg_status status = read_all(&pass, error);
    for (int i = 0; i < rows->column_count; i++)
        text_run_free(&pass.columns[i].texts);
    free(pass.columns);
    return status;
}

/* ---- The format ---- */

static bool has_dialect(span head) {
    return find_readstat_dialect(head);
}

static fereg_status open_file(source *input, const run_context *context, file_schema *schema, void **state,
                              fereg_error *error) {
    readstat_file *file = *state = calloc(1, sizeof *file);
    (void)context;
    if (!file)
        return FAIL_NO_MEMORY(error);
    span head;
    TRY(source_peek(input, FORMAT_HEAD_BYTES, &head, error));
    *file = (readstat_file){
        .input = input, .dialect = find_readstat_dialect(head), .given_encoding = schema->encoding};
    if (file->dialect->parse == readstat_parse_sas7bdat)
        TRY(find_deleted_rows(input, &file->deleted, error));
    const readstat_callbacks_t handlers = {
        .metadata = take_sizes, .variable = take_variable, .value_label = take_label};
    TRY(run_readstat(file, handlers, &(first_pass){file, schema}, error));
    if (file->described < larger(schema->column_count, 1))
        return fail_as_damaged(file, "it lacks variables", error);
    if (!catalog_attach_labels(&file->columns))
        return FAIL_NO_MEMORY(error);
    if (file->dialect->parse != readstat_parse_xport)
        return FEREG_OK;
    buffer piece = {0};
    const fereg_status status = check_transport_rows(file, &piece, error);
    buffer_free(&piece);
    return status;
}

static void close_file(void *state) {
    readstat_file *file = state;
    if (!file)
        return;
    catalog_free(&file->columns);
    deleted_rows_free(&file->deleted);
    free(file);
}

const file_format READSTAT_FORMAT = {.place_word = "observation",
                                     .needs_seeking = true,
                                     .recognises = has_dialect,
                                     .open = open_file,
                                     .read = read_readstat_rows,
                                     .close = close_file};
