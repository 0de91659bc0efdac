/* --interactive: one session, which answers each line of standard input before it reads the next. */
#ifndef FEREG_CMD_INTERACTIVE_H
#define FEREG_CMD_INTERACTIVE_H

#include "requests.h"
#include "results.h"

/* Any models that `requests` has come first. A wrong line is reported, and is no failure here. */
fereg_status interact(const request_list *requests, results *made, fereg_error *error);

/* The stop flag for the session's callbacks. Ctrl-C sets it once the prompt is open on a terminal. */
const volatile sig_atomic_t *interruption_flag(void);

#endif
