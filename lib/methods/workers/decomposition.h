/* The variances of worker and firm effects and their covariance, plain and with the leave-out correction of
 * Kline, Saggio and Sølvsten (2020). */
#ifndef FEREG_METHODS_WORKERS_DECOMPOSITION_H
#define FEREG_METHODS_WORKERS_DECOMPOSITION_H

#include "solve/prepared.h"

typedef struct {
    prepared_problem *prepared; /* of a leave-out set, with no weights and no worker who has one row */
    const problem *given;
    const number_source *outcome; /* less what the regressors add to it */
    const model_options *options;
    int max_iterations;
} decomposition_request;

/* Always in double. `is_arbitrary` tells that the later effects can stand in for part of the first two. */
fereg_status decompose_variance(const decomposition_request *asked, fereg_decomposition *made,
                                bool *is_arbitrary, fereg_error *error);

#endif
