/* Runs ReadStat's parser on a source. */
#ifndef FEREG_TABLE_STATA_STREAM_H
#define FEREG_TABLE_STATA_STREAM_H

#include "table/bytes/source.h"

#include <readstat.h>

/* The parser seeks, so a pipe or an archive is held whole. Starts as zero but for `input`. */
typedef struct {
    source *input;
    buffer window;
    int64_t window_start, position, size;
    fereg_error failure; /* why a read or a handler stopped the parser */
} stata_stream;

fereg_status stata_stream_open(stata_stream *stream, fereg_error *error);
void stata_stream_close(stata_stream *stream);

/* One pass over the file. `user` goes to the handlers. */
fereg_status stata_parse(stata_stream *stream, readstat_callbacks_t handlers, void *user, fereg_error *error);

#endif
