/* How typed formats fill the columns: a run of one column's values at a time, from many threads at once. The
 * values go straight to their rows, and get the numbers and the codes that the same data would get as
 * text. */
#ifndef FEREG_IO_TYPED_VALUES_H
#define FEREG_IO_TYPED_VALUES_H

#include "base/numbers.h"
#include "io/collector.h"

enum { RUN_VALUES = 1024 };

/* Rows that collector_extend has given. It must not be called while they are filled. */
typedef struct {
    collector *rows;
    column_builder *column;
    int thread;
    int32_t first_row;
    int count;
} value_run;

/* The next of those rows after `skipped`: at most RUN_VALUES, which is what the functions below take. */
static inline value_run run_within(value_run rows, int64_t skipped) {
    rows.first_row += (int32_t)skipped;
    rows.count = (int)smaller(RUN_VALUES, rows.count - skipped);
    return rows;
}

/* A run's values with all their digits, for identifiers that doubles round: integers[i] / 10^decimals. */
enum { MOST_DECIMALS = 38 };
typedef struct {
    __int128 integers[RUN_VALUES];
    int decimals; /* from 0 to MOST_DECIMALS */
} exact_decimals;

/* The value of such a decimal if it is a whole number, and otherwise 0. */
__int128 whole_of_decimal(__int128 integer, int decimals);

/* NaN is missing. `exact` may be NULL. */
fereg_status put_numbers(value_run run, const double *values, const exact_decimals *exact,
                         fereg_error *error);

/* 0, 1 or NaN, as a text file's FALSE and TRUE. */
fereg_status put_truths(value_run run, const double *values, fereg_error *error);

/* Gathers a run's texts. Start from {0}. An empty text is missing. */
typedef struct {
    buffer bytes, ends;
    bool lacks_memory;
} text_run;

void add_text(text_run *texts, span text);
/* As text if it looks like it, and otherwise in hexadecimal. */
void add_binary(text_run *texts, span bytes);
/* Leaves `texts` empty. */
fereg_status put_texts(value_run run, text_run *texts, fereg_error *error);
void text_run_free(text_run *texts);

/* ---- Pieces of a file, read on all threads ---- */

typedef fereg_status (*read_task)(void *state, int64_t index, int thread, fereg_error *error);

/* Runs the tasks below `count`, until one fails or a stop is requested. The error is that of the first in
 * order. With `shows_progress`, the tasks are the whole of the pass. */
fereg_status run_tasks(const run_context *context, int64_t count, bool shows_progress, read_task task,
                       void *state, fereg_error *error);

#endif
