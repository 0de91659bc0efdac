/* All of a Stata file but its rows and long strings. Nothing is allocated for what the file does not hold. */
#include "base/error.h"
#include "base/numbers.h"
#include "io/stata/conventions.h"
#include "io/stata/stata.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIRST_TAGGED_VERSION = 117, LAST_VERSION = 121, MAP_ENTRIES = 14, LABELS_IN_MAP = 11 };

typedef struct {
    stata_file *file;
    file_schema *schema;
    stata_cursor cursor;
    uint64_t variable_count, row_count, labels_start;
} header_reader;

static bool is_tagged(const header_reader *reader) {
    return reader->file->version >= FIRST_TAGGED_VERSION;
}

/* The bytes of the fields that differ between versions. */
typedef struct {
    int variable_number, row_number, type, name, format, label;
} field_sizes;

static field_sizes sizes_in(int version) {
    if (version <= FIRST_TAGGED_VERSION)
        return (field_sizes){2, 4, version == FIRST_TAGGED_VERSION ? 2 : 1, 33, version == 113 ? 12 : 49, 81};
    return (field_sizes){version % 2 == 1 ? 4 : 2, 8, 2, 129, 57, 321};
}

/* ---- The start ---- */

static void read_untagged_start(header_reader *reader) {
    stata_cursor *cursor = &reader->cursor;
    reader->file->version = (int)take_unsigned(cursor, 1);
    cursor->is_big_endian = take_unsigned(cursor, 1) == 1;
    skip_items(cursor, 1, 2);
    reader->variable_count = take_unsigned(cursor, 2);
    reader->row_count = take_unsigned(cursor, 4);
    skip_items(cursor, 1, 81 + 18); /* the file's label and time */
}

static void read_version(header_reader *reader) {
    stata_cursor *cursor = &reader->cursor;
    char digits[4] = {0};
    expect_tag(cursor, "<header><release>");
    const span given = take_bytes(cursor, 3);
    memcpy(digits, given.at, given.length);
    const int version = reader->file->version = (int)strtol(digits, NULL, 10);
    if (require(cursor, version >= FIRST_TAGGED_VERSION, "its format has no number") &&
        version > LAST_VERSION)
        describe_error(&cursor->failure, FEREG_BAD_DATA,
                       "%s is in Stata's format %d, and fereg reads up to %d; write it with saveold",
                       source_name(cursor->input), version, LAST_VERSION);
}

static void read_tagged_start(header_reader *reader) {
    stata_cursor *cursor = &reader->cursor;
    read_version(reader);
    const field_sizes sizes = sizes_in(reader->file->version);
    expect_tag(cursor, "</release><byteorder>");
    cursor->is_big_endian = take_tag(cursor, "MSF");
    expect_tag(cursor, cursor->is_big_endian ? "</byteorder><K>" : "LSF</byteorder><K>");
    reader->variable_count = take_unsigned(cursor, sizes.variable_number);
    expect_tag(cursor, "</K><N>");
    reader->row_count = take_unsigned(cursor, sizes.row_number);
    expect_tag(cursor, "</N><label>");
    skip_items(cursor, 1, take_unsigned(cursor, reader->file->version == FIRST_TAGGED_VERSION ? 1 : 2));
    expect_tag(cursor, "</label><timestamp>");
    skip_items(cursor, 1, take_unsigned(cursor, 1));
    expect_tag(cursor, "</timestamp></header><map>");
    for (int i = 0; i < MAP_ENTRIES; i++) {
        const uint64_t start = take_unsigned(cursor, 8);
        reader->labels_start = i == LABELS_IN_MAP ? start : reader->labels_start;
    }
}

/* ---- Variables ---- */

typedef struct {
    const char *name;
    size_t width;
    uint64_t untagged_code, tagged_code;
} type_facts;

static const type_facts TYPES[] = {
    [STATA_BYTE] = {"byte", 1, 251, 65530},       [STATA_INT] = {"int", 2, 252, 65529},
    [STATA_LONG] = {"long", 4, 253, 65528},       [STATA_FLOAT] = {"float", 4, 254, 65527},
    [STATA_DOUBLE] = {"double", 8, 255, 65526},   [STATA_ALIAS] = {"alias", 0, 256, 65525},
    [STATA_LONG_STRING] = {"strL", 8, 256, 32768}};

/* Any other code is a string's length. */
static stata_variable variable_of_code(header_reader *reader, uint64_t code) {
    for (stata_type type = 0; type < COUNT_OF(TYPES); type++)
        if (code == (is_tagged(reader) ? TYPES[type].tagged_code : TYPES[type].untagged_code))
            return (stata_variable){.type = type, .width = TYPES[type].width};
    require(&reader->cursor, code >= 1 && code <= (is_tagged(reader) ? 2045 : 244), "a type is unknown");
    return (stata_variable){.type = STATA_STRING, .width = code};
}

/* Where the arrays begin that have an entry for each variable. */
typedef struct {
    int64_t types, names, formats, label_sets, labels;
} array_starts;

static int64_t pass_array(header_reader *reader, const char *tags, uint64_t count, int size) {
    expect_tag(&reader->cursor, is_tagged(reader) ? tags : "");
    const int64_t start = reader->cursor.position;
    skip_items(&reader->cursor, count, (uint64_t)size);
    return start;
}

static array_starts pass_arrays(header_reader *reader, field_sizes sizes) {
    const uint64_t count = reader->variable_count;
    array_starts starts;
    starts.types = pass_array(reader, "</map><variable_types>", count, sizes.type);
    starts.names = pass_array(reader, "</variable_types><varnames>", count, sizes.name);
    pass_array(reader, "</varnames><sortlist>", count + 1, sizes.variable_number);
    starts.formats = pass_array(reader, "</sortlist><formats>", count, sizes.format);
    starts.label_sets = pass_array(reader, "</formats><value_label_names>", count, sizes.name);
    starts.labels = pass_array(reader, "</value_label_names><variable_labels>", count, sizes.label);
    return starts;
}

static span entry_of(const char *array, int index, int size) {
    return text_in(array + (size_t)index * (size_t)size, (size_t)size);
}

static void read_variables(header_reader *reader) {
    stata_file *file = reader->file;
    stata_cursor *cursor = &reader->cursor;
    const field_sizes sizes = sizes_in(file->version);
    const array_starts starts = pass_arrays(reader, sizes);
    const int64_t end = cursor->position;
    cursor->position = starts.types;
    const char *arrays = take_bytes(cursor, (uint64_t)(end - starts.types)).at;
    if (!is_sound(cursor) || catalog_open(&file->columns, reader->schema, (int64_t)reader->variable_count,
                                          source_name(file->input), &cursor->failure) != FEREG_OK)
        return;
    file->variables = calloc(reader->variable_count, sizeof *file->variables);
    for (int i = 0; require_memory(cursor, file->variables) && i < (int)reader->variable_count; i++) {
        stata_variable *variable = &file->variables[i];
        *variable =
            variable_of_code(reader, unsigned_at(arrays + i * sizes.type, sizes.type, file->is_big_endian));
        variable->offset = file->row_bytes;
        file->row_bytes += variable->width;
        char string_type[32];
        snprintf(string_type, sizeof string_type, "str%zu", variable->width);
        const column_facts facts = {
            .name = entry_of(arrays + (starts.names - starts.types), i, sizes.name),
            .type = span_of(variable->type == STATA_STRING ? string_type : TYPES[variable->type].name),
            .label = entry_of(arrays + (starts.labels - starts.types), i, sizes.label),
            .label_set = entry_of(arrays + (starts.label_sets - starts.types), i, sizes.name),
            .is_text = variable->type >= STATA_LONG_STRING,
            .is_float = variable->type == STATA_FLOAT,
            .time = stata_time_scale(entry_of(arrays + (starts.formats - starts.types), i, sizes.format))};
        require_memory(cursor, catalog_describe(&file->columns, i, facts));
    }
}

/* ---- Characteristics: texts under a name, of a variable or of the whole file, _dta ---- */

/* NULL if there is none. */
static column_schema *column_called(const header_reader *reader, span name) {
    for (int i = 0; i < reader->schema->column_count; i++)
        if (spans_equal(name, span_of(reader->schema->columns[i].name)))
            return &reader->schema->columns[i];
    return NULL;
}

static void name_column(const header_reader *reader, span name, bool replaces, const char **named) {
    const column_schema *column = column_called(reader, name);
    if (column && (replaces || !*named))
        *named = column->name;
}

/* Stata's exact form of a double, with both parts in hexadecimal: +1.8000000000000X+001 is 3. Gives -1 unless
 * it is a positive int. */
static int whole_step(span text) {
    enum { DIGITS = 13 };
    char copy[sizeof "0000000000000X+000"], *end = NULL;
    if (!take_prefix(&text, "+1.") || text.length != sizeof copy - 1)
        return -1;
    snprintf(copy, sizeof copy, "%.*s", (int)text.length, text.at);
    const double fraction = ldexp((double)strtoull(copy, &end, 16), -4 * DIGITS);
    const double step = ldexp(1 + fraction, (int)strtol(copy + DIGITS + 1, NULL, 16));
    return end == copy + DIGITS && step >= 1 && step <= INT_MAX && step == floor(step) ? (int)step : -1;
}

/* xtset's own names come before the older iis and tis. */
static void take_file_characteristic(const header_reader *reader, span name, span text) {
    panel_setting *set = &reader->schema->xtset;
    if (spans_equal(name, span_of("_TSpanel")) || spans_equal(name, span_of("iis")))
        name_column(reader, text, *name.at == '_', &set->unit);
    else if (spans_equal(name, span_of("_TStvar")) || spans_equal(name, span_of("tis")))
        name_column(reader, text, *name.at == '_', &set->time);
    else if (spans_equal(name, span_of("_TSdelta")))
        set->step = whole_step(text);
}

/* Its length, the names of its owner and of itself, and its text. Those that matter here are short. */
static void read_characteristic(header_reader *reader) {
    stata_cursor *cursor = &reader->cursor;
    const size_t name_size = (size_t)sizes_in(reader->file->version).name, size = take_unsigned(cursor, 4);
    const size_t taken = (size_t)smaller((int64_t)size, 3 * (int64_t)name_size);
    const char *bytes = take_bytes(cursor, taken).at;
    if (is_sound(cursor) && taken > 2 * name_size) {
        const span owner = text_in(bytes, name_size), name = text_in(bytes + name_size, name_size),
                   text = text_in(bytes + 2 * name_size, taken - 2 * name_size);
        column_schema *column = spans_equal(name, span_of("_fv_base")) ? column_called(reader, owner) : NULL;
        if (column)
            require_memory(cursor, (column->base = region_printf(&reader->file->columns.memory, "%.*s",
                                                                 (int)text.length, text.at)));
        else if (spans_equal(owner, span_of("_dta")))
            take_file_characteristic(reader, name, text);
    }
    skip_items(cursor, 1, size - taken);
}

static void read_characteristics(header_reader *reader) {
    stata_cursor *cursor = &reader->cursor;
    expect_tag(cursor, is_tagged(reader) ? "</variable_labels><characteristics>" : "");
    while (is_tagged(reader) ? take_tag(cursor, "<ch>") : take_unsigned(cursor, 1) != 0) {
        read_characteristic(reader);
        expect_tag(cursor, is_tagged(reader) ? "</ch>" : "");
    }
    if (is_tagged(reader))
        expect_tag(cursor, "</characteristics><data>");
    else
        skip_items(cursor, 1, take_unsigned(cursor, 4));
    if (reader->schema->xtset.step < 0) /* no lag could be taken by such a step */
        reader->schema->xtset.time = NULL;
}

/* ---- From there to the value labels ---- */

static void pass_rows(header_reader *reader) {
    stata_file *file = reader->file;
    stata_cursor *cursor = &reader->cursor;
    file->rows_start = cursor->position;
    require(cursor, file->row_bytes > 0, "its rows are empty");
    skip_items(cursor, reader->row_count, file->row_bytes);
    reader->schema->expected_rows = file->row_count = (int64_t)reader->row_count;
    if (!is_tagged(reader))
        return;
    expect_tag(cursor, "</data><strls>");
    file->long_strings_start = cursor->position;
    if (!take_tag(cursor, "</strls>")) {
        skip_items(cursor, 1, reader->labels_start - strlen("</strls>") - (uint64_t)cursor->position);
        expect_tag(cursor, "</strls>");
    }
    expect_tag(cursor, "<value_labels>");
}

/* A set is its length and name; then a count, the texts' length, their offsets and values, and the texts. */
static void read_label_set(header_reader *reader) {
    enum { LARGEST_LONG = 2147483620 }; /* larger values stand for .a to .z */
    stata_cursor *cursor = &reader->cursor;
    const bool is_big_endian = cursor->is_big_endian;
    const size_t name_size = (size_t)sizes_in(reader->file->version).name, size = take_unsigned(cursor, 4);
    const span set = take_bytes(cursor, name_size + 3 + size);
    if (!require(cursor, size >= 8, "a set of value labels is too short"))
        return;
    const char *offsets = set.at + name_size + 3 + 8;
    const size_t count = unsigned_at(offsets - 8, 4, is_big_endian);
    const size_t text_size = unsigned_at(offsets - 4, 4, is_big_endian);
    require(cursor, 8 + 8 * count + text_size <= size, "a set of value labels is too short");
    for (size_t i = 0; is_sound(cursor) && i < count; i++) {
        const size_t offset = unsigned_at(offsets + 4 * i, 4, is_big_endian);
        const int32_t value = (int32_t)unsigned_at(offsets + 4 * (count + i), 4, is_big_endian);
        if (require(cursor, offset < text_size, "a value label is misplaced") && value <= LARGEST_LONG)
            require_memory(cursor,
                           catalog_add_label(&reader->file->columns, text_in(set.at, name_size), value,
                                             text_in(offsets + 8 * count + offset, text_size - offset)));
    }
}

static void read_value_labels(header_reader *reader) {
    stata_cursor *cursor = &reader->cursor;
    while (is_tagged(reader) ? take_tag(cursor, "<lbl>") : !is_at_end(cursor)) {
        read_label_set(reader);
        expect_tag(cursor, is_tagged(reader) ? "</lbl>" : "");
    }
    expect_tag(cursor, is_tagged(reader) ? "</value_labels></stata_dta>" : "");
    if (is_sound(cursor))
        require_memory(cursor, catalog_attach_labels(&reader->file->columns));
}

/* ---- The format ---- */

static bool is_stata(span head) {
    return take_prefix(&head, "<stata_dta>") || untagged_stata_version(head) >= 113;
}

static fereg_status open_stata(source *input, const run_context *context, file_schema *schema, void **state,
                               fereg_error *error) {
    stata_file *file = *state = calloc(1, sizeof *file);
    (void)context;
    if (!file)
        return FAIL_NO_MEMORY(error);
    file->input = input;
    header_reader reader = {.file = file, .schema = schema, .cursor = cursor_at(file, 0)};
    if (take_tag(&reader.cursor, "<stata_dta>"))
        read_tagged_start(&reader);
    else
        read_untagged_start(&reader);
    file->is_big_endian = reader.cursor.is_big_endian;
    read_variables(&reader);
    read_characteristics(&reader);
    pass_rows(&reader);
    read_value_labels(&reader);
    return finish_cursor(&reader.cursor, error);
}

static void close_stata(void *state) {
    stata_file *file = state;
    if (!file)
        return;
    catalog_free(&file->columns);
    free(file->variables);
    free(file);
}

const file_format STATA_FORMAT = {.place_word = "observation",
                                  .needs_seeking = true,
                                  .recognises = is_stata,
                                  .open = open_stata,
                                  .read = read_stata_rows,
                                  .close = close_stata};
