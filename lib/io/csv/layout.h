/* The layout of a CSV file, as its first records show it: the delimiter, the line ends, the header, and where
 * the rows begin. The options of read_options go before anything that is detected. */
#ifndef FEREG_IO_CSV_LAYOUT_H
#define FEREG_IO_CSV_LAYOUT_H

#include "io/csv/block.h"
#include "io/format.h"

typedef struct {
    csv_dialect dialect;
    int64_t first_byte, first_line; /* of the rows */
} csv_layout;

fereg_status detect_layout(source *input, const run_context *context, csv_layout *layout, file_schema *schema,
                           fereg_error *error);

/* Fails, with its line, if a text that begins on `first_line` has a NUL. */
fereg_status refuse_nul(span text, const char *file, int64_t first_line, fereg_error *error);

#endif
