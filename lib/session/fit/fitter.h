/* What one thread needs to fit jobs, one after another. */
#ifndef FEREG_SESSION_FIT_FITTER_H
#define FEREG_SESSION_FIT_FITTER_H

#include "session/devices.h"
#include "session/job.h"
#include "session/shared/solvers.h"
#include "session/stopwatch.h"

typedef struct {
    const run_context *context;
    devices *engines;
    const table *rows;
    frame *data;
    const solver_list *solvers; /* that compete for the engines' memory */
    stopwatch watch;            /* of the job at hand */
} fitter;

#endif
