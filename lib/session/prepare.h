/* Getting a job's prepared problem and demeaned columns ready, and with them those of later jobs. A failure
 * that leaves the prepared problem unusable closes the solver; any other leaves it open. */
#ifndef FEREG_SESSION_PREPARE_H
#define FEREG_SESSION_PREPARE_H

#include "device/uploads.h"
#include "session/devices.h"
#include "session/queue.h"

/* What one thread needs to fit jobs, one after another. */
typedef struct {
    const run_context *context;
    devices *engines;
    const table *rows;
    frame *data;
    const solver_list *solvers; /* that compete for the engines' memory */
    stopwatch watch;            /* of the job at hand */
    resident_columns resident;  /* for one run */
} fitter;

/* The model's options in one precision, with defaults filled in and the tolerance raised to what that
 * precision can reach. */
solve_options resolve_solve_options(const model_options *options, fereg_precision precision);

/* Opens the solver, unless it is open. Fails if only singletons are left. */
fereg_status open_job(fitter *work, const job *opened, fereg_error *error);

/* Makes the list of columns of a job that is open, unless it has one. Only this uses the frame's caches, and
 * so belongs to the session's own thread. */
fereg_status list_job_columns(frame *data, job *listed, fereg_error *error);

/* Opens the job, lists its columns and sets its dependence. */
fereg_status prepare_job(fitter *work, job *head, fereg_error *error);

/* Makes the solver's store serve the job's own columns, and also `listed`, which may be those. */
fereg_status demean_job(fitter *work, const job *head, const regressors *listed, const solve_options *options,
                        fereg_error *error);

#endif
