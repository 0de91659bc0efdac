/* --interactive: one session, which answers each line of standard input before it reads the next. */
#ifndef FEREG_CMD_INTERACTIVE_H
#define FEREG_CMD_INTERACTIVE_H

#include "report.h"
#include "requests.h"

/* Any models that `requests` has come first. A wrong line is reported, and is no failure here. */
fereg_status interact(const command_line *line, request_list *requests, report *made,
                      fereg_callbacks callbacks, fereg_error *error);

#endif
