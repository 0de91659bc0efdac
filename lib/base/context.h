/* What long work needs from its caller: threads, a place for progress and notes, and a way to be stopped. */
#ifndef FEREG_BASE_CONTEXT_H
#define FEREG_BASE_CONTEXT_H

#include "base/pool.h"
#include "base/settings.h"

typedef struct {
    thread_pool *pool;
    const run_options *options; /* never NULL; its callbacks and stop flag may be */

    /* Is told how many rows of a CSV file have been read so far, on the calling thread. It may be NULL. */
    void (*on_rows)(void *listener, int64_t rows);
    void *listener;
} run_context;

/* Safe on any thread. */
bool stop_requested(const run_context *context);

/* These two belong to the calling thread, which is thread 0 inside parallel_for.
 * report_progress fails with FEREG_STOPPED once a stop is requested. */
fereg_status report_progress(const run_context *context, fereg_progress progress, fereg_error *error);
void report_note(const run_context *context, fereg_severity severity, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A monotonic clock. */
double seconds_now(void);

#endif
