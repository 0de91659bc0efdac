/* The wild cluster bootstrap of t, with the null imposed. */
#ifndef FEREG_METHODS_RESAMPLING_BOOTSTRAP_H
#define FEREG_METHODS_RESAMPLING_BOOTSTRAP_H

#include "methods/linear/inference.h"

/* Sets the result's bootstrap for the coefficients that were asked for, or notes that few clusters call for
 * it. The prepared problem's kept residual must be the model's. */
fereg_status bootstrap_coefficients(const fitted_model *fit, fereg_result *result);

#endif
