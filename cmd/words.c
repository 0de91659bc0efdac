#include "words.h"

#include "fereg.h"

#include <string.h>

static bool take(word_reader *reader, const char *prefix) {
    const size_t length = strlen(prefix);
    const bool found = strncmp(reader->rest, prefix, length) == 0;
    reader->rest += found ? length : 0;
    return found;
}

static bool take_newline(word_reader *reader) {
    const bool found = take(reader, "\r\n") || take(reader, "\n") || take(reader, "\r");
    reader->line += found;
    return found;
}

static bool take_continuation(word_reader *reader) {
    word_reader after = *reader;
    const bool found = take(&after, "\\") && take_newline(&after);
    *reader = found ? after : *reader;
    return found;
}

static bool is_at(const word_reader *reader, const char *bytes) {
    return *reader->rest && strchr(bytes, *reader->rest);
}

static bool is_at_end(const word_reader *reader) {
    return !*reader->rest || is_at(reader, "\r\n");
}

static char take_byte(word_reader *reader) {
    return *reader->rest++;
}

static bool copy_quoted(word_reader *reader, char quote, char **out) {
    while (!is_at_end(reader)) {
        if (quote == '"' && take_continuation(reader))
            continue;
        const char byte = take_byte(reader);
        if (byte == quote)
            return true;
        *(*out)++ =
            (char)(quote == '"' && byte == '\\' && is_at(reader, "\"\\$`") ? take_byte(reader) : byte);
    }
    return false;
}

word_outcome read_word(word_reader *reader, char *word) {
    while (take(reader, " ") || take(reader, "\t") || take_continuation(reader))
        continue;
    if (is_at(reader, "#"))
        while (!is_at_end(reader))
            take_byte(reader);
    if (is_at_end(reader)) {
        take_newline(reader);
        return END_OF_LINE;
    }
    while (!is_at_end(reader) && !is_at(reader, " \t")) {
        if (take_continuation(reader))
            continue;
        const char byte = take_byte(reader);
        if (byte != '"' && byte != '\'')
            *word++ = (char)(byte == '\\' && !is_at_end(reader) ? take_byte(reader) : byte);
        else if (!copy_quoted(reader, byte, &word))
            return OPEN_QUOTE;
    }
    *word = '\0';
    return GOT_WORD;
}

bool is_continued(const char *line, size_t length) {
    length -= length > 0 && line[length - 1] == '\r';
    return (length > 0 && line[length - 1] == '\\') || memmem(line, length, " ///", 4);
}

/* An option, or a comment, after a blank. */
static bool is_past_formula(word_reader reader, bool is_stata) {
    if (!take(&reader, " ") && !take(&reader, "\t"))
        return false;
    return (!is_stata && is_at(&reader, "#")) ||
           (take(&reader, "--") && is_at(&reader, "abcdefghijklmnopqrstuvwxyz"));
}

static void copy_bare_formula(word_reader *reader, bool is_stata, char *out) {
    const char *first = out, *line = out;
    for (char quote = 0; quote || !is_past_formula(*reader, is_stata);) {
        if (take_continuation(reader))
            continue;
        if (is_at_end(reader)) {
            if (!is_stata || !is_continued(line, (size_t)(out - line)) || !take_newline(reader))
                break;
            *out++ = '\n';
            line = out;
            continue;
        }
        const bool is_quote = quote ? *reader->rest == quote : is_at(reader, "\"'`");
        *out = take_byte(reader);
        quote = (char)(!is_quote ? quote : quote ? 0 : *out);
        out++;
    }
    while (out > first && (out[-1] == ' ' || out[-1] == '\t'))
        out--;
    *out = '\0';
}

bool read_bare_formula(word_reader *reader, bool takes_any, char *formula) {
    word_reader after = *reader;
    while (is_at(&after, " \t"))
        take_byte(&after);
    if (is_at_end(&after) || is_at(&after, "\"'#-"))
        return false;
    const word_reader start = after;
    copy_bare_formula(&after, true, formula);
    if (!fereg_is_stata_line(formula)) {
        if (!takes_any)
            return false;
        after = start;
        copy_bare_formula(&after, false, formula);
    }
    *reader = after;
    return true;
}
