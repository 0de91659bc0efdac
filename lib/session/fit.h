/* A job from start to end: in one precision or both, and tried again where that can help. */
#ifndef FEREG_SESSION_FIT_H
#define FEREG_SESSION_FIT_H

#include "session/prepare.h"

/* Starts as zero, and must not move. */
typedef struct {
    fereg_result start;     /* of both fits */
    model_fit main, single; /* the second only under --precision both */
} job_fits;

/* `fits->main.result` is then the job's result, also after a failure. */
fereg_status complete_job(fitter *work, job *head, job_fits *fits);

/* Frees what the fits own, which must be done before their solver is closed. */
void clear_fits(job_fits *fits);

#endif
