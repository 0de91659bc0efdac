/* Least squares of an outcome on the back end on a model's regressors and effects, under weights that may
 * change. It works on a fork of the model's prepared problem, which stays as it is. */
#ifndef FEREG_METHODS_GLM_WEIGHTED_FIT_H
#define FEREG_METHODS_GLM_WEIGHTED_FIT_H

#include "methods/linear/request.h"
#include "solve/on_device.h"
#include "stats/matrix.h"

/* Starts as zero, and is closed even after a failure. */
typedef struct {
    const estimate_request *asked;
    prepared_problem *fork;
    algebra memory;

    /* The outcome, then the regressors that the first solve has kept, in their order. */
    int count;
    model_column *columns;
    int *places; /* among the model's columns */
    double *coefficients;
    double *least; /* what the effects and the earlier regressors must leave of each in later solves */
    bool has_solved;
    bool is_ill_conditioned; /* the first solve had to replace a regressor, and so must all others */
    bool holds_coefficients; /* solves leave them as they are, and fit only the effects */

    double outcome_squares; /* what the effects leave */
    const char *lost;       /* a regressor that the latest weights have made collinear, or NULL */
    fereg_solver_report report;
} weighted_fit;

fereg_status weighted_fit_open(weighted_fit *fit, const estimate_request *asked, doubles weights,
                               doubles outcome, fereg_precision precision, fereg_error *error);
void weighted_fit_close(weighted_fit *fit);

/* The effects' span does not depend on the weights, so the next solve starts from the last. */
fereg_status weighted_fit_update(weighted_fit *fit, doubles weights, doubles change_of_outcome,
                                 fereg_error *error);

/* The first solve drops the regressors that a linear model would omit, or with `keeps_weak` only those that
 * are lost in rounding; it is made as accurate as that takes. Where a later one sets `lost`, `residual` is
 * not written. */
fereg_status weighted_fit_solve(weighted_fit *fit, const solve_options *options, bool keeps_weak,
                                doubles residual, fereg_error *error);

/* Takes new weights, adds to the coefficients those of a regression of `values`, and holds them from then on.
 * `values` is overwritten. */
fereg_status weighted_fit_shift(weighted_fit *fit, doubles weights, doubles values, fereg_error *error);

/* Gives all the model's `columns` their values under the present weights, and writes their cross-products. */
fereg_status weighted_fit_complete(weighted_fit *fit, model_column *columns, double *products,
                                   fereg_error *error);

/* ---- The model's regressors before demeaning ---- */

/* The dummies of one term are neighbours, and one pass sums them all. For each column j of the term that
 * begins at `first`, sets sums[j] to its sum under `weights`, which may be absent. Gives the number of those
 * columns. */
int sum_term(const estimate_request *asked, int first, doubles weights, double *sums);

/* Where the dummies of sunab() begin, or else the number of columns. */
int first_cohort_column(const estimate_request *asked);

#endif
