/* A sample of a CSV file's first records, and what it tells: which record is the header, how wide the rows
 * are, and each column's name, decimal mark and likely type. */
#ifndef FEREG_IO_CSV_SAMPLE_H
#define FEREG_IO_CSV_SAMPLE_H

#include "io/csv/block.h"
#include "io/format.h"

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

/* Reads up to `most` records from the start of a text. Start from {0}; a sample can be taken again. */
void take_sample(record_sample *sample, span text, char delimiter, int most);

static inline span sampled_text(const record_sample *sample, int index, size_t cell) {
    const record *found = &sample->records[index];
    return cell < found->count ? content_of(listed_cell(&sample->cells, found->first + cell)).text
                               : span_of("");
}

/* The record that holds the names. */
int find_header(const record_sample *sample);

/* Whether the rows have a first cell that the header does not name, as R's write.table leaves. */
bool has_row_names(const record_sample *sample, int header);

/* Sets the dialect's counts of columns, of which the first `unnamed` are not in the header. */
void measure_rows(const record_sample *sample, int header, size_t unnamed, csv_dialect *dialect);

/* Makes the schema's columns; v1, v2 and so on if `header` is -1. Gives the worst outcome of
 * decoding a name. */
text_outcome name_columns(const record_sample *sample, int header, size_t unnamed, int width,
                          const char *encoding, file_schema *schema);

/* Sets the columns' decimal marks, and whether they look like numbers or text, from the records from
 * `first_row` on. */
void detect_column_types(const record_sample *sample, int first_row, char delimiter,
                         const read_options *options, file_schema *schema);

#endif
