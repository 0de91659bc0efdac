/* A result as one JSON object on one line, written by a walk over its table of fields. */
#include "base/text/number_text.h"
#include "report/formats.h"
#include "report/result.h"
#include "report/text.h"

#include <math.h>
#include <string.h>

/* Under --by, writing results is the longest part that has only one thread. So the many short pieces gather
 * here, and reach the stream together. */
typedef struct {
    FILE *out;
    bool needs_comma;
    size_t size;
    char gathered[4096];
} json;

static void send_gathered(json *to) {
    fwrite_unlocked(to->gathered, 1, to->size, to->out);
    to->size = 0;
}

static inline void put_plain(json *to, const char *text) {
    const size_t length = strlen(text);
    if (length > sizeof to->gathered - to->size) {
        send_gathered(to);
        fputs(text, to->out);
    } else {
        memcpy(to->gathered + to->size, text, length);
        to->size += length;
    }
}

/* `key` is NULL in an array. */
static void put_literal(json *to, const char *key, const char *literal) {
    if (key) {
        put_plain(to, to->needs_comma ? ", \"" : "\"");
        put_plain(to, key);
        put_plain(to, "\": ");
    } else if (to->needs_comma) {
        put_plain(to, ", ");
    }
    put_plain(to, literal);
    to->needs_comma = true;
}

static void open_with(json *to, const char *key, char bracket) {
    put_literal(to, key, (char[]){bracket, '\0'});
    to->needs_comma = false;
}

static void close_with(json *to, char bracket) {
    put_plain(to, (char[]){bracket, '\0'});
    to->needs_comma = true;
}

static bool escape_json(FILE *out, uint32_t character) {
    if (character == '"' || character == '\\')
        return fprintf(out, "\\%c", (int)character) != 0;
    const bool may_end_a_line = character < ' ' || (character >= 0x7f && character < 0xa0) ||
                                character == 0x2028 || character == 0x2029;
    return may_end_a_line && fprintf(out, "\\u%04x", character) != 0;
}

static bool is_plain(const char *text) {
    while (*text >= ' ' && *text <= '~' && *text != '"' && *text != '\\')
        text++;
    return !*text;
}

static void put_text(json *to, const char *key, const char *text) {
    put_literal(to, key, text ? "\"" : "null");
    if (!text)
        return;
    if (is_plain(text)) {
        put_plain(to, text);
    } else {
        send_gathered(to);
        put_escaped(to->out, text, escape_json);
    }
    put_plain(to, "\"");
}

/* JSON has no infinity and no NaN. */
static void put_number(json *to, const char *key, double value) {
    char text[NUMBER_TEXT_SIZE] = "null";
    if (isfinite(value))
        write_double(text, value);
    put_literal(to, key, text);
    if (key && isinf(value)) {
        put_plain(to, ", \"");
        put_plain(to, key);
        put_plain(to, value < 0 ? INFINITE_ENDING "\": -1" : INFINITE_ENDING "\": 1");
    }
}

static void put_integer(json *to, const char *key, int64_t value) {
    char text[NUMBER_TEXT_SIZE];
    write_integer(text, value);
    put_literal(to, key, text);
}

/* ---- The walk ---- */

static int64_t integer_at(const void *at, size_t size) {
    return size == sizeof(bool)  ? *(const bool *)at
           : size == sizeof(int) ? *(const int *)at
                                 : *(const int64_t *)at;
}

static void put_field(json *to, const char *key, const result_field *field, const char *holder);
static void put_fields(json *to, const result_field *fields, const char *holder);

/* Without brackets, a struct that has a key of its own is written as its only field. */
static void put_struct(json *to, const char *key, const result_field *field, const char *holder) {
    if (*field->brackets) {
        open_with(to, key, field->brackets[0]);
        put_fields(to, field->fields, holder);
        close_with(to, field->brackets[1]);
    } else if (key) {
        put_field(to, key, field->fields, holder);
    } else {
        put_fields(to, field->fields, holder);
    }
}

static void put_list(json *to, const char *key, const result_field *field, const char *elements,
                     size_t count) {
    open_with(to, key, '[');
    for (size_t i = 0; i < count; i++)
        put_struct(to, NULL, field, elements + i * field->size);
    close_with(to, ']');
}

static void put_matrix(json *to, const result_field *field, const char *elements, size_t rows) {
    open_with(to, field->key, '[');
    for (size_t row = 0; row < rows; row++)
        put_list(to, NULL, field, elements + row * rows * field->size, rows);
    close_with(to, ']');
}

static void put_option(json *to, const fereg_given_option *option) {
    put_text(to, NULL, option->name);
    put_plain(to, ": ");
    to->needs_comma = false;
    if (option->value_count == 0)
        put_literal(to, NULL, "true");
    if (option->is_repeatable)
        open_with(to, NULL, '[');
    for (size_t i = 0; i < option->value_count; i++)
        put_text(to, NULL, option->values[i]);
    if (option->is_repeatable)
        close_with(to, ']');
}

static void put_options(json *to, const char *key, const fereg_given_option *options, size_t count) {
    open_with(to, key, '{');
    for (size_t i = 0; i < count; i++)
        put_option(to, &options[i]);
    close_with(to, '}');
}

static void put_field(json *to, const char *key, const result_field *field, const char *holder) {
    const void *at = holder + field->offset;
    const char *const *pointer = at;
    switch (field->kind) {
    case NUMBER_FIELD:
        put_number(to, key, *(const double *)at);
        break;
    case INTEGER_FIELD:
        put_integer(to, key, integer_at(at, field->size));
        break;
    case TRUTH_FIELD:
        put_literal(to, key, *(const bool *)at ? "true" : "false");
        break;
    case CHOICE_FIELD:
        put_text(to, key, field->names[integer_at(at, field->size)]);
        break;
    case TEXT_FIELD:
        put_text(to, key, *pointer);
        break;
    case CHARACTERS_FIELD:
        put_text(to, key, at);
        break;
    case GROUP_FIELD:
        put_struct(to, key, field, at);
        break;
    case POINTER_FIELD:
        if (*pointer)
            put_struct(to, key, field, *pointer);
        break;
    case LIST_FIELD:
        put_list(to, key, field, *pointer, element_count(field, holder));
        break;
    case MATRIX_FIELD:
        put_matrix(to, field, *pointer, *(const size_t *)(holder + field->count_offset));
        break;
    case OPTIONS_FIELD:
        put_options(to, key, *(const fereg_given_option *const *)at, element_count(field, holder));
        break;
    case PRESENCE_FIELD:
    case NO_FIELD:
        break;
    }
}

static bool is_written(const result_field *field, const char *holder) {
    return (!field->applies || field->applies(holder)) &&
           (field->rule != WRITTEN_UNLESS_EMPTY || element_count(field, holder) > 0);
}

static void put_fields(json *to, const result_field *fields, const char *holder) {
    for (const result_field *field = fields; field->kind != NO_FIELD; field++) {
        if (is_written(field, holder))
            put_field(to, field->key, field, holder);
        else if (field->rule == WRITTEN_OR_NULL)
            put_literal(to, field->key, "null");
    }
}

void write_json(FILE *out, const fereg_result *result) {
    json to = {.out = out};
    open_with(&to, NULL, '{');
    put_integer(&to, "schema", SCHEMA);
    put_fields(&to, RESULT_FIELDS, (const char *)result);
    put_plain(&to, "}\n");
    send_gathered(&to);
}
