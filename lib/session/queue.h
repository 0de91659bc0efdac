/* A bounded window on the jobs that come next. It shows which of them can share work, and holds a solver only
 * while a job in the window waits for it, so memory does not grow with the number of models. */
#ifndef FEREG_SESSION_QUEUE_H
#define FEREG_SESSION_QUEUE_H

#include "methods/method.h"
#include "session/shard.h"
#include "session/solvers.h"

enum { MAX_JOBS = 128 };

/* One fit to be made: a model, or one level of a model with --by. */
typedef struct job {
    struct job *next;
    const planned_model *planned;
    const model *parsed;
    shared_split *split; /* NULL without `by` */
    int64_t level;
    shared_sample *sample;
    shared_solver *solver; /* NULL if the job has no rows; `error` then says why */
    regressors *columns;   /* NULL until they are needed */
    bool is_small;         /* so one thread fits it, beside others */
    fereg_error error;
} job;

/* Starts as zero but for the first seven fields. */
typedef struct {
    frame *data;
    solver_list *solvers;
    const run_context *context;
    const planned_model *next_model, *models_end;
    run_share *share;
    const method *over_run; /* for which all results wait; NULL if none do */

    waiting_run waiting;
    int64_t levels_taken; /* of the next model */
    shared_split *split;  /* the latest */
    job *first, *last;
    int job_count, solver_count; /* the solvers of small jobs do not count */
} job_queue;

/* Adds jobs until the window is full; `first` is NULL afterwards only if none is left. */
fereg_status queue_fill(job_queue *queue, fereg_error *error);

/* Removes and frees the first job. */
void queue_pop(job_queue *queue);
void queue_clear(job_queue *queue);

#endif
