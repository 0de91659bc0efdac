/* The columns in use, while one pass over a file fills them from many threads at once.
 *
 * A reader claims rows in the file's order, which may make the arrays grow, and then converts its cells
 * straight into them. The collector also remembers on which line each row was, for messages. */
#ifndef FEREG_IO_COLLECTOR_H
#define FEREG_IO_COLLECTOR_H

#include "base/text/number.h"
#include "base/text/unicode.h"
#include "io/cells/vectors.h"
#include "io/column.h"
#include "io/format.h"
#include "io/levels/dictionary.h"

#include <pthread.h>

/* Kinds of cell that a message may have to point to. */
typedef enum {
    TEXT_CELL,        /* no number, where numbers are wanted */
    DASH_CELL,        /* taken as a missing number, though it may be a zero */
    BARE_NA_CELL,     /* taken as a missing label, though it may be Namibia */
    CONVERTED_CELL,   /* a label that is not UTF-8 */
    UNDECODABLE_CELL, /* a label that is not valid in the column's encoding either */
    CELL_KINDS
} cell_kind;

enum { NO_ROW = INT32_MAX };

/* What one thread has seen of a column. */
typedef struct {
    int64_t texts, gaps; /* cells that are no number; cells that are missing or infinite */
    int64_t truths;      /* among the texts: TRUE or FALSE */
    int64_t positives;   /* numbers above 0 */
    double sum;          /* of the finite numbers, by which a row of totals is known */
    int32_t least_id, greatest_id;
    bool has_missing_code, has_unquoted_label;
    int32_t first_row_of[CELL_KINDS];
    excerpt first_text;
} column_statistics;

/* Until the column is finished, a code is a plain identifier's own value, MISSING_CODE or an entry's code. */
enum { MISSING_CODE = -1 };

static inline int32_t code_of_entry(int32_t entry) { /* and its own inverse */
    return -2 - entry;
}

typedef struct column_builder {
    int index; /* in the file */
    column_uses uses;
    const column_schema *schema;
    bool has_numbers, has_codes;
    bool codes_texts_only;         /* as it may yet turn out to be numbers, each one different */
    column_statistics *statistics; /* one for each thread */
    dictionary *labels;

    double *numbers;
    int32_t *codes;
    long_whole *long_wholes; /* with USE_ALL_DIGITS; only the rows whose number is_long are written */
    bool borrows_numbers; /* they are the caller's own array, which has all the rows and is never written */
    int64_t number_capacity, code_capacity, whole_capacity;

    /* Once finished, a code stands for an entry or, without these, for the identifier code + first_id. */
    int32_t *entry_of_code;
    int32_t first_id;
    bool has_only_numbers; /* among its entries */
    fereg_error *number_fault, *code_fault;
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
    int64_t row_limit; /* a typed file's values from this row on are a footer, and are left out */
    buffer jumps;      /* line_jump */
};

/* From `row` on, rows are on consecutive lines. */
typedef struct {
    int64_t row, line;
} line_jump;

/* Starts with `context`, `file` and `place_word` set. collector_free follows even if this fails. */
fereg_status collector_open(collector *rows, const file_schema *schema, const column_uses *uses,
                            fereg_error *error);
void collector_free(collector *rows);

/* Appends a grid's rows, still empty, and gives the first's number. One call at a time, in file order. */
fereg_status collector_claim(collector *rows, const cell_grid *grid, int64_t first_line, int32_t *first_row,
                             fereg_error *error);

/* As collector_claim, for `count` rows of a format whose places are the rows' own numbers. */
fereg_status collector_extend(collector *rows, int64_t count, int32_t *first_row, fereg_error *error);

row_place collector_place(const collector *rows, int64_t row);

/* Gives whether the row has the first such cell that the thread has seen. */
static inline bool note_cell(const column_builder *column, int thread, cell_kind kind, int32_t row) {
    int32_t *first = &column->statistics[thread].first_row_of[kind];
    const bool is_first = row < *first;
    *first = is_first ? row : *first;
    return is_first;
}

/* Joins what all threads have seen. */
column_statistics merged_statistics(const collector *rows, const column_builder *column);

static inline int64_t numeric_cells(const collector *rows, const column_statistics *seen) {
    return rows->rows - seen->texts - seen->gaps;
}

/* The strings of a typed file are taken as they are stored. */
static inline bool has_stored_strings(const column_builder *column) {
    return column->schema->type && column->schema->likely == LIKELY_TEXT;
}

/* Sets `number_fault` or `code_fault`, unless it is set, to a message that begins with the row's place and
 * the column's name. False when memory runs out. */
bool set_column_fault(const collector *rows, const column_builder *column, fereg_error **fault, int32_t row,
                      const char *format, ...) __attribute__((format(printf, 5, 6)));

fereg_status fail_without_room_for_labels(const collector *rows, fereg_error *error);

/* levels/finish.c: once all rows are in. */
fereg_status finish_column(collector *rows, column_builder *column, table_column *finished,
                           fereg_error *error);

#endif
