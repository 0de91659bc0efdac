/* Maximum likelihood by Newton's method, each iteration of which is a weighted regression. */
#ifndef FEREG_METHODS_GLM_REWEIGHTING_H
#define FEREG_METHODS_GLM_REWEIGHTING_H

#include "methods/glm/weighted_fit.h"

typedef struct {
    /* Given. */
    observed_rows seen;
    doubles log_outcome;     /* for Poisson, until the maximum is found */
    double weight_sum, mean; /* of the outcome, under the given weights */
    doubles eta;             /* gets the linear predictor */

    weighted_fit last; /* under the information at the maximum; the caller closes it */
    double deviance;
    int iterations;

    /* Where there is no maximum: the rows whose eta grows without end, and a regressor whose coefficient
     * does, or NULL if the effects alone take them there. */
    int64_t runaway_rows;
    ints runs_away; /* flags them; absent if there are none */
    const char *runaway_term;
    int64_t unsettled_rows; /* whose weight is too small for the solver to settle them */
} likelihood_fit;

/* Shifts the coefficients of `fit->last` from the maximum, given each row's expected information there. */
typedef fereg_status coefficient_correction(likelihood_fit *fit, doubles information, fereg_error *error);

/* After a correction, which may be NULL, the effects are fitted again, and `fit` describes that point.
 *
 * There is no result if `last.lost` is set afterwards. Nor is there if rows run away, unless the effects
 * alone take them and the options keep such rows. `runs_away` is an array of `owner`. */
fereg_status maximise_likelihood(const estimate_request *asked, likelihood_fit *fit,
                                 coefficient_correction *correct, scope *owner, fereg_error *error);

/* The deviance of a constant beside the offset, for a model that has one and is at its maximum. */
fereg_status find_null_deviance(const estimate_request *asked, const likelihood_fit *fit, double *deviance,
                                fereg_error *error);

#endif
