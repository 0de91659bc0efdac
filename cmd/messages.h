/* All that goes to standard error: faults, notes, and on a terminal a bar of progress. */
#ifndef FEREG_CMD_MESSAGES_H
#define FEREG_CMD_MESSAGES_H

#include "options.h"

void start_messages(verbosity talk);

/* `subject` is empty, or says which model is meant, with a colon and a space at its end. */
void print_error(const char *subject, const fereg_error *error);
void print_note(const char *subject, const fereg_note *note);

/* For a note that is about no model. It has the form of a callback. */
void print_run_note(const fereg_note *note, void *unused);

/* A fitted model's notes, and with -v its times. Advice comes once in a run. Where the levels of --by repeat
 * a note, the first few are shown, and print_repeats says how many more there were. */
void print_result_notes(const char *subject, const fereg_result *result);
void print_repeats(void);

void show_progress(const fereg_progress *progress, void *unused);

/* Safe in a signal handler. */
void clear_progress(void);

#endif
