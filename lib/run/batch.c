#include "run/batch.h"

#include "base/error.h"
#include "run/lanes.h"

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

static fereg_status deliver(fitter *work, job_queue *queue, const fit *made, fereg_error *error) {
    const run_options *options = work->context->options;
    const job *head = queue->first;
    const bool is_fitted = !made->result.error;
    if (stop_requested(work->context))
        return FAIL(error, FEREG_STOPPED, "interrupted");
    if (options->on_result && !options->on_result(&made->result, options->user))
        return FAIL(error, FEREG_STOPPED, "stopped by the caller");
    restart_watch(&work->watch, is_fitted);
    return is_fitted && head->parsed->options.first_stage && head->columns->endogenous > 0
               ? derive_first_stages(queue, error)
               : FEREG_OK;
}

static void retire(job_queue *queue, job_fits *fits) {
    const bool is_spoilt = fits->main.saving.is_spoilt;
    clear_fits(fits);
    if (is_spoilt)
        solver_close(queue->first->solver);
    queue_pop(queue);
}

static fereg_status run_first_job(fitter *work, job_queue *queue, fereg_error *error) {
    job_fits fits = {0};
    const fereg_status status = complete_job(work, queue->first, &fits) == FEREG_STOPPED
                                    ? FAIL(error, FEREG_STOPPED, "interrupted")
                                    : deliver(work, queue, &fits.main, error);
    retire(queue, &fits);
    return status;
}

static fereg_status run_small_jobs(fitter *work, job_queue *queue, lanes **all, fereg_error *error) {
    if (!*all && !(*all = lanes_new(work)))
        return FAIL_NO_MEMORY(error);
    job_fits *fits;
    const int count = lanes_complete_jobs(*all, queue->first, &fits);
    fereg_status status = FEREG_OK;
    for (int i = 0; i < count; i++) {
        fereg_seconds *seconds = &fits[i].main.result.seconds;
        seconds->read = work->watch.seconds.read;
        seconds->total += seconds->read;
        if (status == FEREG_OK)
            status = deliver(work, queue, &fits[i].main, error);
        retire(queue, &fits[i]);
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
