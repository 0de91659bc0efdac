/* The first half of imputation(): the fit of the untreated rows, and what it says of the treated ones. */
#ifndef FEREG_METHODS_STAGGERED_IMPUTATION_FIT_H
#define FEREG_METHODS_STAGGERED_IMPUTATION_FIT_H

#include "methods/staggered/staggered.h"
#include "solve/masked_rows.h"

/* Its arrays are in the staggered fit's scope, and its matrix in the scratch memory. */
typedef struct {
    staggered_fit *work;
    doubles is_treated; /* 1 or 0, by pair */

    /* The given weights over their mean, and 0 in the rows that were dropped. Absent if all are 1. */
    doubles weights;
    double weight_unit; /* that mean */

    extended_effects effects; /* on a fork in which the treated rows are masked */

    /* Those that are not collinear, less their fit on the effects, `stride` apart. */
    doubles regressors;
    int regressor_count;
    int64_t stride;
    matrix inverse_products; /* of those, over the untreated rows */

    doubles residuals; /* the outcome less its fit, in all rows */
    double variance;   /* of those in the untreated rows */
} untreated_fit;

static inline bool is_treated_pair(const staggered_design *design, int32_t pair) {
    const int32_t cohort = pair % design->cohorts.count;
    return !design->is_control[cohort] &&
           time_since_treatment(design, cohort, pair / design->cohorts.count) >= 0;
}

/* Turns the staggered fit's outcome into the residuals, and takes the rows that it drops out of the result's
 * counts. The caller frees `effects.fork`, also after a failure. */
fereg_status fit_untreated(staggered_fit *work, untreated_fit *made);

/* Demeans columns of the fork, checks that they converge, and adds to the result's report of the solver. */
fereg_status demean_untreated(const untreated_fit *fitted, const model_column *columns, int count,
                              const solve_options *options);

#endif
