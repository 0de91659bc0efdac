#include "run/batch.h"

#include "base/error.h"
#include "run/comparison.h"
#include "run/prepare.h"

typedef struct {
    fit main, single; /* the second with FEREG_BOTH only */
} job_fits;

static void clear_fits(job_fits *fits) {
    fit_clear(&fits->main);
    fit_clear(&fits->single);
}

static fereg_status attempt(batch *work, job_fits *fits) {
    const fereg_precision precision = work->queue.first->parsed->options.precision;
    clear_fits(fits);
    TRY(prepare_job(work, &fits->main.error));
    return precision == FEREG_BOTH ? fit_job_in_both(work, &fits->main, &fits->single)
                                   : fit_job(work, precision, &fits->main);
}

/* A model must not fail through the columns of other models, or the memory that they take. */
static bool may_have_failed_by_sharing(const batch *work, fereg_status status) {
    const shared_solver *solver = work->queue.first->solver;
    return status != FEREG_OK && status != FEREG_STOPPED && !solver->space && !solver->is_frugal &&
           (work->queue.job_count > 1 || solver->founder != work->queue.first->sample);
}

static fereg_status fit_first_job(batch *work, job_fits *fits) {
    const job *head = work->queue.first;
    shared_solver *solver = head->solver;
    if (!solver) {
        fits->main.error = head->error;
        return head->error.status;
    }
    fereg_status status = attempt(work, fits);
    if (may_have_failed_by_sharing(work, status)) {
        solver->is_frugal = true;
        status = attempt(work, fits);
    }
    if (status == FEREG_NO_GPU_MEMORY && solver->requested == FEREG_DEVICE_AUTO) {
        report_note(work->context, FEREG_NOTE, "moving to the CPU: %s", fits->main.error.message);
        solver_close(solver);
        solver->device = FEREG_DEVICE_CPU;
        solver->is_frugal = false;
        status = attempt(work, fits);
    }
    return status;
}

/* A failed model reports no times, so those of reading and starting up pass on to the next one. */
static void restart_watch(stopwatch *watch, bool was_reported) {
    const fereg_seconds before = watch->seconds;
    *watch = stopwatch_start();
    if (!was_reported)
        watch->seconds = (fereg_seconds){
            .read = before.read, .gpu_start = before.gpu_start, .total = before.read + before.gpu_start};
}

static fereg_status deliver_first_job(batch *work, job_fits *fits, fereg_error *error) {
    const run_options *options = work->context->options;
    const job *head = work->queue.first;
    const fereg_status status = fit_first_job(work, fits);
    if (status == FEREG_STOPPED || stop_requested(work->context))
        return FAIL(error, FEREG_STOPPED, "interrupted");
    if (status != FEREG_OK)
        fit_set_failed(&fits->main, head);
    if (options->on_result && !options->on_result(&fits->main.result, options->user))
        return FAIL(error, FEREG_STOPPED, "stopped by the caller");
    if (fits->main.saving.workspace_is_spoilt)
        solver_close(head->solver);
    restart_watch(&work->watch, status == FEREG_OK);
    return FEREG_OK;
}

fereg_status batch_fit_all(batch *work, fereg_error *error) {
    fereg_status status = queue_fill(&work->queue, error);
    while (status == FEREG_OK && work->queue.first) {
        job_fits fits = {0};
        status = deliver_first_job(work, &fits, error);
        clear_fits(&fits);
        queue_pop(&work->queue);
        if (status == FEREG_OK)
            status = queue_fill(&work->queue, error);
    }
    queue_clear(&work->queue);
    return status;
}
