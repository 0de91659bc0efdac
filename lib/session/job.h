/* One fit to be made: a model, one level of a model with `by`, or a model that another one implies. */
#ifndef FEREG_SESSION_JOB_H
#define FEREG_SESSION_JOB_H

#include "session/shared/solver.h"

typedef struct job {
    struct job *next;
    const model *parsed;
    shared_split *split; /* NULL without `by` */
    int64_t level;
    shared_sample *sample;
    shared_solver *solver; /* NULL if the job has no rows; `error` then says why */
    regressors *columns;   /* NULL until they are needed */
    bool is_small;         /* so one thread fits it, beside others */
    fereg_error error;

    fereg_role role;
    int outcome;   /* of a first stage: which of the main model's columns */
    model derived; /* what `parsed` points to, if another model implies this one */
} job;

#endif
