/* The fits of one run, from the moment that the rows are read. */
#ifndef FEREG_RUN_BATCH_H
#define FEREG_RUN_BATCH_H

#include "run/devices.h"
#include "run/queue.h"

typedef struct {
    const run_context *context;
    devices *engines;
    job_queue queue;
    stopwatch watch; /* of the model at hand */
} batch;

/* Fits every job and passes each result to on_result. Fails only if the run itself cannot go on. */
fereg_status batch_fit_all(batch *work, fereg_error *error);

#endif
