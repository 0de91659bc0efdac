/* What happens to each result: its notes, its saved files, and its place in the output and the plot. */
#ifndef FEREG_CMD_REPORT_H
#define FEREG_CMD_REPORT_H

#include "formats/formats.h"
#include "output.h"

typedef struct {
    const command_line *line;
    bool has_several;
    output results;
    size_t count, fitted_count;
    bool has_failure;  /* of a model or of its files */
    fereg_error error; /* of the output, which ends the run */
    result_page page, plotted;
} report;

/* Starts as zero but for the first two fields. report_close follows unless this fails. */
fereg_status report_open(report *made, fereg_error *error);

/* The callback for fereg_run. */
bool report_result(const fereg_result *result, void *state);

/* Output files appear only if the run came to its end and a model was fitted. */
fereg_status report_close(report *made, bool is_complete, fereg_error *error);

#endif
