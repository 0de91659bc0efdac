/* Lines below the table: sources, notes and totals. Only a file's last bytes are searched for them. */
#ifndef FEREG_IO_CSV_FOOTER_H
#define FEREG_IO_CSV_FOOTER_H

#include "base/context.h"
#include "base/text/unicode.h"
#include "io/csv/block.h"

/* How many of a file's last bytes may be footer. */
size_t footer_reach(const read_options *options);

/* Takes the lines of --skip-footer, and blank ones below them, off a text that ends the file. Fails if they
 * are not all within it and within reach. */
fereg_status drop_chosen_footer(span *text, const char *file, const read_options *options,
                                fereg_error *error);

typedef struct {
    const csv_dialect *dialect;
    const read_options *options;
    bool lacks_newline; /* as a file that is cut does */
} file_end;

/* A line is 0 where there is none. */
typedef struct {
    int64_t skipped_line; /* the first */
    excerpt skipped_text;
    int64_t totals_line; /* a row that looks like the sum of the others */
    bool is_suspected;   /* the block's fault may be a footer that cannot be told from rows */
} footer;

/* `block` is what splitting `text` gave, which begins on `first_line` and ends the file. Takes lines of text
 * that cannot be rows off the block, and then clears its fault. */
footer drop_footer(csv_block *block, span text, int64_t first_line, const file_end *end);

void report_footer(const footer *found, const char *file, const run_context *context);

#endif
