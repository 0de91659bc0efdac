/* All tests of a model's instruments. */
#ifndef FEREG_METHODS_TESTING_INSTRUMENTS_H
#define FEREG_METHODS_TESTING_INSTRUMENTS_H

#include "methods/linear/inference.h"

/* Sets the result's first stages, kleibergen_paap_f and iv_tests, under the model's own kind of covariance.
 * The prepared problem's kept residual must be the model's, and is replaced. */
fereg_status test_instruments(const fitted_model *fit, fereg_result *result);

#endif
