/* A job from start to end, with all that its options ask for, and tried again where that can help. */
#ifndef FEREG_SESSION_FIT_ATTEMPTS_H
#define FEREG_SESSION_FIT_ATTEMPTS_H

#include "session/fit/fit.h"

/* Starts as zero, and must not move. */
typedef struct {
    fit main, single; /* the second with FEREG_BOTH only */
} job_fits;

/* `fits->main.result` is then the job's result, also after a failure. */
fereg_status complete_job(fitter *work, job *head, job_fits *fits);

/* Frees what the fits own, and leaves them zero. */
void clear_fits(job_fits *fits);

#endif
