/* The first pass over a Stata file. */
#include "base/error.h"
#include "table/bounds.h"
#include "table/stata/stata.h"
#include "text/unicode.h"

#include <stdlib.h>

/* Formats before Stata 13's begin with their number, the byte order and a 1. */
static bool is_stata(span head) {
    return take_prefix(&head, "<stata_dta>") || (head.length >= 4 && head.at[0] >= 104 && head.at[0] <= 115 &&
                                                 (head.at[1] == 1 || head.at[1] == 2) && head.at[2] == 1);
}

static char *clean_copy(const char *text) {
    char *copy = malloc(3 * strlen(text) + 1);
    if (copy)
        write_clean_text(copy, span_of(text));
    return copy;
}

static int take_sizes(readstat_metadata_t *metadata, void *state) {
    stata_file *file = state;
    const int count = readstat_get_var_count(metadata);
    if (count < 1 || count > MAX_COLUMNS) {
        describe_error(&file->stream.failure, FEREG_BAD_DATA, "%s has %d variables",
                       source_name(file->stream.input), count);
        return READSTAT_HANDLER_ABORT;
    }
    file->outline->expected_rows = readstat_get_row_count(metadata);
    file->outline->columns = calloc((size_t)count, sizeof *file->outline->columns);
    file->variables = calloc((size_t)count, sizeof *file->variables);
    if (!file->outline->columns || !file->variables)
        return stop_for_memory(file);
    file->outline->column_count = file->variable_count = count;
    return READSTAT_HANDLER_OK;
}

static int take_variable(int index, readstat_variable_t *variable, const char *label_set_name, void *state) {
    stata_file *file = state;
    const char *name = readstat_variable_get_name(variable), *format = readstat_variable_get_format(variable);
    span style = span_of(format ? format : "");
    const bool is_text = readstat_variable_get_type_class(variable) == READSTAT_TYPE_CLASS_STRING;
    file->variables[index] =
        (stata_variable){.label_set = label_set_name ? strdup(label_set_name) : NULL, .is_text = is_text};
    file->outline->columns[index] =
        (column_outline){.name = clean_copy(name ? name : ""),
                         .decimal_mark = '.',
                         .look = is_text ? LOOKS_TEXTUAL : LOOKS_NUMERIC,
                         .is_float = readstat_variable_get_type(variable) == READSTAT_TYPE_FLOAT,
                         .is_date = take_prefix(&style, "%td") || take_prefix(&style, "%d")};
    const bool fits =
        file->outline->columns[index].name && (file->variables[index].label_set || !label_set_name);
    return fits ? READSTAT_HANDLER_OK : stop_for_memory(file);
}

static label_set *sets_end(const stata_file *file) {
    return file->label_sets.bytes ? (label_set *)(file->label_sets.bytes + file->label_sets.size) : NULL;
}

/* A set's labels come together. */
static int take_label(const char *set_name, readstat_value_t value, const char *text, void *state) {
    stata_file *file = state;
    if (readstat_value_is_missing(value, NULL))
        return READSTAT_HANDLER_OK;
    if (file->label_sets.size == 0 || strcmp(sets_end(file)[-1].name, set_name) != 0) {
        label_set set = {.name = strdup(set_name)};
        if (!set.name || !buffer_append(&file->label_sets, &set, sizeof set)) {
            free(set.name);
            return stop_for_memory(file);
        }
    }
    value_label label = {readstat_double_value(value), clean_copy(text)};
    if (label.text && buffer_append(&sets_end(file)[-1].labels, &label, sizeof label))
        return READSTAT_HANDLER_OK;
    free(label.text);
    return stop_for_memory(file);
}

static int compare_labels(const void *a, const void *b) {
    const double first = ((const value_label *)a)->value, second = ((const value_label *)b)->value;
    return (first > second) - (first < second);
}

static void attach_labels(const stata_file *file) {
    for (label_set *set = (label_set *)file->label_sets.bytes; set != sets_end(file); set++) {
        const value_labels labels = {(const value_label *)set->labels.bytes,
                                     set->labels.size / sizeof(value_label)};
        qsort(set->labels.bytes, labels.count, sizeof(value_label), compare_labels);
        for (int i = 0; i < file->variable_count; i++)
            if (file->variables[i].label_set && strcmp(file->variables[i].label_set, set->name) == 0)
                file->outline->columns[i].labels = labels;
    }
}

static fereg_status open_stata(source *input, const run_context *context, file_outline *outline, void **state,
                               fereg_error *error) {
    stata_file *file = *state = calloc(1, sizeof *file);
    (void)context;
    if (!file)
        return FAIL_NO_MEMORY(error);
    file->stream.input = input;
    file->outline = outline;
    TRY(stata_stream_open(&file->stream, error));
    const readstat_callbacks_t handlers = {
        .metadata = take_sizes, .variable = take_variable, .value_label = take_label};
    TRY(stata_parse(&file->stream, handlers, file, error));
    attach_labels(file);
    return FEREG_OK;
}

static void close_stata(void *state) {
    stata_file *file = state;
    if (!file)
        return;
    for (label_set *set = (label_set *)file->label_sets.bytes; set != sets_end(file); set++) {
        for (size_t i = 0; i < set->labels.size / sizeof(value_label); i++)
            free(((value_label *)set->labels.bytes)[i].text);
        buffer_free(&set->labels);
        free(set->name);
    }
    for (int i = 0; i < file->variable_count; i++)
        free(file->variables[i].label_set);
    free(file->variables);
    buffer_free(&file->label_sets);
    stata_stream_close(&file->stream);
    free(file);
}

const file_format STATA_FORMAT = {.place_word = "observation",
                                  .gives_used_columns_only = true,
                                  .recognises = is_stata,
                                  .open = open_stata,
                                  .read = read_stata_rows,
                                  .close = close_stata};
