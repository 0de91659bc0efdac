/* The assignments of values to units. Number 0 is the sample's, and those from 1 are the draws. Each is a
 * function of the units, the seed and its number alone, so no back end, thread or model can change it. */
#ifndef FEREG_METHODS_PERMUTATION_ASSIGNMENTS_H
#define FEREG_METHODS_PERMUTATION_ASSIGNMENTS_H

#include "frame/dealing/dealing.h"

enum { DEFAULT_PERMUTATIONS = 9999 };

typedef struct {
    const unit_list *units;
    int count;          /* of the draws */
    bool is_exhaustive; /* they are all the distinct assignments, the sample's among them */
    uint64_t key;
} assignment_plan;

assignment_plan plan_assignments(const unit_list *units, const model_options *options);

static inline bool is_random(const assignment_plan *plan, int number) {
    return number > 0 && !plan->is_exhaustive;
}

/* For the step deal_values. */
uint64_t key_of_assignment(const assignment_plan *plan, int number);

/* Writes each unit's value. It may run on any thread. */
void assign_values(const assignment_plan *plan, int number, int32_t *values);

/* Plans that have the same hash make the same draws. */
uint64_t hash_of_plan(const assignment_plan *plan);

#endif
