/* All that goes to standard error: faults, notes, and on a terminal a line of progress. */
#ifndef FEREG_CMD_MESSAGES_H
#define FEREG_CMD_MESSAGES_H

#include "options.h"

void start_messages(verbosity talk);

/* `subject` is empty, or says which model is meant, with a colon and a space at its end. */
void print_error(const char *subject, const fereg_error *error);
void print_note(const char *subject, const fereg_note *note);

void show_progress(const fereg_progress *progress, void *unused);

/* Safe in a signal handler. */
void clear_progress(void);

#endif
