#include "run/lanes.h"

#include "base/numbers.h"
#include "run/fit/prepare.h"
#include "run/queue.h"

#include <stdlib.h>

/* Each job keeps its arrays until its result is delivered, and an arena with many arrays is slow. */
enum { JOBS_PER_LANE = 4 };

typedef struct {
    run_context context;
    devices engines;
    fitter work;
} lane;

struct lanes {
    const fitter *whole;
    run_options options; /* without callbacks, which belong to the session's thread */
    solver_list no_solvers;

    int job_count;
    job *jobs[MAX_JOBS];
    stopwatch watches[MAX_JOBS];
    job_fits fits[MAX_JOBS];

    int count;
    lane each[];
};

lanes *lanes_new(const fitter *whole) {
    const int count = pool_threads(whole->context->pool);
    lanes *all = calloc(1, sizeof *all + (size_t)count * sizeof(lane));
    if (!all)
        return NULL;
    all->whole = whole;
    all->options.stop = whole->context->options->stop;
    for (; all->count < count; all->count++) {
        lane *own = &all->each[all->count];
        own->context = (run_context){.pool = pool_new(1), .options = &all->options};
        own->engines.context = &own->context;
        own->work = (fitter){.context = &own->context,
                             .engines = &own->engines,
                             .rows = whole->rows,
                             .solvers = &all->no_solvers};
        if (!own->context.pool) {
            lanes_free(all);
            return NULL;
        }
    }
    return all;
}

void lanes_free(lanes *all) {
    for (int i = 0; all && i < all->count; i++) {
        devices_close(&all->each[i].engines);
        pool_free(all->each[i].context.pool);
    }
    free(all);
}

static void open_jobs(void *state, int64_t begin, int64_t end, int thread) {
    lanes *all = state;
    fitter *work = &all->each[begin].work;
    (void)end, (void)thread;
    for (int64_t i = begin; i < all->job_count; i += all->count) {
        work->watch = stopwatch_start();
        all->jobs[i]->solver->device = FEREG_DEVICE_CPU;
        open_job(work, all->jobs[i], &all->jobs[i]->error);
        stopwatch_lap(&work->watch, &work->watch.seconds.prepare);
        all->watches[i] = work->watch;
    }
}

static void finish_jobs(void *state, int64_t begin, int64_t end, int thread) {
    lanes *all = state;
    fitter *work = &all->each[begin].work;
    (void)end, (void)thread;
    for (int64_t i = begin; i < all->job_count; i += all->count) {
        work->watch = (stopwatch){.lap_start = seconds_now(), .seconds = all->watches[i].seconds};
        complete_job(work, all->jobs[i], &all->fits[i]);
    }
}

/* A failure on the way stays in the job's own error, which complete_job then reports. */
int lanes_complete_jobs(lanes *all, job *first, job_fits **fits) {
    thread_pool *pool = all->whole->context->pool;
    const int64_t most = smaller(MAX_JOBS, (int64_t)JOBS_PER_LANE * all->count);
    all->job_count = 0;
    for (job *next = first; next && next->is_small && all->job_count < most; next = next->next)
        all->jobs[all->job_count++] = next;
    parallel_for(pool, all->count, 1, open_jobs, all);
    for (int i = 0; i < all->job_count; i++)
        if (all->jobs[i]->error.status == FEREG_OK)
            list_job_columns(all->whole->data, all->jobs[i], &all->jobs[i]->error);
    parallel_for(pool, all->count, 1, finish_jobs, all);
    *fits = all->fits;
    return all->job_count;
}
