/* --interactive: one session, which answers each line of standard input before it reads the next. */
#ifndef FEREG_CMD_INTERACTIVE_H
#define FEREG_CMD_INTERACTIVE_H

#include "requests.h"
#include "results.h"

/* Any models that `requests` has come first. A wrong line is reported, and is no failure here. */
fereg_status interact(const command_line *line, const request_list *requests, results *made,
                      fereg_callbacks callbacks, fereg_error *error);

#endif
