#include "run/queue.h"

#include "base/error.h"

#include <stdlib.h>

enum { MAX_JOBS = 128, MAX_SHARED_SOLVERS = 8 };

static shared_solver *find_solver(const job_queue *queue, const sample *rows, fereg_device device) {
    for (const job *other = queue->first; other; other = other->next) {
        shared_solver *solver = other->solver;
        if (solver && solver->requested == device && same_problem(solver->founder->rows, rows))
            return solver;
    }
    return NULL;
}

static fereg_status assign_solver(job_queue *queue, job *added) {
    const fereg_device device = added->parsed->options.device;
    shared_solver *solver = find_solver(queue, added->sample->rows, device);
    if (!solver)
        solver = solver_new(added->sample, device);
    if (!solver)
        return FAIL_NO_MEMORY(&added->error);
    queue->solver_count += solver->jobs == 0;
    solver->jobs++;
    added->solver = solver;
    return FEREG_OK;
}

static fereg_status assign_level(job_queue *queue, const bound_model *bound, job *added) {
    if (queue->next_level == 0 && !(queue->split && same_split(queue->split->made_for, bound))) {
        shared_split_release(queue->split);
        queue->split = NULL;
        TRY(shared_split_new(queue->data, bound, &queue->split, &added->error));
    }
    added->split = shared_split_hold(queue->split);
    added->level = queue->next_level;
    return FEREG_OK;
}

static fereg_status describe_job(job_queue *queue, job *added) {
    const bound_model *bound = queue->next_model->bound;
    added->parsed = queue->next_model->parsed;
    if (added->parsed->options.by)
        TRY(assign_level(queue, bound, added));
    TRY(shared_sample_new(queue->data, bound, added->split, added->level, &added->sample, &added->error));
    return assign_solver(queue, added);
}

static void append_job(job_queue *queue, job *added) {
    *(queue->last ? &queue->last->next : &queue->first) = added;
    queue->last = added;
    queue->job_count++;
    if (!added->split || ++queue->next_level == split_count(added->split->levels)) {
        queue->next_model++;
        queue->next_level = 0;
    }
}

/* The job that brings one solver too many stays, as only its rows can tell whether it does. */
fereg_status queue_fill(job_queue *queue, fereg_error *error) {
    while (queue->next_model < queue->models_end && queue->job_count < MAX_JOBS &&
           queue->solver_count <= MAX_SHARED_SOLVERS) {
        job *added = calloc(1, sizeof *added);
        if (!added)
            return FAIL_NO_MEMORY(error);
        const fereg_status status = describe_job(queue, added);
        append_job(queue, added);
        if (status == FEREG_STOPPED) {
            *error = added->error;
            return status;
        }
    }
    return FEREG_OK;
}

void queue_pop(job_queue *queue) {
    job *done = queue->first;
    queue->first = done->next;
    if (!queue->first)
        queue->last = NULL;
    queue->job_count--;
    regressors_free(done->columns);
    if (done->solver && --done->solver->jobs == 0) {
        solver_free(done->solver);
        queue->solver_count--;
    }
    shared_sample_release(done->sample);
    shared_split_release(done->split);
    free(done);
}

void queue_clear(job_queue *queue) {
    while (queue->first)
        queue_pop(queue);
    shared_split_release(queue->split);
    queue->split = NULL;
}
