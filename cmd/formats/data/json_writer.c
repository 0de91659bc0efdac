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

void put_literal(json *to, const char *key, const char *literal) {
    fputs(to->needs_comma ? ", " : "", to->out);
    if (key) {
        fputc('"', to->out);
        fputs(key, to->out);
        fputs("\": ", to->out);
    }
    fputs(literal, to->out);
    to->needs_comma = *literal != '{' && *literal != '[';
}

void close_with(json *to, char bracket) {
    fputc(bracket, to->out);
    to->needs_comma = true;
}

void put_text(json *to, const char *key, const char *text) {
    put_literal(to, key, text ? "\"" : "null");
    if (text) {
        put_escaped(to->out, text, escape_json);
        fputc('"', to->out);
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
