/* Takes a format's grids, from many threads at once, and converts their cells straight into the columns. */
#ifndef FEREG_IO_COLLECTOR_H
#define FEREG_IO_COLLECTOR_H

#include "base/text/unicode.h"
#include "io/cells/vectors.h"
#include "io/format.h"
#include "io/levels/dictionary.h"
#include "io/table.h"

#include <pthread.h>

/* What one thread has seen of a column. */
typedef struct {
    int64_t texts, gaps; /* cells that are no number; cells that are missing or infinite */
    int64_t truths;      /* among the texts: TRUE or FALSE */
    int32_t least_id, greatest_id;
    bool has_missing_code;
    int32_t first_text_row;
    excerpt first_text;
} column_census;

/* Until the column is finished, a code is a plain identifier's own value, MISSING_CODE or an entry's code. */
enum { MISSING_CODE = -1 };

static inline int32_t code_of_entry(int32_t entry) { /* and its own inverse */
    return -2 - entry;
}

typedef struct column_levels {
    int index; /* in the file */
    column_uses uses;
    const column_outline *outline;
    bool has_numbers, has_codes;
    bool codes_texts_only; /* as it may yet turn out to be numbers, each one different */
    column_census *censuses;
    dictionary *labels;

    double *numbers;
    int32_t *codes;
    int64_t number_capacity, code_capacity;

    /* Once finished, a code stands for an entry or, without these, for the identifier code + first_id. */
    int32_t *entry_of_code;
    int32_t first_id;
    bool has_only_numbers; /* among its entries */
    fereg_error *fault;
} column_builder;

struct collector {
    const run_context *context;
    const char *file, *place_word;
    int column_count;
    column_builder *columns; /* the used ones */
    vector_level vectors;
    buffer numeric_marks; /* doubles: the user's missing marks that are numbers */

    pthread_rwlock_t growth; /* held for reading while cells are converted */
    int64_t rows, capacity, expected_rows;
    buffer jumps; /* line_jump */
};

/* From `row` on, rows are on consecutive lines. */
typedef struct {
    int64_t row, line;
} line_jump;

/* Starts with `context`, `file` and `place_word` set. collector_free follows even if this fails. */
fereg_status collector_open(collector *rows, const file_outline *outline, const column_uses *uses,
                            fereg_error *error);
void collector_free(collector *rows);

/* Appends a grid's rows, still empty, and gives the number of the first. One call at a time, in file order.
 */
fereg_status collector_claim(collector *rows, const cell_grid *grid, int64_t first_line, int32_t *first_row,
                             fereg_error *error);

/* As collector_claim, for `count` rows of a format whose places are the rows' own numbers. */
fereg_status collector_extend(collector *rows, int64_t count, int32_t *first_row, fereg_error *error);

static inline void report_written(const collector *rows, ...) {
    (void)rows;
}

row_place collector_place(const collector *rows, int64_t row);

/* finish.c: once all rows are in. */
fereg_status finish_column(collector *rows, column_builder *column, table_column *finished,
                           fereg_error *error);

#endif
