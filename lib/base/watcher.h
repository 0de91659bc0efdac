/* Watches a table's arrays while they are filled, so that rows can be on their way to a GPU before the file
 * ends. The table knows nothing of back ends; device/ahead.h makes a watcher. */
#ifndef FEREG_BASE_WATCHER_H
#define FEREG_BASE_WATCHER_H

#include <stddef.h>
#include <stdint.h>

/* One of a column's two arrays. They differ in their element size. */
typedef struct {
    int column; /* in the file */
    const void *values;
    size_t element_size;
} watched_array;

typedef struct row_watcher row_watcher;
struct row_watcher {
    /* From the pool's threads, many at once, and at most once for a row. The array must not move during the
     * call, which may read any row that has been reported. A row that is never reported holds back those
     * after it. */
    void (*written)(row_watcher *self, watched_array array, int64_t first, int64_t count);

    /* After the last row: the array will stay where it is, and no reported row has changed or will. Without
     * this call, its rows are ignored. */
    void (*finished)(row_watcher *self, watched_array array);
};

#endif
