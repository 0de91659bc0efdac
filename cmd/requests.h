/* The models that the command line and the batch file ask for, as a plan. */
#ifndef FEREG_CMD_REQUESTS_H
#define FEREG_CMD_REQUESTS_H

#include "batch/script.h"
#include "options.h"

/* One formula. It is the tag of its models' results. */
typedef struct request {
    struct request *next;
    int line;      /* in the batch file, or 0 */
    char *written; /* its command before macros were expanded, or NULL if it had none */
    char *saves[SAVE_KINDS];
} request;

typedef struct {
    fereg_plan *plan;
    script *state;
    const char *batch_name; /* NULL at the prompt */
    request *first, *last;
    bool has_further_results; /* than models */
} request_list;

request_list new_request_list(script *state);
void request_list_free(request_list *requests);

fereg_status add_request(request_list *requests, const char *formula, const command_line *asked,
                         fereg_error *error);
fereg_status add_commands(request_list *requests, const command_list *commands, const command_line *defaults,
                          fereg_error *error);
fereg_status add_batch_file(request_list *requests, const char *path, const command_line *defaults,
                            fereg_error *error);

/* In the script's session, if the prompt or a loop over a varlist has opened one, and else in a single
 * run. */
fereg_status fit_requests(const request_list *requests, fereg_error *error);

static inline bool asks_for_several(const request_list *requests) {
    return requests->has_further_results || fereg_plan_size(requests->plan) > 1;
}

/* If the error is about a formula of the batch file, puts its line before the message. */
void locate_error(const request_list *requests, fereg_error *error);

#endif
