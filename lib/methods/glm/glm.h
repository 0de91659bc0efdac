/* What later methods may ask of a Poisson, logit or probit fit. */
#ifndef FEREG_METHODS_GLM_GLM_H
#define FEREG_METHODS_GLM_GLM_H

#include "methods/method.h"
#include "solve/on_device.h"

typedef struct {
    doubles eta;             /* the linear predictor of the rows used */
    prepared_problem *whole; /* those and the separated ones */
    ints separated;          /* flags the latter, by the problem's rows; absent if there are none */
} family_rows;

family_rows rows_of_family(const model_fit *fitted);

/* The start of a fit of the same model without the correction for bias. */
fereg_status derive_uncorrected(model_fit *corrected, model_fit *derived);

#endif
