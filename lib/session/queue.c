#include "session/queue.h"

#include "base/error.h"

#include <stdlib.h>

enum { MAX_SHARED_SOLVERS = 8, SMALL_JOB_ROWS = 1 << 15 };

/* With fewer levels than threads, each level does better with all of them. */
static bool is_small(const job_queue *queue, const job *added) {
    const model_options *options = &added->parsed->options;
    const int64_t rows = added->sample->rows->problem.rows;
    return added->split && split_count(added->split->levels) >= pool_threads(queue->context->pool) &&
           options->device != FEREG_DEVICE_GPU && rows > 0 && rows <= SMALL_JOB_ROWS;
}

static fereg_status assign_solver(job_queue *queue, job *added) {
    added->is_small = is_small(queue, added);
    added->solver = solvers_take(queue->solvers, added->sample, added->parsed, added->is_small);
    if (!added->solver) {
        added->is_small = false;
        return FAIL_NO_MEMORY(&added->error);
    }
    queue->solver_count += added->solver->jobs == 1 && !added->is_small;
    return FEREG_OK;
}

static fereg_status assign_level(job_queue *queue, const bound_model *bound, job *added) {
    added->level = added->planned->first_level + queue->levels_taken * level_step(queue->share);
    if (queue->levels_taken == 0 && !(queue->split && same_split(queue->split->made_for, bound))) {
        shared_split_release(queue->split);
        queue->split = NULL;
        TRY(shared_split_new(queue->data, bound, &queue->split, &added->error));
    }
    added->split = shared_split_hold(queue->split);
    return FEREG_OK;
}

static fereg_status describe_job(job_queue *queue, job *added) {
    const bound_model *bound = queue->next_model->bound;
    added->planned = queue->next_model;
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
    queue->levels_taken++;
    if (!added->split || added->level + level_step(queue->share) >= split_count(added->split->levels)) {
        queue->next_model++;
        queue->levels_taken = 0;
    }
}

/* The job that brings one solver too many stays, as only its rows can tell whether it does. */
fereg_status queue_fill(job_queue *queue, fereg_error *error) {
    while (queue->next_model < queue->models_end && queue->job_count < MAX_JOBS &&
           queue->solver_count <= MAX_SHARED_SOLVERS) {
        if (queue->next_model->is_elsewhere) {
            queue->next_model++;
            continue;
        }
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
    if (done->solver) {
        queue->solver_count -= done->solver->jobs == 1 && !done->is_small;
        solvers_give_back(queue->solvers, done->solver);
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
    for (const waiting_result *each = queue->waiting.first; each; each = each->next) {
        fereg_result_free(each->result);
        region_free(each->left.memory);
    }
    region_free(queue->waiting.memory);
    queue->waiting = (waiting_run){0};
}
