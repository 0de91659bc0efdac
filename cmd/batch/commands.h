/* Splits the text of a batch into commands. A command is a formula or one of Stata's, and then options.
 *
 * Stata's rules for comments hold within a command of Stata's, up to its first option. A shell's rules for
 * quotes, backslashes and comments hold for the options and for a formula, but nothing is expanded. */
#ifndef FEREG_CMD_BATCH_COMMANDS_H
#define FEREG_CMD_BATCH_COMMANDS_H

#include "text.h"

typedef struct {
    int line;      /* on which it begins, from 1 */
    bool is_stata; /* so that its macros are read */
    char *text;    /* without comments and on one line; NULL for a formula that is among the words */
    char *words;   /* one after another, each terminated; NULL if there are none */
    int word_count;
    size_t words_size;
    size_t block_end;  /* if it ends with `{`, the place of the `}` that closes it; otherwise 0 */
    const char *fault; /* why it could not be read, or NULL */
} batch_command;

typedef struct {
    batch_command *all;
    size_t count;
    bool is_unfinished; /* the text ends within a comment, a block or a continued line */
} command_list;

/* At the prompt, a formula that has no quotes is taken as it stands up to its first option. */
command_list read_commands(const char *text, bool is_typed);
void command_list_free(command_list *commands);

/* Passes over `quietly`, `noisily` and `capture`, which change nothing here. */
const char *skip_prefixes(const char *command);

#endif
