/* Carries out the macros, loops and xtset of a batch, which leaves a plain list of its models. Nothing is
 * fitted here, so a batch that is wrong or endless is refused first, and its models can share their work. */
#ifndef FEREG_CMD_BATCH_SCRIPT_H
#define FEREG_CMD_BATCH_SCRIPT_H

#include "commands.h"
#include "macros.h"

enum { MAX_LOOP_MODELS = 1000000 }; /* the manual states it */

/* What lasts from the batch file to the prompt, and from one typed line to the next. */
typedef struct {
    const char *data_path;
    const fereg_settings *settings;
    fereg_callbacks callbacks;
    size_t most_models; /* of loops. The limits on their turns and on their text are multiples of it. */

    fereg_session *session; /* NULL until the data are opened, as `of varlist` does for their header */
    macro_table macros;
    char *panel, *time_step; /* of the last xtset, as the values of those options; each may be NULL */
} script;

void script_free(script *state);

/* Sets state->session, unless it is set. The models must then be fitted there, as a pipe opens only once. */
fereg_status open_data(script *state, fereg_error *error);

fereg_status check_loop_models(const script *state, size_t count, fereg_error *error);

typedef struct {
    const batch_command *command;
    char *text;              /* that of the command, with its macros expanded */
    char *panel, *time_step; /* as they were then */
    bool is_in_loop;
} model_line;

typedef struct {
    model_line *all;
    size_t count;
    int failed_line;
} model_lines;

/* After a failure, `models` has those that came before it, since one of them may be wrong too; but none if
 * there were very many. */
fereg_status run_script(script *state, const command_list *commands, model_lines *models, fereg_error *error);
void model_lines_free(model_lines *models);

#endif
