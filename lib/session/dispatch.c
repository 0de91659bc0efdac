/* Takes the jobs off the queue, fits them, and delivers their results in order.
 *
 * A large job gets all the threads. A small one cannot keep several busy, so small jobs are fitted side by
 * side, each by a worker that has one thread and engines of its own. There are two batches of workers, so
 * that one is fitted while the results of the other are delivered. */
#include "session/dispatch.h"

#include "base/numbers.h"
#include "session/fit.h"

#include <stdlib.h>

/* ---- Results ---- */

static fereg_status pass_on(const run_context *context, const fereg_result *result, fereg_error *error) {
    const run_options *options = context->options;
    if (stop_requested(context))
        return FAIL(error, FEREG_STOPPED, "interrupted");
    if (options->on_result && !options->on_result(result, options->user))
        return FAIL(error, FEREG_STOPPED, "stopped by the caller");
    for (model_fit *each = result->fit; each && each->has_failed && each->next; each = each->next)
        each->next->has_failed = true; /* They share the prepared problem. */
    return FEREG_OK;
}

static fereg_status hold_result(waiting_run *run, model_fit *fit, fereg_error *error) {
    waiting_result *added = region_alloc(&run->memory, 1, sizeof *added);
    if (!added || !(added->result = fereg_result_copy(&fit->result)))
        return FAIL_NO_MEMORY(error);
    added->left = fit->for_run;
    fit->for_run = (run_part){0};
    *(run->last ? &run->last->next : &run->first) = added;
    run->last = added;
    return FEREG_OK;
}

/* The fits of the last job are still there, so its rows can be saved. */
static fereg_status release_results(job_queue *queue, const run_context *context, const model_fit *last,
                                    fereg_error *error) {
    if (!queue->over_run->conclude(&queue->waiting))
        return FAIL_NO_MEMORY(error);
    for (const waiting_result *each = queue->waiting.first; each; each = each->next) {
        if (last && each->result->model == last->result.model) {
            each->result->fit = last->result.fit;
            last = last->next;
        }
        TRY(pass_on(context, each->result, error));
    }
    return FEREG_OK;
}

/* ---- One job at a time ---- */

/* A failed model reports no times, so those of reading and starting up pass on to the next one. */
static void restart_watch(stopwatch *watch, bool was_reported) {
    const fereg_seconds before = watch->seconds;
    *watch = stopwatch_start();
    if (!was_reported)
        watch->seconds = (fereg_seconds){
            .read = before.read, .gpu_start = before.gpu_start, .total = before.read + before.gpu_start};
}

static fereg_status deliver(fitter *work, job_queue *queue, const job *done, model_fit *made,
                            fereg_error *error) {
    for (model_fit *each = made; each; each = each->next) {
        record_options(&done->parsed->options, done->planned->names, &each->result);
        number_result(queue->share, done->planned, done->level, !each->next, &each->result);
        TRY(queue->over_run ? hold_result(&queue->waiting, each, error)
                            : pass_on(work->context, &each->result, error));
    }
    if (queue->over_run && !done->next && queue->next_model == queue->models_end)
        TRY(release_results(queue, work->context, made, error));
    restart_watch(&work->watch, !made->result.error);
    return FEREG_OK;
}

static fereg_status run_first_job(fitter *work, job_queue *queue, fereg_error *error) {
    job *head = queue->first;
    job_fits fits = {0};
    const fereg_status status = complete_job(work, head, &fits) == FEREG_STOPPED
                                    ? FAIL(error, FEREG_STOPPED, "interrupted")
                                    : deliver(work, queue, head, &fits.main, error);
    bool has_failed = false;
    for (const model_fit *each = &fits.main; each; each = each->next)
        has_failed |= each->has_failed;
    clear_fits(&fits);
    if (has_failed)
        solver_close(head->solver);
    queue_pop(queue);
    return status;
}

/* ---- Small jobs side by side ---- */

/* In a batch. Several even out the threads' shares. */
enum { JOBS_PER_THREAD = 4 };

typedef struct {
    run_context context;
    devices engines;
    fitter work;
    job *held;
    job_fits *fits;
} worker;

typedef struct {
    const fitter *whole;
    thread_pool *pool;   /* not the session's, which a result's receiver may use meanwhile */
    run_options options; /* without callbacks, which belong to the session's thread */
    solver_list no_solvers;
    int width, next; /* of a batch, and where the next begins */
    job_fits fits[MAX_JOBS];
    worker each[MAX_JOBS];
} workers;

typedef struct {
    int count;
    job *last;
    job_fits *fits;
} batch;

/* The jobs that were fitted on them must be freed first. NULL is allowed. */
static void workers_free(workers *all) {
    if (!all)
        return;
    for (int i = 0; i < 2 * all->width; i++) {
        devices_close(&all->each[i].engines);
        pool_free(all->each[i].context.pool);
    }
    pool_free(all->pool);
    free(all);
}

/* NULL when memory runs out. */
static workers *workers_new(const fitter *whole) {
    const int threads = pool_threads(whole->context->pool);
    workers *all = calloc(1, sizeof *all);
    if (!all)
        return NULL;
    all->whole = whole;
    all->pool = pool_new(threads);
    all->options.stop = whole->context->options->stop;
    all->width = (int)smaller((int64_t)JOBS_PER_THREAD * threads, MAX_JOBS / 2);
    bool has_memory = all->pool;
    for (int i = 0; i < 2 * all->width; i++) {
        worker *own = &all->each[i];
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
    workers_free(all);
    return NULL;
}

static void open_worker(void *state, int64_t begin, int64_t end, int thread) {
    worker *own = (worker *)state + begin;
    (void)end, (void)thread;
    own->work.watch = stopwatch_start();
    own->held->solver->device = FEREG_DEVICE_CPU;
    open_job(&own->work, own->held, &own->held->error);
    stopwatch_lap(&own->work.watch, &own->work.watch.seconds.prepare);
}

static void finish_worker(void *state, int64_t begin, int64_t end, int thread) {
    worker *own = (worker *)state + begin;
    (void)end, (void)thread;
    own->work.watch.lap_start = seconds_now();
    complete_job(&own->work, own->held, own->fits);
}

/* Starts some of the small jobs that stand in a row from `first` on; none if that is NULL. The frame must not
 * change until they are done. A failure on the way stays in the job's own error, which complete_job
 * reports. */
static batch start_batch(workers *all, job *first) {
    worker *each = &all->each[all->next];
    int count = 0;
    for (job *next = first; next && next->is_small && count < all->width; next = next->next)
        each[count++].held = next;
    parallel_for(all->pool, count, 1, open_worker, each);
    for (int i = 0; i < count; i++)
        if (each[i].held->error.status == FEREG_OK)
            list_job_columns(all->whole->data, each[i].held, &each[i].held->error);
    parallel_begin(all->pool, count, 1, finish_worker, each);
    all->next = all->width - all->next;
    return (batch){count, count > 0 ? each[count - 1].held : NULL, each->fits};
}

static void clear_worker(void *state, int64_t begin, int64_t end, int thread) {
    worker *own = (worker *)state + begin;
    (void)end, (void)thread;
    clear_fits(own->fits);
    solver_close(own->held->solver);
}

/* This must be done before the next batch but one starts. */
static void clear_batch(workers *all, batch done) {
    parallel_for(all->pool, done.count, 1, clear_worker, &all->each[done.fits - all->fits]);
}

/* Its jobs are the first in the queue. */
static fereg_status deliver_batch(fitter *work, job_queue *queue, batch done, fereg_error *error) {
    const job *fitted = queue->first;
    for (job_fits *fits = done.fits; fits < done.fits + done.count; fits++, fitted = fitted->next) {
        fereg_seconds *seconds = &fits->main.result.seconds;
        seconds->read = work->watch.seconds.read;
        seconds->gpu_start += work->watch.seconds.gpu_start;
        seconds->total += seconds->read + work->watch.seconds.gpu_start;
        TRY(deliver(work, queue, fitted, &fits->main, error));
    }
    return FEREG_OK;
}

static fereg_status run_small_jobs(fitter *work, job_queue *queue, workers **all, fereg_error *error) {
    if (!*all && !(*all = workers_new(work)))
        return FAIL_NO_MEMORY(error);
    fereg_status status = FEREG_OK;
    batch done = start_batch(*all, queue->first);
    parallel_finish((*all)->pool);
    while (done.count > 0) {
        const batch next = start_batch(*all, status == FEREG_OK ? done.last->next : NULL);
        if (status == FEREG_OK)
            status = deliver_batch(work, queue, done, error);
        parallel_finish((*all)->pool);
        clear_batch(*all, done);
        for (int i = 0; i < done.count; i++)
            queue_pop(queue);
        if (status == FEREG_OK)
            status = queue_fill(queue, error);
        done = next;
    }
    return status;
}

fereg_status fit_all_jobs(fitter *work, job_queue *queue, fereg_error *error) {
    workers *all = NULL;
    fereg_status status = queue_fill(queue, error);
    while (status == FEREG_OK && queue->first) {
        status = queue->first->is_small ? run_small_jobs(work, queue, &all, error)
                                        : run_first_job(work, queue, error);
        if (status == FEREG_OK)
            status = queue_fill(queue, error);
    }
    queue_clear(queue);
    workers_free(all);
    resident_clear(&work->resident);
    return status;
}
