/* Least squares in one or two stages, from cross-products: which columns stay, and their coefficients. */
#ifndef FEREG_METHODS_LINEAR_REGRESSION_H
#define FEREG_METHODS_LINEAR_REGRESSION_H

#include "methods/linear/estimation.h"

typedef struct {
    /* Of the regressors, the endogenous ones last and replaced by their first-stage fits. */
    basis regressors;
    /* Of the exogenous regressors and then the excluded instruments. Without endogenous regressors, the same
     * as `regressors`. */
    basis instruments;
    int exogenous_count; /* the intercept among them */
    matrix scores;       /* row i makes the regressors' basis vector i from the instruments */
    matrix residual;     /* the weight of each of the request's columns in the residual */
} regression;

/* Notes each column that it leaves out. Fails if the model is not identified, or if rounding would leave the
 * results fewer than four correct digits. Once there are `variance_shares`, `solved` must hold the first
 * solution. */
fereg_status solve_regression(estimation *work, regression *solved);

static inline bool has_intercept(const estimation *work, const regression *solved) {
    column_list kept = solved->regressors.kept;
    return kept.count > 0 && role_of(work, kept.at[0]) == COLUMN_INTERCEPT;
}

static inline matrix outcome_coordinates(const estimation *work, const regression *solved) {
    return block_of(solved->regressors.coordinates, 0, work->outcome, solved->regressors.kept.count, 1);
}

/* Column i holds the coefficients on the kept columns, as they were given, that make basis vector i. */
matrix coefficients_of_basis(const estimation *work, const basis *span);

/* Whether a linear model's residual is no more than the rounding in its columns. */
bool is_perfect_fit(const estimation *work, const regression *solved, double rss);

#endif
