/* The models that the command line and the batch file ask for, as a plan. */
#ifndef FEREG_CMD_REQUESTS_H
#define FEREG_CMD_REQUESTS_H

#include "base/region.h"
#include "options.h"
#include "text/buffer.h"

/* One formula. It is the tag of its models' results. */
typedef struct request {
    struct request *next;
    int line;           /* in the batch file, or 0 */
    output_style style; /* with what its own line gives */
    const char *saves[SAVE_KINDS];
} request;

/* Starts as zero but for `plan`. */
typedef struct {
    fereg_plan *plan;
    const char *batch_name;
    request *first, *last;
    bool has_by;
    region *memory;
} request_list;

fereg_status add_request(request_list *requests, const char *formula, const command_line *asked, int line,
                         fereg_error *error);
fereg_status add_batch_text(request_list *requests, span text, const command_line *defaults,
                            fereg_error *error);
fereg_status add_batch_file(request_list *requests, const char *path, const command_line *defaults,
                            fereg_error *error);

/* If the error is about a formula of the batch file, puts its line before the message. */
void locate_error(const request_list *requests, fereg_error *error);

void request_list_free(request_list *requests);

#endif
