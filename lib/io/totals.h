/* A last row of totals, which spreadsheets and statistical offices put below their tables.
 *
 * The row is skipped, whatever its label, if in two number columns in use, or in the only one, it is within
 * 0.1% of the nonzero sum of five or more nonzero values above. A last row that is only called Total or Mean,
 * as no earlier row is, may be a firm of that name or a summary, and so is an error. `--skip-footer 0` makes
 * any last row data. */
#ifndef FEREG_IO_TOTALS_H
#define FEREG_IO_TOTALS_H

#include "io/collector.h"

/* One bit for each word, such as Total, that names a summary. */
typedef unsigned summary_words;

/* Has at least those that any cell within these bytes is. */
summary_words possible_summary_words(span text);

/* Those that label any of the grid's rows. */
summary_words find_summary_words(const cell_grid *grid, const file_schema *schema);

/* What the passes over one file have found. Start from {0}. */
typedef struct {
    bool is_settled, is_skipped; /* every pass must give the rows that the first gave */
    uint8_t *evidence;           /* for each column of the file; from malloc */
} totals_search;

/* Sets `is_skipped` for `last`, a grid of one row on that line, once `rows` has all the rows above it. */
fereg_status judge_last_row(totals_search *search, const collector *rows, const cell_grid *last, int64_t line,
                            summary_words earlier, fereg_error *error);

/* Likewise for a typed file, once `rows` has the last row too. Only the columns in use can label that row. */
fereg_status judge_collected_row(totals_search *search, const collector *rows, int width, fereg_error *error);

#endif
