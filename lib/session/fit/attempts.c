#include "session/fit/attempts.h"

#include "base/error.h"
#include "session/fit/binscatter.h"
#include "session/fit/comparison.h"
#include "session/fit/prepare.h"

void clear_fits(job_fits *fits) {
    fit_clear(&fits->main);
    fit_clear(&fits->single);
}

/* The bins come first, as their round may evict the columns that the model's result has to keep. */
static fereg_status attempt(fitter *work, job *head, job_fits *fits) {
    const model_options *options = &head->parsed->options;
    binned_term *bins = NULL;
    clear_fits(fits);
    TRY(prepare_job(work, head, &fits->main.error));
    if (options->binscatter)
        TRY(fit_bins(work, head, &fits->main.memory, &bins, &fits->main.error));
    TRY(options->precision == FEREG_BOTH ? fit_job_in_both(work, head, &fits->main, &fits->single)
                                         : fit_job(work, head, options->precision, &fits->main));
    return bins ? add_line_to_bins(bins, &fits->main.result) : FEREG_OK;
}

/* A model must not fail through the columns of other models, or the memory that they take. */
static bool may_have_failed_by_sharing(const fitter *work, const job *head, fereg_status status) {
    const shared_solver *solver = head->solver;
    return status != FEREG_OK && status != FEREG_STOPPED && !solver->prepared && !solver->is_frugal &&
           (solver->jobs > 1 || solver->founder != head->sample ||
            solvers_hold_memory(work->solvers, solver));
}

static fereg_status attempt_until_settled(fitter *work, job *head, job_fits *fits) {
    shared_solver *solver = head->solver;
    if (head->error.status != FEREG_OK) {
        fits->main.error = head->error;
        return head->error.status;
    }
    fereg_status status = attempt(work, head, fits);
    if (may_have_failed_by_sharing(work, head, status)) {
        solver->is_frugal = true;
        status = attempt(work, head, fits);
    }
    if (status == FEREG_NO_GPU_MEMORY && solver->requested == FEREG_DEVICE_AUTO) {
        report_note(work->context, FEREG_NOTE, "moving to the CPU: %s", fits->main.error.message);
        solver_close(solver);
        solver->device = FEREG_DEVICE_CPU;
        solver->is_frugal = false;
        status = attempt(work, head, fits);
    }
    return status;
}

fereg_status complete_job(fitter *work, job *head, job_fits *fits) {
    const fereg_status status = attempt_until_settled(work, head, fits);
    if (status != FEREG_OK)
        fit_set_failed(&fits->main, head);
    return status;
}
