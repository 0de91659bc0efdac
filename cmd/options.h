/* The command line, the options on the lines of a batch file, and --help. */
#ifndef FEREG_CMD_OPTIONS_H
#define FEREG_CMD_OPTIONS_H

#include "fereg.h"

enum { SAVE_KINDS = FEREG_SAVE_WITHIN + 1 };

typedef enum { DO_FIT, DO_INTERACT, DO_REPORT, DO_HELP, DO_VERSION, DO_DEVICES, DO_COLUMNS } command_action;
typedef enum { QUIET = -1, NORMAL, VERBOSE } verbosity;

/* Its texts point into the arguments. */
typedef struct {
    fereg_settings *settings; /* all options but the command's own, which follow */
    command_action action;
    verbosity talk;
    const char *batch, *output, *plot;
    const char *saves[SAVE_KINDS];

    const char **operands;
    int operand_count;
} command_line;

/* Reads the arguments from the second on. `defaults` is the command line if these are a batch line's, and
 * otherwise NULL. command_line_free follows even if this fails. */
fereg_status parse_arguments(int count, char **arguments, const command_line *defaults, command_line *line,
                             fereg_error *error);
void command_line_free(command_line *line);

/* Refuses the options that --report would have to ignore. */
fereg_status check_report_options(const command_line *line, fereg_error *error);

void print_help(void);

#endif
