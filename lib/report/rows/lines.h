/* Lines of CSV, formatted on all cores and passed to a sink in order, in bounded memory. */
#ifndef FEREG_REPORT_ROWS_LINES_H
#define FEREG_REPORT_ROWS_LINES_H

#include "base/context.h"
#include "base/text/buffer.h"

/* Text that grows. Once memory has run out, `failed` is set and further additions are ignored. */
typedef struct {
    buffer written;
    bool failed;
} csv_text;

/* Each adds a cell and a comma. NaN is an empty cell. */
void csv_add_text(csv_text *text, const char *cell);
void csv_add_integer(csv_text *text, int64_t value);
void csv_add_number(csv_text *text, double value);

/* Turns the last comma into the end of the line. */
void csv_end_line(csv_text *text);

typedef struct {
    const run_context *context;
    fereg_sink sink;
    void *user;
} csv_output;

/* Ends a single line, such as a header, passes it to the sink and frees it. */
fereg_status write_line(const csv_output *output, csv_text *line, fereg_error *error);

/* Adds lines [begin, end) to `text`. It is called from many threads at once. */
typedef void (*line_formatter)(const void *state, int64_t begin, int64_t end, csv_text *text);

/* `cells` is the number in a line. A sink that refuses gives FEREG_IO_FAILURE. */
fereg_status write_lines(const csv_output *output, int64_t count, int cells, line_formatter format,
                         const void *state, fereg_error *error);

#endif
