/* A folder whose files are the parts of one table, as Spark, DuckDB and pyarrow write it. A folder named
 * key=value gives all rows below it that value in a column of that name. */
#ifndef FEREG_IO_ARROW_FOLDER_H
#define FEREG_IO_ARROW_FOLDER_H

#include "base/region.h"
#include "base/text/buffer.h"
#include "io/stamp.h"

typedef struct {
    const char *key, *value; /* the value is empty where it is missing */
} folder_pair;

typedef struct {
    const char *path;
    file_stamp stamp;
    const folder_pair *pairs;
    int pair_count;
} folder_part;

/* Start from {0}. */
typedef struct {
    region *memory;
    buffer parts; /* folder_part, by name, with part-2 before part-10; all have the same keys */
} folder;

/* Fails if there is no part. */
fereg_status list_folder(const char *path, folder *listing, fereg_error *error);
void folder_free(folder *listing);

static inline int64_t part_count(const folder *listing) {
    return (int64_t)(listing->parts.size / sizeof(folder_part));
}

static inline const folder_part *part_at(const folder *listing, int64_t index) {
    return (const folder_part *)listing->parts.bytes + index;
}

#endif
