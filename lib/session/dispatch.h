/* The fits of one run, from the moment that the rows are read. */
#ifndef FEREG_SESSION_DISPATCH_H
#define FEREG_SESSION_DISPATCH_H

#include "session/prepare.h"

/* Fits every job and passes each result to on_result. Fails only if the run itself cannot go on. */
fereg_status fit_all_jobs(fitter *work, job_queue *queue, fereg_error *error);

#endif
