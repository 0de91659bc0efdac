/* Parquet: a folder of parts, or one file as the only part. */
#ifndef FEREG_IO_ARROW_PARQUET_H
#define FEREG_IO_ARROW_PARQUET_H

#include "io/arrow/folder.h"
#include "io/arrow/library.h"
#include "io/typed/catalog.h"

typedef struct {
    arrow_origin origin;
    parquet_file *file;
    struct ArrowSchema schema;
} open_part;

/* The columns are the first part's fields, and then those of the folder's keys that are not among them. */
typedef struct {
    const arrow_module *module;
    folder listing;  /* empty for one file */
    open_part first; /* stays open */
    int *pair_of_key;
    catalog columns;
} parquet_table;

#define PARQUET_KIND "Parquet file"

/* parts.c. Safe on any thread. close_part follows even if opening fails. */
bool is_parquet(span head);
fereg_status open_part_from(const parquet_table *data, int descriptor, const char *name, open_part *part,
                            fereg_error *error);
fereg_status open_listed_part(const parquet_table *data, int64_t index, open_part *part, fereg_error *error);
void close_part(const parquet_table *data, open_part *part);

/* row_groups.c */
fereg_status read_parquet_rows(void *state, collector *rows, fereg_error *error);

#endif
