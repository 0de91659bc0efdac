/* The formats that ReadStat decodes, on one thread: SAS, SPSS, and Stata's before format 113. A file takes
 * two passes: the variables and value labels first, then the rows. */
#ifndef FEREG_IO_READSTAT_PARSER_H
#define FEREG_IO_READSTAT_PARSER_H

#include "io/readstat/deleted_rows.h"
#include "io/typed/catalog.h"

#include <readstat.h>

typedef struct {
    const char *name;
    bool (*recognises)(span head);
    readstat_error_t (*parse)(readstat_parser_t *parser, const char *path, void *user);
    time_scale (*time_scale_of)(span display_format);
} readstat_dialect;

/* NULL if the file is of none. */
const readstat_dialect *find_readstat_dialect(span head);

typedef struct {
    source *input; /* seekable */
    const readstat_dialect *dialect;
    catalog columns;
    int described;     /* how many of the columns */
    int64_t row_bytes; /* in a SAS transport file */
    deleted_rows deleted;
    const char *given_encoding;

    buffer window;
    int64_t window_start, position;
    fereg_error failure; /* why a read or a handler stopped the parser */
} readstat_file;

/* One pass over the file. `user` goes to the handlers. */
fereg_status run_readstat(readstat_file *file, readstat_callbacks_t handlers, void *user, fereg_error *error);

fereg_status fail_as_damaged(const readstat_file *file, const char *fault, fereg_error *error);

/* For a handler to return, given a status whose error went to file->failure. */
static inline int handler_result(fereg_status status) {
    return status == FEREG_OK ? READSTAT_HANDLER_OK : READSTAT_HANDLER_ABORT;
}

/* rows.c */
fereg_status read_readstat_rows(void *state, collector *rows, fereg_error *error);

#endif
