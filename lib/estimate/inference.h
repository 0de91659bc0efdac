/* The coefficient table, its covariance and the F test, for the columns as the user gave them. */
#ifndef FEREG_ESTIMATE_INFERENCE_H
#define FEREG_ESTIMATE_INFERENCE_H

#include "estimate/covariance.h"
#include "estimate/regression.h"

/* Sets the result's coefficients, omitted, level, vcov and F test from its rss and df_residual, and writes
 * one coefficient per column of the request to `by_column`, which starts at zero. The workspace's kept
 * residual must be the model's. */
fereg_status infer_coefficients(estimation *work, const covariance_rule *rule, const regression *solved,
                                double *by_column, fereg_result *result);

#endif
