/* The command line, and the lines of a batch file. */
#ifndef FEREG_CMD_OPTIONS_H
#define FEREG_CMD_OPTIONS_H

#include "formats/style.h"
#include "session/options/table.h"

enum { SAVE_KINDS = FEREG_SAVE_WITHIN + 1 };

typedef enum { DO_FIT, DO_INTERACT, DO_HELP, DO_VERSION, DO_DEVICES, DO_COLUMNS } command_action;
typedef enum { QUIET = -1, NORMAL, VERBOSE } verbosity;

/* A batch line starts as a copy of the command's. */
typedef struct {
    command_action action;
    fereg_settings settings;
    output_style style;
    const char *saves[SAVE_KINDS];
    const char *batch, *output;
    verbosity talk;

    const char **operands; /* they point into the arguments */
    int operand_count;
} command_line;

/* The library's groups of options, then the command's; NULL past the last. `base`, unless NULL, gets the
 * offset in a command_line of the struct that the group's rows refer to. */
const option_group *command_option_group(size_t index, size_t *base);

/* Adds the arguments, from the second on, to `line`, and replaces its operands. What it then points to is in
 * `memory`. Any fault is FEREG_BAD_USAGE. */
fereg_status parse_arguments(int count, char **arguments, bool is_batch_line, command_line *line,
                             region **memory, fereg_error *error);

#endif
