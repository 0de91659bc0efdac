/* A Stata file between its two passes: the variables and value labels first, then the rows. */
#ifndef FEREG_TABLE_STATA_STATA_H
#define FEREG_TABLE_STATA_STATA_H

#include "table/format.h"
#include "table/stata/stream.h"

typedef struct {
    char *name;
    buffer labels; /* value_label */
} label_set;

typedef struct {
    char *label_set; /* its name, or NULL */
    bool is_text;
} stata_variable;

typedef struct {
    stata_stream stream;
    file_outline *outline;
    stata_variable *variables;
    int variable_count;
    buffer label_sets; /* label_set */
} stata_file;

fereg_status read_stata_rows(void *state, collector *rows, fereg_error *error);

/* For a handler to return. */
static inline int stop_for_memory(stata_file *file) {
    file->stream.failure = (fereg_error){.status = FEREG_NO_MEMORY, .message = "out of memory"};
    return READSTAT_HANDLER_ABORT;
}

#endif
