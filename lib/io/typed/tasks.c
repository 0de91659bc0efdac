#include "io/typed/tasks.h"

#include "base/error.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    const run_context *context;
    int64_t count;
    bool shows_progress;
    reading_task task;
    void *state;

    pthread_mutex_t lock;
    _Atomic int64_t first_failed; /* `count` if none */
    fereg_error *error;
} task_list;

static fereg_status try_task(const task_list *tasks, int64_t index, int thread, fereg_error *error) {
    const double fraction = tasks->shows_progress ? (double)index / (double)tasks->count : NAN;
    if (thread == 0)
        TRY(report_progress(tasks->context, (fereg_progress){.phase = "read", .fraction = fraction}, error));
    return tasks->task(tasks->state, index, thread, error);
}

static void run_task(void *state, int64_t index, int64_t end, int thread) {
    task_list *tasks = state;
    fereg_error error;
    (void)end;
    if (index > tasks->first_failed || try_task(tasks, index, thread, &error) == FEREG_OK)
        return;
    pthread_mutex_lock(&tasks->lock);
    if (index < tasks->first_failed) {
        tasks->first_failed = index;
        *tasks->error = error;
    }
    pthread_mutex_unlock(&tasks->lock);
}

fereg_status run_tasks(const run_context *context, int64_t count, bool shows_progress, reading_task task,
                       void *state, fereg_error *error) {
    task_list tasks = {context, count, shows_progress, task, state, PTHREAD_MUTEX_INITIALIZER, count, error};
    parallel_for(context->pool, count, 1, run_task, &tasks);
    return tasks.first_failed < count ? error->status : FEREG_OK;
}
