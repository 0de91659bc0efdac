/* --test and --combine: functions of the coefficients, by the delta method. */
#ifndef FEREG_METHODS_TESTING_HYPOTHESES_H
#define FEREG_METHODS_TESTING_HYPOTHESES_H

#include "methods/linear/inference.h"

/* Sets the result's tests and combinations, with sunab()'s ATT first. A name that is no coefficient, and
 * restrictions that contradict each other, are FEREG_BAD_DATA. */
fereg_status test_hypotheses(const fitted_model *fit, fereg_result *result);

#endif
