#include "words.h"

static bool take_newline(word_reader *reader) {
    const bool found = take_prefix(&reader->rest, "\r\n") || take_prefix(&reader->rest, "\n") ||
                       take_prefix(&reader->rest, "\r");
    reader->line += found;
    return found;
}

static bool take_continuation(word_reader *reader) {
    word_reader after = *reader;
    const bool found = take_prefix(&after.rest, "\\") && take_newline(&after);
    *reader = found ? after : *reader;
    return found;
}

static bool is_at(const word_reader *reader, const char *bytes) {
    return reader->rest.length > 0 && *reader->rest.at && strchr(bytes, *reader->rest.at);
}

static bool is_at_end(const word_reader *reader) {
    return reader->rest.length == 0 || is_at(reader, "\r\n");
}

static char take_byte(word_reader *reader) {
    reader->rest = span_after(reader->rest, 1);
    return reader->rest.at[-1];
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
    while (take_prefix(&reader->rest, " ") || take_prefix(&reader->rest, "\t") || take_continuation(reader))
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
