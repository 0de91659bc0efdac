/* The first pass. */
#include "base/error.h"
#include "base/numbers.h"
#include "io/readstat/parser.h"

#include <stdlib.h>

typedef struct {
    readstat_file *file;
    file_outline *outline;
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
    pass->outline->expected_rows = metadata->row_count - (int64_t)(file->deleted.rows.size / sizeof(int64_t));
    if (!file->given_encoding && metadata->file_encoding &&
        !(pass->outline->encoding = region_printf(&file->columns.memory, "%s", metadata->file_encoding)))
        return result_of(file, false);
    return handler_result(catalog_open(&file->columns, pass->outline, metadata->var_count,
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
    if (file->described == pass->outline->column_count)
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

/* ---- A SAS transport file gives no count of its rows, and ReadStat takes whatever follows the header. ----
 */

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

/* ---- The format ---- */

static bool has_dialect(span head) {
    return find_readstat_dialect(head);
}

static fereg_status open_file(source *input, const run_context *context, file_outline *outline, void **state,
                              fereg_error *error) {
    readstat_file *file = *state = calloc(1, sizeof *file);
    (void)context;
    if (!file)
        return FAIL_NO_MEMORY(error);
    span head;
    TRY(source_peek(input, FORMAT_HEAD_BYTES, &head, error));
    *file = (readstat_file){
        .input = input, .dialect = find_readstat_dialect(head), .given_encoding = outline->encoding};
    if (file->dialect->parse == readstat_parse_sas7bdat)
        TRY(find_deleted_rows(input, &file->deleted, error));
    const readstat_callbacks_t handlers = {
        .metadata = take_sizes, .variable = take_variable, .value_label = take_label};
    TRY(run_readstat(file, handlers, &(first_pass){file, outline}, error));
    if (file->described < larger(outline->column_count, 1))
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
