/* Anderson and Rubin's test of b: that the instruments explain nothing of y - b e. Its level holds however
 * weak they are. */
#ifndef FEREG_METHODS_TESTING_ANDERSON_RUBIN_H
#define FEREG_METHODS_TESTING_ANDERSON_RUBIN_H

#include "methods/testing/first_stage.h"

/* Sets the test of b = 0 and the set of accepted b, for one endogenous regressor whose first stage has been
 * tested. Where the statistic is undefined, so is the set, and it stays NULL. */
fereg_status anderson_rubin(const first_stages *stages, fereg_iv_tests *tests);

#endif
