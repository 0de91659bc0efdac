/* The command line, and the lines of a batch file. Texts point into the arguments. */
#ifndef FEREG_CMD_OPTIONS_H
#define FEREG_CMD_OPTIONS_H

#include "fereg.h"

enum { SAVE_KINDS = FEREG_SAVE_WITHIN + 1 };

typedef enum { FORMAT_TABLE, FORMAT_JSON, FORMAT_CSV, FORMAT_MARKDOWN, FORMAT_LATEX } output_format;
typedef enum { DO_FIT, DO_HELP, DO_VERSION, DO_DEVICES, DO_COLUMNS } command_action;
typedef enum { QUIET = -1, NORMAL, VERBOSE } verbosity;

/* The words for each value of an enumeration, ending with NULL. */
extern const char *const DEVICE_NAMES[], *const PRECISION_NAMES[], *const VCOV_NAMES[];

/* What a line of a batch file can set. */
typedef struct {
    fereg_model_options fit;
    const char *saves[SAVE_KINDS];
} model_settings;

typedef struct {
    command_action action;
    model_settings model;
    fereg_run_options run;
    const char *batch, *output, *plot;
    output_format format;
    verbosity talk;

    /* The caller provides both arrays, each with room for every argument. */
    const char **operands, **missing_marks;
    int operand_count;
} command_line;

/* Adds the arguments, from the second on, to `line`. Any fault is FEREG_BAD_USAGE. */
fereg_status parse_arguments(int count, char **arguments, bool is_batch_line, command_line *line,
                             fereg_error *error);

#endif
