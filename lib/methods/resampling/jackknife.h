/* CR3: the covariance of the estimates as each cluster in turn is left out. */
#ifndef FEREG_METHODS_RESAMPLING_JACKKNIFE_H
#define FEREG_METHODS_RESAMPLING_JACKKNIFE_H

#include "methods/linear/inference.h"

/* Sets the model's covariance, and marks and names the coefficients that some refit cannot identify. For
 * least squares with one way of clustering. */
fereg_status jackknife(fitted_model *fit);

#endif
