/* A stratum of n units, with n_k of each value, has n! / prod n_k! distinct assignments, and strata multiply.
 * If that is no more than the draws, a number is taken apart into one rank for each stratum, and the rank
 * into that stratum's values in dictionary order: of the m assignments that are left for r units, m n_k / r
 * begin with value k. Otherwise each stratum is shuffled, as in device/steps/resampling.h. */
#include "methods/permutation/assignments.h"

#include "device/steps/resampling.h"
#include "methods/resampling/draws.h"

/* A stratum with more values has over 2^31 assignments. */
enum { MOST_ENUMERATED_VALUES = 12 };

/* Stops once it is over `most`. The units are in the order of their values. */
static int64_t count_in_stratum(const unit_list *units, int32_t stratum, int64_t most) {
    const int32_t first = units->stratum_start[stratum], end = units->stratum_start[stratum + 1];
    int64_t count = 1, alike = 0;
    for (int32_t unit = first; unit < end && count <= most; unit++) {
        alike = unit > first && units->value[unit] == units->value[unit - 1] ? alike + 1 : 1;
        count = count * (unit - first + 1) / alike;
    }
    return count;
}

assignment_plan plan_assignments(const unit_list *units, const model_options *options) {
    const int draws = option_number(options, "draws", DEFAULT_PERMUTATIONS);
    int64_t distinct = 1;
    for (int32_t stratum = 0; stratum < units->stratum_count && distinct <= draws; stratum++)
        distinct *= smaller(count_in_stratum(units, stratum, draws), draws + 1LL);
    return (assignment_plan){units, (int)smaller(distinct, draws), distinct <= draws, key_of_draws(options)};
}

uint64_t key_of_assignment(const assignment_plan *plan, int number) {
    return random_bits(plan->key, (uint64_t)number);
}

static void unrank(const int32_t *sorted, int32_t count, int64_t assignments, int64_t rank, int32_t *values) {
    int32_t distinct[MOST_ENUMERATED_VALUES] = {0}, left[MOST_ENUMERATED_VALUES] = {0};
    for (int32_t i = 0, k = 0; i < count; i++) {
        k += i > 0 && sorted[i] != sorted[i - 1];
        distinct[k] = sorted[i];
        left[k]++;
    }
    for (int32_t i = 0; i < count; i++) {
        int k = 0;
        for (; rank >= assignments * left[k] / (count - i); k++)
            rank -= assignments * left[k] / (count - i);
        assignments = assignments * left[k]-- / (count - i);
        values[i] = distinct[k];
    }
}

static void enumerate(const unit_list *units, int64_t rank, int32_t *values) {
    for (int32_t stratum = 0; stratum < units->stratum_count && rank > 0; stratum++) {
        const int32_t first = units->stratum_start[stratum];
        const int64_t assignments = count_in_stratum(units, stratum, INT32_MAX);
        unrank(units->value + first, units->stratum_start[stratum + 1] - first, assignments,
               rank % assignments, values + first);
        rank /= assignments;
    }
}

void assign_values(const assignment_plan *plan, int number, int32_t *values) {
    const unit_list *units = plan->units;
    if (is_random(plan, number)) {
        deal_units(key_of_assignment(plan, number), 0, units->count, units->stratum, units->stratum_start,
                   units->value, values);
        return;
    }
    memcpy(values, units->value, (size_t)units->count * sizeof *values);
    enumerate(units, number - 1, values);
}

uint64_t hash_of_plan(const assignment_plan *plan) {
    const unit_list *units = plan->units;
    uint64_t hash = mix_bits((plan->is_exhaustive ? 0 : plan->key) + (uint64_t)plan->count);
    for (int32_t unit = 0; unit < units->count; unit++)
        hash +=
            random_bits((uint64_t)units->stratum[unit] << 32 | (uint32_t)units->value[unit], (uint64_t)unit);
    return hash;
}
