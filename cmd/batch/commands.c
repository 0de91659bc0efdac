#include "commands.h"

#include "../common.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *rest;
    int line;          /* of `rest` */
    bool is_cut_short; /* the text has ended where a line was to go on */
    const char *fault;
    int fault_line;
} batch_reader;

static bool take(batch_reader *reader, const char *prefix) {
    const size_t length = strlen(prefix);
    const bool found = strncmp(reader->rest, prefix, length) == 0;
    reader->rest += found ? length : 0;
    return found;
}

static bool take_newline(batch_reader *reader) {
    const bool found = take(reader, "\r\n") || take(reader, "\n") || take(reader, "\r");
    reader->line += found;
    return found;
}

static bool take_continuation(batch_reader *reader) {
    batch_reader after = *reader;
    if (!take(&after, "\\") || !take_newline(&after))
        return false;
    *reader = after;
    reader->is_cut_short = !*reader->rest;
    return true;
}

static bool is_at(const batch_reader *reader, const char *bytes) {
    return *reader->rest && strchr(bytes, *reader->rest);
}

static bool is_at_end(const batch_reader *reader) {
    return !*reader->rest || is_at(reader, "\r\n");
}

static void skip_space(batch_reader *reader) {
    while (take(reader, " ") || take(reader, "\t") || take_continuation(reader))
        continue;
}

static void skip_to_end(batch_reader *reader) {
    reader->rest += strcspn(reader->rest, "\r\n");
}

static void copy_byte(batch_reader *reader, string *out) {
    append_bytes(out, reader->rest++, 1);
}

static void note_fault(batch_reader *reader, int line, const char *fault) {
    reader->fault = fault;
    reader->fault_line = line;
}

static bool is_before_option(const batch_reader *reader) {
    return is_at(reader, " \t") && strncmp(reader->rest + 1, "--", 2) == 0 && reader->rest[3] >= 'a' &&
           reader->rest[3] <= 'z';
}

/* ---- A shell's words ---- */

static void copy_quoted(batch_reader *reader, string *out) {
    const char quote[] = {*reader->rest++, '\0'};
    const bool has_escapes = *quote == '"';
    while (!take(reader, quote)) {
        if (is_at_end(reader)) {
            note_fault(reader, reader->line, "a quote is not closed");
            return;
        }
        if (has_escapes && take_continuation(reader))
            continue;
        reader->rest +=
            has_escapes && *reader->rest == '\\' && reader->rest[1] && strchr("\"\\$`", reader->rest[1]);
        copy_byte(reader, out);
    }
}

static void copy_word(batch_reader *reader, string *out) {
    while (!is_at_end(reader) && !is_at(reader, " \t")) {
        if (is_at(reader, "\"'")) {
            copy_quoted(reader, out);
        } else if (!take_continuation(reader)) {
            reader->rest += *reader->rest == '\\' && reader->rest[1];
            copy_byte(reader, out);
        }
    }
    append_bytes(out, "", 1);
}

/* Reads them to the end of the line. */
static void read_words(batch_reader *reader, batch_command *command) {
    string words = {0};
    for (skip_space(reader); !is_at_end(reader) && !is_at(reader, "#"); skip_space(reader)) {
        copy_word(reader, &words);
        command->word_count++;
    }
    command->words = words.bytes;
    command->words_size = words.length;
    skip_to_end(reader);
    take_newline(reader);
}

static char *read_typed_formula(batch_reader *reader) {
    string formula = {0};
    for (char quote = 0; !is_at_end(reader);) {
        if (!quote && (is_before_option(reader) || (is_at(reader, " \t") && reader->rest[1] == '#')))
            break;
        if (take_continuation(reader))
            continue;
        if (quote ? *reader->rest == quote : is_at(reader, "\"'`"))
            quote = (char)(quote ? 0 : *reader->rest);
        copy_byte(reader, &formula);
    }
    trim_end(&formula);
    return formula.bytes;
}

/* ---- Stata's commands ---- */

/* These comments nest, as they do in Stata. */
static void skip_block_comment(batch_reader *reader) {
    const int first_line = reader->line;
    for (int depth = 1; depth > 0;) {
        if (!*reader->rest) {
            note_fault(reader, first_line, "a comment that begins with /* is not closed");
            reader->is_cut_short = true;
            return;
        }
        if (take(reader, "*/"))
            depth--;
        else if (take(reader, "/*"))
            depth++;
        else if (!take_newline(reader))
            reader->rest++;
    }
}

/* Two slashes begin a comment only between words, so that a path may hold them. */
static bool take_comment(batch_reader *reader, bool is_between_words) {
    if (take(reader, "/*")) {
        skip_block_comment(reader);
    } else if (take(reader, "///")) {
        skip_to_end(reader);
        take_newline(reader);
        reader->is_cut_short = !*reader->rest;
    } else if (is_between_words && take(reader, "//")) {
        skip_to_end(reader);
    } else {
        return false;
    }
    return true;
}

const char *skip_prefixes(const char *command) {
    while (take_keyword(&command, "QUIetly") || take_keyword(&command, "NOIsily") ||
           take_keyword(&command, "CAPture"))
        take_text(&command, ":");
    return skip_blanks(command);
}

/* A remark and the definition of a macro have no options, so dashes are part of their text. */
static bool takes_options(const char *command) {
    command = skip_prefixes(command);
    return *command != '*' && !take_keyword(&command, "LOCal") && !take_keyword(&command, "GLobal");
}

static char *read_stata_command(batch_reader *reader) {
    const bool has_options = takes_options(reader->rest), is_remark = is_at(reader, "*");
    string text = {0};
    for (bool is_quoted = false; !is_at_end(reader);) {
        if (!is_quoted && has_options && is_before_option(reader))
            break;
        if (!is_remark && take_continuation(reader))
            continue;
        if (!is_quoted &&
            take_comment(reader, text.length > 0 && strchr(" \t,)", text.bytes[text.length - 1]))) {
            append_text(&text, " ");
            continue;
        }
        is_quoted ^= *reader->rest == '"' && !is_remark;
        copy_byte(reader, &text);
    }
    trim_end(&text);
    return text.bytes;
}

/* ---- Which of the two a line is ---- */

/* A formula's name, as in `owner's pay`, has two backticks, and a macro one backtick and one apostrophe. */
static bool begins_with_quoted_name(const char *line) {
    int surplus = 0;
    for (const char *at = line; *at && !strchr("\r\n", *at); at++)
        surplus += (*at == '`') - (*at == '\'');
    return *line == '`' && surplus > 0;
}

/* A formula's first word is its outcome, or a function in it, so an operator or a bracket follows. A
 * command's first word is followed by another, by a comment or by nothing. */
static bool is_stata_command(batch_reader ahead) {
    if (is_at(&ahead, "\"'#-") || is_at_end(&ahead) || begins_with_quoted_name(ahead.rest))
        return false;
    if (is_at(&ahead, "*"))
        return true;
    while (name_length(ahead.rest) > 0 || is_at(&ahead, ".:`'${}"))
        ahead.rest += name_length(ahead.rest) > 0 ? name_length(ahead.rest) : 1;
    skip_space(&ahead);
    if (take(&ahead, "\"") || take(&ahead, "'"))
        return !take_text(&ahead.rest, "~");
    return is_at_end(&ahead) || name_length(ahead.rest) > 0 || is_at(&ahead, "`${,:;") ||
           take(&ahead, "//") || take(&ahead, "/*") || take(&ahead, "++") || take(&ahead, "--");
}

static batch_command read_command(batch_reader *reader, bool is_typed) {
    reader->fault = NULL;
    do
        skip_space(reader);
    while (take_comment(reader, true));
    batch_command command = {.line = reader->line, .is_stata = is_stata_command(*reader)};
    if (command.is_stata)
        command.text = read_stata_command(reader);
    else if (is_typed && !is_at_end(reader) && !is_at(reader, "\"'#-"))
        command.text = read_typed_formula(reader);
    read_words(reader, &command);
    command.fault = reader->fault;
    command.line = reader->fault ? reader->fault_line : command.line;
    return command;
}

/* ---- The list ---- */

static bool is_remark_or_empty(const batch_command *command) {
    return command->is_stata ? *command->text == '*' : !command->text && command->word_count == 0;
}

static void match_braces(command_list *commands) {
    size_t *open = or_exit(calloc(commands->count + 1, sizeof *open)), depth = 0;
    for (size_t i = 0; i < commands->count; i++) {
        const char *text = commands->all[i].is_stata ? commands->all[i].text : "";
        if (strcmp(text, "}") == 0 && depth > 0)
            commands->all[open[--depth]].block_end = i;
        else if (*text && text[strlen(text) - 1] == '{')
            open[depth++] = i;
    }
    commands->is_unfinished |= depth > 0;
    if (depth > 0)
        commands->all[open[0]].fault = "this { is not closed by a line that holds only }";
    free(open);
}

command_list read_commands(const char *text, bool is_typed) {
    batch_reader reader = {.rest = text, .line = 1};
    command_list commands = {0};
    while (*reader.rest) {
        const batch_command command = read_command(&reader, is_typed);
        if (!command.fault && is_remark_or_empty(&command)) {
            free(command.text);
            continue;
        }
        commands.all = with_room(commands.all, commands.count, sizeof command);
        commands.all[commands.count++] = command;
    }
    commands.is_unfinished = reader.is_cut_short;
    match_braces(&commands);
    return commands;
}

void command_list_free(command_list *commands) {
    for (size_t i = 0; i < commands->count; i++) {
        free(commands->all[i].text);
        free(commands->all[i].words);
    }
    free(commands->all);
}
