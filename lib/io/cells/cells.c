#include "io/cells/cells.h"

#include "base/text/number.h"

static bool is_padding(char byte) {
    return (unsigned char)byte <= ' ';
}

span trim(span text) {
    do {
        while (text.length > 0 && is_padding(text.at[0]))
            text = span_after(text, 1);
        while (text.length > 0 && is_padding(text.at[text.length - 1]))
            text.length--;
    } while (take_prefix(&text, "\u00a0") || take_suffix(&text, "\u00a0"));
    return text;
}

static bool is_bare(char byte) {
    return (signed char)byte > '"';
}

cell_content content_of(span cell) {
    if (cell.length > 0 && is_bare(cell.at[0]) && is_bare(cell.at[cell.length - 1]))
        return (cell_content){cell, false};
    cell = trim(cell);
    return is_quoted(cell) ? (cell_content){trim(inside_quotes(cell)), true} : (cell_content){cell, false};
}

char *write_unquoted(char *out, cell_content content) {
    for (const char *at = content.text.at, *end = at + content.text.length; at < end; at++) {
        at += content.quoted && at[0] == '"' && at + 1 < end && at[1] == '"';
        *out++ = *at;
    }
    return out;
}

text_outcome decode_cell(text_decoder *decoder, cell_content content, buffer *text) {
    const text_outcome outcome = decode_text(decoder, content.text, text);
    if (outcome == TEXT_NO_MEMORY)
        return outcome;
    content.text = trim(buffer_span(text)); /* other encodings have their own no-break spaces */
    char *out = write_unquoted(text->bytes, content);
    *out = '\0';
    text->size = (size_t)(out - text->bytes);
    return outcome;
}

bool decode_content(cell_content content, buffer *text) {
    text_decoder decoder = {0};
    const bool fits = decode_cell(&decoder, content, text) != TEXT_NO_MEMORY;
    text_decoder_close(&decoder);
    return fits;
}

/* ---- Marks of a missing value ---- */

bool is_word(span text, const char *capitals) {
    size_t i = 0;
    while (i < text.length && capitals[i] &&
           (text.at[i] == capitals[i] || (text.at[i] >= 'a' && text.at[i] - 'a' + 'A' == capitals[i])))
        i++;
    return i == text.length && !capitals[i];
}

static bool is_one_of(span text, const char *const *capitals) {
    while (*capitals && !is_word(text, *capitals))
        capitals++;
    return *capitals != NULL;
}

/* Those of Excel, then Google Sheets' own, then the commonest in Excel's German, French and Spanish. */
static const char *const SPREADSHEET_ERRORS[] = {
    "#N/A",          "#DIV/0!", "#VALUE!",  "#REF!",     "#NAME?",    "#NUM!",  "#NULL!",
    "#SPILL!",       "#CALC!",  "#FIELD!",  "#BLOCKED!", "#CONNECT!", "#BUSY!", "#UNKNOWN!",
    "#GETTING_DATA", "#ERROR!", "#NV",      "#WERT!",    "#BEZUG!",   "#ZAHL!", "#VALEUR!",
    "#NOMBRE!",      "#N/D",    "#¡DIV/0!", "#¡VALOR!",  "#¡REF!",    NULL};

/* LibreOffice numbers its other errors, from Err:501 on. */
static bool is_numbered_error(span text) {
    return text.length == 7 && is_word((span){text.at, 5}, "ERR:5") && is_digit(text.at[5]) &&
           is_digit(text.at[6]);
}

/* Every cell of text comes here, so nearly all must be turned away by their first byte. */
static bool is_mark_in_any_case(span text) {
    static const char *const WORDS[] = {"NA", "N/A", "NAN", "NULL", NULL};
    if (text.length == 0)
        return true;
    switch (text.at[0]) {
    case 'n':
    case 'N':
        return text.length <= 4 && is_one_of(text, WORDS);
    case '.':
        return text.length == 1 ||
               (text.length == 2 && (text.at[1] | ' ') >= 'a' && (text.at[1] | ' ') <= 'z');
    case '#':
        return is_one_of(text, SPREADSHEET_ERRORS);
    case 'e':
    case 'E':
        return is_numbered_error(text);
    case '<':
        return is_word(text, "<NA>");
    case '\\':
        return is_word(text, "\\N");
    default:
        return false;
    }
}

/* Na is sodium, Nan a province of Thailand, and na a word of several languages. */
bool is_usual_missing_mark(span text) {
    return is_mark_in_any_case(text) && !spans_equal(text, span_of("na")) &&
           !spans_equal(text, span_of("Na")) && !spans_equal(text, span_of("Nan"));
}

bool is_chosen_missing_mark(span text, const read_options *options) {
    for (size_t i = 0; i < options->missing_marks.count; i++)
        if (spans_equal(text, span_of(options->missing_marks.texts[i])))
            return true;
    return false;
}

bool is_missing_number(span text, const read_options *options) {
    static const char *const WORDS[] = {"..", "-", "NONE", "N.A.", NULL};
    return is_mark_in_any_case(text) ||
           (text.length <= 4 && !is_digit(text.at[0]) && is_one_of(text, WORDS)) ||
           is_chosen_missing_mark(text, options);
}
