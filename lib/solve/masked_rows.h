/* Fits of the effects on the rows of a fork that have a weight, carried over to its masked rows. Arrays are
 * as in on_device.h. A column from here is demeaned by prepared_demean, and belongs to the fork; it is NULL
 * if the engine fails. */
#ifndef FEREG_SOLVE_MASKED_ROWS_H
#define FEREG_SOLVE_MASKED_ROWS_H

#include "solve/on_device.h"

/* The effects' terms in all rows. It holds until the fork gets other weights. */
typedef struct {
    prepared_problem *fork;
    unweighted_terms terms; /* the minor ones, and then the major */
    int64_t parameters;
} extended_effects;

extended_effects extend_effects(scope *owner, prepared_problem *fork);

/* The first stores values as a column of doubles, and does not centre them. Once that is demeaned, the second
 * subtracts their fitted values from them, in masked rows too. */
within_column *pose_values(const extended_effects *effects, doubles values);
void subtract_fitted(const extended_effects *effects, const within_column *column, doubles values);

/* The rows, masked or not, that have one code. Their weights, which may be absent, are in the fork's unit. */
typedef struct {
    ints group;
    int32_t code;
    doubles weights;
    double total_weight;
} row_group;

/* With d for a row's terms, these solve (the sum of w d d' over the fork's rows) c = the sum of weight * d
 * over a group. That must have a solution, as it has if the effects identify the group's fitted values. The
 * column is demeaned between the two calls. `coefficients` has `parameters` entries, and starts as zeros. */
within_column *pose_group(const extended_effects *effects, row_group rows, fereg_precision precision,
                          doubles coefficients);
void finish_group(const extended_effects *effects, doubles coefficients);

/* A combination of all the effects' terms, with random coefficients of about 1 on slopes that are
 * standardised within their levels. `prepared` has no masked rows. */
doubles draw_effects(scope *owner, const prepared_problem *prepared, uint64_t seed);

#endif
