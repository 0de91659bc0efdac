/* Small jobs side by side. One of them cannot keep several threads busy, so each thread gets a lane: a fitter
 * with a CPU engine of its own, and every so-manieth job. */
#ifndef FEREG_RUN_LANES_H
#define FEREG_RUN_LANES_H

#include "run/fit/attempts.h"

typedef struct lanes lanes;

/* One for each of the fitter's threads. NULL when memory runs out. */
lanes *lanes_new(const fitter *whole);

/* The jobs that were fitted on the lanes must be freed first. NULL is allowed. */
void lanes_free(lanes *all);

/* Completes some of the small jobs that stand in a row from `first` on, and gives their number.
 * `*fits` has an entry for each, which the caller clears. */
int lanes_complete_jobs(lanes *all, job *first, job_fits **fits);

#endif
