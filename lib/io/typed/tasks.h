/* Pieces of a file, read on all threads. */
#ifndef FEREG_IO_TYPED_TASKS_H
#define FEREG_IO_TYPED_TASKS_H

#include "base/context.h"

typedef fereg_status (*reading_task)(void *state, int64_t index, int thread, fereg_error *error);

/* Runs the tasks below `count`, until one fails or a stop is requested. The error is that of the first in
 * order. With `shows_progress`, the tasks are the whole of the reading. */
fereg_status run_tasks(const run_context *context, int64_t count, bool shows_progress, reading_task task,
                       void *state, fereg_error *error);

#endif
