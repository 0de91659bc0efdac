/* Words and brackets of a Stata line. */
#include "formula/stata/reader.h"

#include "base/text/number.h"

int offset_of(const stata_reader *line, const char *at) {
    return (int)(at - line->in->text);
}

bool has_more(stata_reader *line) {
    while (line->at < line->end && strchr(" \t\r\n", *line->at))
        line->at++;
    return line->at < line->end;
}

bool accept_text(stata_reader *line, const char *text) {
    span rest = span_between(has_more(line) ? line->at : line->end, line->end);
    const bool found = take_prefix(&rest, text);
    line->at = rest.at;
    return found;
}

bool is_word_byte(char byte) {
    const int letter = byte | 0x20;
    return (letter >= 'a' && letter <= 'z') || is_digit(byte) || byte == '_' || (unsigned char)byte >= 0x80;
}

span take_word(stata_reader *line) {
    const char *first = has_more(line) ? line->at : line->end;
    while (line->at < line->end && is_word_byte(*line->at))
        line->at++;
    return span_between(first, line->at);
}

const char *kept_span(const stata_reader *line, span text) {
    return KEPT_TEXT(line->in, "%.*s", (int)text.length, text.at);
}

void expect_end(stata_reader *line, const char *wanted) {
    if (has_more(line))
        FAIL_AT(line, line->at, "expected %s", wanted);
}

bool abbreviates(span word, const char *name) {
    size_t i = 0;
    while (i < word.length && name[i] && word.at[i] == (name[i] | 0x20))
        i++;
    return i == word.length && !(name[i] >= 'A' && name[i] <= 'Z');
}

const char *find_outside(const stata_reader *line, const char *bytes) {
    int depth = 0;
    bool is_quoted = false;
    for (const char *at = line->at; at < line->end; at++) {
        if (!is_quoted && depth == 0 && strchr(bytes, *at))
            return at;
        is_quoted ^= *at == '"';
        depth += is_quoted ? 0 : (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
    }
    return line->end;
}

span take_brackets(stata_reader *line) {
    const char *open = line->at++, *close = find_outside(line, *open == '(' ? ")" : "]");
    if (close == line->end)
        FAIL_AT(line, open, "this bracket is not closed");
    line->at = close + 1;
    return span_between(open + 1, close);
}

span enter_part(stata_reader *line, span part) {
    const span before = span_between(line->at, line->end);
    line->at = part.at;
    line->end = part.at + part.length;
    return before;
}
