/* Lines of text below the table, such as sources and notes. Only a file's last bytes are searched for them.
 *
 * Such lines are too short to be rows, or are padded with empty cells. A file that was cut ends in a short
 * line too, and must be refused. So the first line of a footer has to stand out from the rows: by a blank
 * line above it, by being prose, or by beginning with a word where the row above begins with a digit. */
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
    bool lacks_newline; /* as a file that is cut does */
} file_end;

typedef struct {
    int64_t skipped_line; /* the first; 0 if there is none */
    excerpt skipped_text;
    bool is_suspected; /* the block's fault is so near the end that it may be a footer */
} footer;

/* `block` is what splitting `text` gave, which begins on `first_line` and ends the file. Takes lines of text
 * that cannot be rows off the block, and then clears its fault. */
footer drop_footer(csv_block *block, span text, int64_t first_line, const file_end *end);

#endif
