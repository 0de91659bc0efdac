/* Sends a table's arrays to a GPU while the file is still being read. An upload of a bare column then finds
 * most of its rows there. The bytes are the same either way, so only the time differs. */
#ifndef FEREG_DEVICE_AHEAD_H
#define FEREG_DEVICE_AHEAD_H

#include "base/watcher.h"
#include "device/engine.h"

/* A watcher for one reading of a file. NULL if the rows are too few or unknown, or memory is short. */
row_watcher *ahead_new(int column_count, int64_t expected_rows);

/* From now on rows go to this GPU, which nothing else may use until the reading is over. Safe on any thread,
 * also during the reading. `watcher` may be NULL. */
void ahead_attach(row_watcher *watcher, engine *gpu);

/* For an upload of `count` elements from a table's array: copies those at its start that are on the back end
 * already, frees them there, and gives their number. */
int64_t ahead_take(engine *on, const void *array, void *target, int64_t count);

/* Must precede the end of both the engine and the table's arrays. NULL is allowed. */
void ahead_free(row_watcher *watcher);

#endif
