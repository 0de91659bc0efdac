/* Getting the first job's workspace and demeaned columns ready, and with them those of later jobs. A failure
 * that spoils the workspace closes the solver; any other leaves it open. */
#ifndef FEREG_RUN_PREPARE_H
#define FEREG_RUN_PREPARE_H

#include "run/batch.h"

/* The model's options in one precision, with defaults filled in and the tolerance raised to what that
 * precision can reach. */
solve_options resolve_solve_options(const model_options *options, fereg_precision precision);

/* Opens the solver, sets the job's dependence and makes its list of columns. */
fereg_status prepare_job(batch *work, fereg_error *error);

/* Makes the solver's store serve the job. */
fereg_status demean_job(batch *work, const solve_options *options, fereg_error *error);

#endif
