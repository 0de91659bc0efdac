/* What happens to each result: its notes, its saved files, and its place in the output and the plot. */
#ifndef FEREG_CMD_RESULTS_H
#define FEREG_CMD_RESULTS_H

#include "options.h"
#include "output.h"

typedef struct {
    const command_line *line;
    bool has_several;
    output file;
    bool is_terminal; /* whether that file is one */
    fereg_report *report;
    size_t count, fitted_count;
    bool has_failure;  /* of a model or of its files */
    fereg_error error; /* of the output, which ends the run */
    double flushed_at;
} results;

/* Starts as zero but for the first two fields. results_close follows unless this fails. */
fereg_status results_open(results *made, fereg_error *error);

/* The callback for a run. */
bool take_result(const fereg_result *result, void *state);

/* For a session that answers line by line, which sets `has_several` before each. The first writes out all
 * that waits for further models; the second answers a line that gave none. False if the output failed. */
bool results_flush(results *made);
bool take_failed_line(results *made, const char *text, const fereg_error *error);

/* Output files appear only if the run came to its end and a model was fitted, or it was a share. */
fereg_status results_close(results *made, bool is_complete, fereg_error *error);

/* --report: all of the above, for the results in the files that the command line names. */
fereg_status report_files(const command_line *line, bool *all_fitted, fereg_error *error);

#endif
