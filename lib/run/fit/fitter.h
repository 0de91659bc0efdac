/* What one thread needs to fit jobs, one after another. */
#ifndef FEREG_RUN_FIT_FITTER_H
#define FEREG_RUN_FIT_FITTER_H

#include "run/devices.h"
#include "run/job.h"
#include "run/shared/solvers.h"
#include "run/stopwatch.h"

typedef struct {
    const run_context *context;
    devices *engines;
    const table *rows;
    design *data;
    const solver_list *solvers; /* that compete for the engines' memory */
    stopwatch watch;            /* of the job at hand */
} fitter;

#endif
