#include "json_writer.h"

#include "../text.h"
#include "base/number_text.h"

#include <math.h>

static bool escape_json(FILE *out, uint32_t character) {
    if (character == '"' || character == '\\')
        return fprintf(out, "\\%c", (int)character) != 0;
    const bool may_end_a_line = character < ' ' || (character >= 0x7f && character < 0xa0) ||
                                character == 0x2028 || character == 0x2029;
    return may_end_a_line && fprintf(out, "\\u%04x", character) != 0;
}

/* Under --by, writing results is the longest part that has only one thread. */
static void put_plain(FILE *out, const char *text) {
    for (; *text; text++)
        putc_unlocked(*text, out);
}

void put_literal(json *to, const char *key, const char *literal) {
    put_plain(to->out, to->needs_comma ? ", " : "");
    if (key) {
        put_plain(to->out, "\"");
        put_plain(to->out, key);
        put_plain(to->out, "\": ");
    }
    put_plain(to->out, literal);
    to->needs_comma = *literal != '{' && *literal != '[';
}

void close_with(json *to, char bracket) {
    putc_unlocked(bracket, to->out);
    to->needs_comma = true;
}

void put_text(json *to, const char *key, const char *text) {
    put_literal(to, key, text ? "\"" : "null");
    if (text) {
        put_escaped(to->out, text, escape_json);
        putc_unlocked('"', to->out);
    }
}

void put_number(json *to, const char *key, double value) {
    char text[NUMBER_TEXT_SIZE];
    write_double(text, value);
    put_literal(to, key, isfinite(value) ? text : "null");
}

void put_count(json *to, const char *key, int64_t value) {
    char text[NUMBER_TEXT_SIZE];
    write_integer(text, value);
    put_literal(to, key, text);
}

void put_truth(json *to, const char *key, bool value) {
    put_literal(to, key, value ? "true" : "false");
}
