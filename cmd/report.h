/* What happens to each result: its notes, its saved files, and its place in the output and the plot. */
#ifndef FEREG_CMD_REPORT_H
#define FEREG_CMD_REPORT_H

#include "formats/formats.h"
#include "formats/shown.h"
#include "options.h"
#include "output.h"
#include "repeats.h"

typedef struct {
    const command_line *line;
    bool has_several;
    output results;
    size_t count, fitted_count;
    bool has_failure;  /* of a model or of its files */
    fereg_error error; /* of the output, which ends the run */
    table_page page;
    plot plotted;
    pattern_record patterns;
    repeated_notes repeats;
    double flushed_at;
    bool has_table; /* whether one has been written, so that the next needs a blank line */
} report;

/* Starts as zero but for the first two fields. report_close follows unless this fails. */
fereg_status report_open(report *made, fereg_error *error);

/* The callback for fereg_run_with. */
bool report_result(const fereg_result *result, void *state);

/* For a session that answers line by line, which sets `has_several` before each. The first writes out all
 * that waits for further models; the second answers a line that gave none. False if the output failed. */
bool report_flush(report *made);
bool report_failed_line(report *made, const char *text, const fereg_error *error);

/* Output files appear only if the run came to its end and a model was fitted. */
fereg_status report_close(report *made, bool is_complete, fereg_error *error);

#endif
