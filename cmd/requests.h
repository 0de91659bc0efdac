/* The models that the command line and the batch file ask for, as a plan. */
#ifndef FEREG_CMD_REQUESTS_H
#define FEREG_CMD_REQUESTS_H

#include "options.h"

/* One formula. It is the tag of its models' results. */
typedef struct request {
    struct request *next;
    int line;                 /* in the batch file, or 0 */
    fereg_settings *settings; /* with what its own line gives */
    char *saves[SAVE_KINDS];
} request;

typedef struct {
    fereg_plan *plan;
    const char *batch_name;
    request *first, *last;
    bool has_further_results; /* than models */
} request_list;

request_list new_request_list(void);
void request_list_free(request_list *requests);

fereg_status add_request(request_list *requests, const char *formula, const command_line *asked, int line,
                         fereg_error *error);
fereg_status add_batch_text(request_list *requests, const char *text, const command_line *defaults,
                            fereg_error *error);
fereg_status add_batch_file(request_list *requests, const char *path, const command_line *defaults,
                            fereg_error *error);

/* A line of --interactive: one of a batch file, but a formula that has no quotes is taken as it stands. */
fereg_status add_typed_line(request_list *requests, const char *text, const command_line *defaults,
                            fereg_error *error);

static inline bool asks_for_several(const request_list *requests) {
    return requests->has_further_results || fereg_plan_size(requests->plan) > 1;
}

/* If the error is about a formula of the batch file, puts its line before the message. */
void locate_error(const request_list *requests, fereg_error *error);

#endif
