/* The incidental parameter bias of a logit or probit with fixed effects, and its correction. */
#ifndef FEREG_METHODS_GLM_BIAS_H
#define FEREG_METHODS_GLM_BIAS_H

#include "methods/glm/reweighting.h"

/* Fails, and names the ways out, if the model has a bias that the correction does not remove. `observations`
 * is the number of rows used, or the sum of their frequency weights. */
fereg_status check_correctable(const estimate_request *request, int64_t observations, fereg_error *error);

/* A coefficient_correction, for maximise_likelihood. */
fereg_status correct_bias(likelihood_fit *fit, doubles information, fereg_error *error);

#endif
