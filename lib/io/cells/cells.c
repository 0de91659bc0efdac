#include "io/cells/cells.h"

#include "base/numbers.h"
#include "base/text/unicode.h"

static const char *const MISSING_WORDS[] = {"NA", "N/A", "NaN", "NULL", "#N/A"};
enum { LONGEST_MISSING_WORD = 4 };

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

bool decode_content(cell_content content, buffer *text) {
    if (!buffer_reserve(text, 3 * content.text.length + 1))
        return false;
    const char *end = write_clean_text(text->bytes, content.text);
    char *out = text->bytes;
    for (const char *at = text->bytes; at < end; at++) {
        at += content.quoted && at[0] == '"' && at[1] == '"';
        *out++ = *at;
    }
    *out = '\0';
    text->size = (size_t)(out - text->bytes);
    return true;
}

bool is_usual_missing_mark(span text) {
    if (text.length == 0 || text.length > LONGEST_MISSING_WORD)
        return text.length == 0;
    if (text.at[0] == '.')
        return text.length == 1 || (text.length == 2 && text.at[1] >= 'a' && text.at[1] <= 'z');
    for (size_t i = 0; i < COUNT_OF(MISSING_WORDS); i++)
        if (text.at[0] == MISSING_WORDS[i][0] && spans_equal(text, span_of(MISSING_WORDS[i])))
            return true;
    return false;
}

bool is_chosen_missing_mark(span text, const read_options *options) {
    for (size_t i = 0; i < options->missing_marks.count; i++)
        if (spans_equal(text, span_of(options->missing_marks.texts[i])))
            return true;
    return false;
}

bool is_missing_number(span text, const read_options *options) {
    if (is_usual_missing_mark(text) || is_chosen_missing_mark(text, options))
        return true;
    for (size_t i = 0; i < COUNT_OF(MISSING_WORDS) && text.length <= LONGEST_MISSING_WORD; i++)
        if (equal_ignoring_case(text, span_of(MISSING_WORDS[i])))
            return true;
    return false;
}
