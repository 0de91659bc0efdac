/* The rows that SAS has deleted from a .sas7bdat file, but left in place. */
#ifndef FEREG_IO_READSTAT_DELETED_ROWS_H
#define FEREG_IO_READSTAT_DELETED_ROWS_H

#include "io/bytes/source.h"

/* Start from {0}. */
typedef struct {
    buffer rows;    /* int64_t, rising: the numbers, from 0, of those that ReadStat will give all the same */
    buffer patches; /* the bytes that ReadStat must see in place of the file's */
} deleted_rows;

/* What is damaged in other ways is left for ReadStat to report. */
fereg_status find_deleted_rows(source *input, deleted_rows *deleted, fereg_error *error);
void deleted_rows_free(deleted_rows *deleted);

/* Changes the file's bytes, which were read from `offset` on, to those that ReadStat must see. */
void hide_deletions(const deleted_rows *deleted, int64_t offset, buffer *bytes);

#endif
