/* A table that grows by readings: passes over the file, each for the uses that earlier ones left out. */
#ifndef FEREG_IO_READINGS_H
#define FEREG_IO_READINGS_H

#include "io/collector.h"

/* Start from {0}. */
typedef struct {
    table data;
    column_uses *served, *missing; /* for each column */
    struct reading *latest;
} readings;

fereg_status readings_open(readings *read, const table_header *header, const file_outline *outline,
                           fereg_error *error);
void readings_free(readings *read);

/* Sets `missing` to those of `uses` that are not served. Gives whether a reading is needed. */
bool readings_find_missing(readings *read, const column_uses *uses);

/* A zeroed collector, to be filled for `missing`; NULL when memory runs out. */
collector *readings_begin(readings *read);

/* Adds that collector's columns to the table, or drops it if `status` is a failure, which is passed on. */
fereg_status readings_end(readings *read, fereg_status status, fereg_error *error);

#endif
