#include "report/csv_cell.h"

#include <stdbool.h>
#include <string.h>

static const char DIGITS[] = "0123456789";

static const char *skip_sign(const char *text) {
    return text + (*text == '+' || *text == '-');
}

static bool is_number(const char *text) {
    text = skip_sign(text);
    const size_t whole = strspn(text, DIGITS);
    text += whole + (text[whole] == '.');
    const size_t fraction = strspn(text, DIGITS);
    text += fraction;
    if (whole + fraction == 0)
        return false;
    if (*text != 'e' && *text != 'E')
        return *text == '\0';
    text = skip_sign(text + 1);
    return *text != '\0' && text[strspn(text, DIGITS)] == '\0';
}

static bool looks_like_formula(const char *text) {
    text += strspn(text, " \t\r\n");
    return *text != '\0' && strchr("=+-@", *text) && !is_number(text);
}

/* Readers split on semicolons and tabs too, and trim spaces, unless the cell is quoted. */
static bool needs_quotes(const char *text) {
    const size_t plain = strcspn(text, ",;\t\"\r\n");
    return text[plain] != '\0' || (plain > 0 && (text[0] == ' ' || text[plain - 1] == ' '));
}

char *write_csv_cell(char *out, const char *text) {
    const bool quoted = needs_quotes(text);
    if (quoted)
        *out++ = '"';
    if (looks_like_formula(text))
        *out++ = '\'';
    for (; *text; text++) {
        if (*text == '"')
            *out++ = '"';
        *out++ = *text;
    }
    if (quoted)
        *out++ = '"';
    *out = '\0';
    return out;
}
