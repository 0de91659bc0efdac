#include "session/lanes.h"

#include "base/numbers.h"
#include "session/fit/prepare.h"
#include "session/queue.h"

#include <stdlib.h>

/* In a wave. Several even out the threads' shares. */
enum { JOBS_PER_THREAD = 4 };

typedef struct {
    run_context context;
    devices engines;
    fitter work;
    job *held;
    job_fits *fits;
} lane;

struct lanes {
    const fitter *whole;
    thread_pool *pool;   /* not the session's, which a result's receiver may use meanwhile */
    run_options options; /* without callbacks, which belong to the session's thread */
    solver_list no_solvers;
    int width, next; /* of a wave, and where the next begins */
    job_fits fits[MAX_JOBS];
    lane each[MAX_JOBS];
};

lanes *lanes_new(const fitter *whole) {
    const int threads = pool_threads(whole->context->pool);
    lanes *all = calloc(1, sizeof *all);
    if (!all)
        return NULL;
    all->whole = whole;
    all->pool = pool_new(threads);
    all->options.stop = whole->context->options->stop;
    all->width = (int)smaller((int64_t)JOBS_PER_THREAD * threads, MAX_JOBS / 2);
    bool has_memory = all->pool;
    for (int i = 0; i < 2 * all->width; i++) {
        lane *own = &all->each[i];
        own->context = (run_context){.pool = pool_new(1), .options = &all->options};
        own->engines = (devices){.context = &own->context};
        own->work = (fitter){.context = &own->context,
                             .engines = &own->engines,
                             .rows = whole->rows,
                             .solvers = &all->no_solvers};
        own->fits = &all->fits[i];
        has_memory = has_memory && own->context.pool;
    }
    if (has_memory)
        return all;
    lanes_free(all);
    return NULL;
}

void lanes_free(lanes *all) {
    if (!all)
        return;
    for (int i = 0; i < 2 * all->width; i++) {
        devices_close(&all->each[i].engines);
        pool_free(all->each[i].context.pool);
    }
    pool_free(all->pool);
    free(all);
}

static void open_lane(void *state, int64_t begin, int64_t end, int thread) {
    lane *own = (lane *)state + begin;
    (void)end, (void)thread;
    own->work.watch = stopwatch_start();
    own->held->solver->device = FEREG_DEVICE_CPU;
    open_job(&own->work, own->held, &own->held->error);
    stopwatch_lap(&own->work.watch, &own->work.watch.seconds.prepare);
}

static void finish_lane(void *state, int64_t begin, int64_t end, int thread) {
    lane *own = (lane *)state + begin;
    (void)end, (void)thread;
    own->work.watch.lap_start = seconds_now();
    complete_job(&own->work, own->held, own->fits);
}

/* A failure on the way stays in the job's own error, which complete_job then reports. */
wave lanes_start(lanes *all, job *first) {
    lane *each = &all->each[all->next];
    int count = 0;
    for (job *next = first; next && next->is_small && count < all->width; next = next->next)
        each[count++].held = next;
    parallel_for(all->pool, count, 1, open_lane, each);
    for (int i = 0; i < count; i++)
        if (each[i].held->error.status == FEREG_OK)
            list_job_columns(all->whole->data, each[i].held, &each[i].held->error);
    parallel_begin(all->pool, count, 1, finish_lane, each);
    all->next = all->width - all->next;
    return (wave){count, count > 0 ? each[count - 1].held : NULL, each->fits};
}

void lanes_wait(lanes *all) {
    parallel_finish(all->pool);
}

static void clear_lane(void *state, int64_t begin, int64_t end, int thread) {
    lane *own = (lane *)state + begin;
    (void)end, (void)thread;
    clear_fits(own->fits);
    solver_close(own->held->solver);
}

void lanes_clear(lanes *all, wave done) {
    parallel_for(all->pool, done.count, 1, clear_lane, &all->each[done.fits - all->fits]);
}
