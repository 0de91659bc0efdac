#include "session/batch.h"

#include "base/error.h"
#include "session/lanes.h"

/* A failed model reports no times, so those of reading and starting up pass on to the next one. */
static void restart_watch(stopwatch *watch, bool was_reported) {
    const fereg_seconds before = watch->seconds;
    *watch = stopwatch_start();
    if (!was_reported)
        watch->seconds = (fereg_seconds){
            .read = before.read, .gpu_start = before.gpu_start, .total = before.read + before.gpu_start};
}

/* Each goes right behind the first job, so the last is added first. */
static fereg_status derive_first_stages(job_queue *queue, fereg_error *error) {
    const regressors *columns = queue->first->columns;
    TRY(queue_derive(queue, FEREG_REDUCED_FORM, 0, error));
    for (int j = columns->endogenous; j > 0; j--)
        TRY(queue_derive(queue, FEREG_FIRST_STAGE, columns->exogenous + j, error));
    return FEREG_OK;
}

static fereg_status deliver(fitter *work, const fit *made, fereg_error *error) {
    const run_options *options = work->context->options;
    if (stop_requested(work->context))
        return FAIL(error, FEREG_STOPPED, "interrupted");
    if (options->on_result && !options->on_result(&made->result, options->user))
        return FAIL(error, FEREG_STOPPED, "stopped by the caller");
    restart_watch(&work->watch, !made->result.error);
    return FEREG_OK;
}

static fereg_status run_first_job(fitter *work, job_queue *queue, fereg_error *error) {
    job *head = queue->first;
    job_fits fits = {0};
    fereg_status status = complete_job(work, head, &fits) == FEREG_STOPPED
                              ? FAIL(error, FEREG_STOPPED, "interrupted")
                              : deliver(work, &fits.main, error);
    if (status == FEREG_OK && !fits.main.result.error && head->parsed->options.first_stage &&
        head->columns->endogenous > 0)
        status = derive_first_stages(queue, error);
    const bool has_failed = fits.main.saving.has_failed;
    clear_fits(&fits);
    if (has_failed)
        solver_close(head->solver);
    queue_pop(queue);
    return status;
}

static fereg_status deliver_wave(fitter *work, wave done, fereg_error *error) {
    for (job_fits *fits = done.fits; fits < done.fits + done.count; fits++) {
        fereg_seconds *seconds = &fits->main.result.seconds;
        seconds->read = work->watch.seconds.read;
        seconds->gpu_start += work->watch.seconds.gpu_start;
        seconds->total += seconds->read + work->watch.seconds.gpu_start;
        TRY(deliver(work, &fits->main, error));
    }
    return FEREG_OK;
}

static fereg_status run_small_jobs(fitter *work, job_queue *queue, lanes **all, fereg_error *error) {
    if (!*all && !(*all = lanes_new(work)))
        return FAIL_NO_MEMORY(error);
    fereg_status status = FEREG_OK;
    wave done = lanes_start(*all, queue->first);
    lanes_wait(*all);
    while (done.count > 0) {
        const wave next = lanes_start(*all, status == FEREG_OK ? done.last->next : NULL);
        if (status == FEREG_OK)
            status = deliver_wave(work, done, error);
        lanes_wait(*all);
        lanes_clear(*all, done);
        for (int i = 0; i < done.count; i++)
            queue_pop(queue);
        if (status == FEREG_OK)
            status = queue_fill(queue, error);
        done = next;
    }
    return status;
}

fereg_status fit_all_jobs(fitter *work, job_queue *queue, fereg_error *error) {
    lanes *all = NULL;
    fereg_status status = queue_fill(queue, error);
    while (status == FEREG_OK && queue->first) {
        status = queue->first->is_small ? run_small_jobs(work, queue, &all, error)
                                        : run_first_job(work, queue, error);
        if (status == FEREG_OK)
            status = queue_fill(queue, error);
    }
    queue_clear(queue);
    lanes_free(all);
    return status;
}
