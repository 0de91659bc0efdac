/* What the rows tell of the rank of the effects' dummies. It does not depend on the weights, so a fork
 * answers from the problem that it came from. A failure is left with the engine. */
#ifndef FEREG_SOLVE_RANK_H
#define FEREG_SOLVE_RANK_H

#include "solve/on_device.h"

/* A bit for each effect. */
typedef uint32_t effect_set;

/* Of an effect in the set, the intercept counts; with `has_slopes`, the set is all effects, and their slopes
 * count too. */
typedef struct {
    effect_set effects;
    bool has_slopes;
} term_set;

/* Where the prepared problem remembers the rank of these terms, for all models that share it. It holds -1
 * until the caller has found the rank. */
int64_t *prepared_known_rank(prepared_problem *prepared, term_set terms);

/* No less than the rank of the intercepts, and equal to it for up to two effects. */
int64_t bound_rank_of_intercepts(prepared_problem *prepared, effect_set effects);

/* No less than what all slopes add to the rank of all intercepts, and equal to it for one effect. Without
 * `reads_variables` it takes no pass to see whether a slope's variable is constant in another effect's
 * levels, and may be looser. */
int64_t bound_rank_of_slopes(prepared_problem *prepared, bool reads_variables);

/* The parameters outside the effect that has the most. */
int64_t count_other_parameters(const prepared_problem *prepared, term_set terms);

/* The rows of the dummies, with the largest effect eliminated. */
typedef struct {
    prepared_problem *prepared;
    scope *memory;
    int64_t eliminated_rank;
    add_reduced_rows_step step;
} row_reduction;

row_reduction begin_reduction(scope *memory, prepared_problem *prepared, term_set terms);

/* Both write the cross-products of some reduced rows, a square with a row for each of the other parameters,
 * and below it a row of their sums of squares before the reduction. The first takes a sample of the rows, and
 * tells whether that was all of them. The second takes those that are not orthogonal to `probe`. */
bool sum_sampled_rows(const row_reduction *reduction, double *products);
void sum_rows_against(const row_reduction *reduction, const double *probe, double *products);

#endif
