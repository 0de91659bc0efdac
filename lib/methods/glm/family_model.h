/* What the fit of a family is given. */
#ifndef FEREG_METHODS_GLM_FAMILY_MODEL_H
#define FEREG_METHODS_GLM_FAMILY_MODEL_H

#include "methods/linear/request.h"

/* A model before its columns are loaded: the request has no products, and its columns no values. */
typedef struct {
    estimate_request request;
    const regressors *listed; /* the sources of the request's columns */
} family_model;

#endif
