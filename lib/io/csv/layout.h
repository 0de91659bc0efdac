/* What the start of a CSV file tells: its dialect, its header, and the look of each column. */
#ifndef FEREG_IO_CSV_LAYOUT_H
#define FEREG_IO_CSV_LAYOUT_H

#include "io/csv/block.h"
#include "io/format.h"

typedef struct {
    csv_dialect dialect;
    int64_t first_byte, first_line; /* of the rows */
} csv_layout;

fereg_status detect_layout(source *input, const run_context *context, csv_layout *layout,
                           file_outline *outline, fereg_error *error);

/* Fails, with its line, if a text that begins on `first_line` has a NUL. */
fereg_status refuse_nul(span text, const char *file, int64_t first_line, fereg_error *error);

/* ---- Between the files that do it ---- */

enum { SAMPLED_RECORDS = 200 };

/* The first records that are not blank. */
typedef struct {
    cell_list cells;
    record records[SAMPLED_RECORDS + 1]; /* the one past the last says where that ends */
    int count;
    size_t usual_width;
    int usual_count; /* of records with that many cells */
    record_outcome outcome;
} record_sample;

static inline span sampled_text(const record_sample *sample, int index, size_t cell) {
    const record *found = &sample->records[index];
    return cell < found->count ? content_of(listed_cell(&sample->cells, found->first + cell)).text
                               : span_of("");
}

/* header.c: the record that holds the names. */
int find_header(const record_sample *sample);

/* header.c: whether the rows have a first cell that the header does not name, as R's write.table leaves. */
bool has_row_names(const record_sample *sample, int header);

/* header.c: sets the dialect's counts of columns, of which the first `unnamed` are not in the header. */
void measure_rows(const record_sample *sample, int header, size_t unnamed, csv_dialect *dialect);

/* header.c: makes the outline's columns; v1, v2 and so on if `header` is -1. Gives the worst outcome of
 * decoding a name. */
text_outcome name_columns(const record_sample *sample, int header, size_t unnamed, int width,
                          const char *encoding, file_outline *outline);

/* looks.c: sets the columns' decimal marks and looks from the records from `first_row` on. */
void look_at_columns(const record_sample *sample, int first_row, char delimiter, const read_options *options,
                     file_outline *outline);

#endif
