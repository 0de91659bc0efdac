/* --shard K/N: which of a run's jobs fall to one share, and what numbers their results have. */
#ifndef FEREG_SESSION_SHARD_H
#define FEREG_SESSION_SHARD_H

#include "frame/frame.h"
#include "session/naming.h"

/* One model of a run. It has a job for each level of --by, and otherwise one. */
typedef struct {
    const model *parsed;
    const bound_model *bound; /* NULL if another share has it */
    size_t call;              /* of fereg_plan_add_with */
    const model_names *names;

    /* The rest stays zero in a run that is not split. */
    int results_per_job;                 /* as far as its formula tells */
    bool is_elsewhere;                   /* all of its jobs are in other shares */
    int64_t first_level;                 /* this share has every Nth level from there on */
    int64_t jobs_before, results_before; /* those of all earlier models, in any share */
} planned_model;

/* One share. It starts as zero but for the index and the count of `place`, which are 0 in a whole run. */
typedef struct {
    fereg_shard place; /* of the latest result */
    char run[sizeof "0123456789abcdef"];
    int used;                 /* the shares that have a model without --by */
    int64_t jobs_left;        /* to be delivered */
    int64_t expected_results; /* of the jobs that have been */
} run_share;

/* Before the models are bound: marks those without --by that fall to other shares. */
fereg_status deal_models(run_share *share, planned_model *models, size_t count, fereg_error *error);

/* Once the rows are read: deals out the levels of the others, and names the run. */
fereg_status deal_levels(run_share *share, planned_model *models, size_t count, frame *data,
                         const table *rows, const read_options *read, fereg_error *error);

/* From one of a share's levels to its next. */
static inline int level_step(const run_share *share) {
    return share->place.count > 0 ? share->place.count : 1;
}

/* Gives the next result of the share its `model` and `shard`. The results of a job come together, and
 * `ends_job` marks the last. */
void number_result(run_share *share, const planned_model *planned, int64_t level, bool ends_job,
                   fereg_result *result);

#endif
