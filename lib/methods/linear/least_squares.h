/* Least squares, in one stage or two. */
#ifndef FEREG_METHODS_LINEAR_LEAST_SQUARES_H
#define FEREG_METHODS_LINEAR_LEAST_SQUARES_H

#include "methods/method.h"

/* The estimator's stage, for a request whose columns are demeaned and whose cross-products are known. It sets
 * the coefficients, the counts of rows and parameters, and the measures of fit, and leaves the model's
 * residual as the prepared problem's kept one.
 *
 * For a family, the outcome and the weights are the working ones of the last reweighting. Then the dispersion
 * is 1, statistics are z, and outcome_mean, the RSS and what follows from it are NaN. */
fereg_status solve_least_squares(model_fit *fit);

/* Finds the coefficients and the residual again, on the basis that needs_finer_basis has asked for. */
fereg_status refine_least_squares(model_fit *fit);

#endif
