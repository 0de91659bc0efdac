/* The values that a model's method allows. */
#ifndef FEREG_SESSION_FIT_RANGES_H
#define FEREG_SESSION_FIT_RANGES_H

#include "session/fit/fitter.h"

/* A negative count, a logit's or probit's outcome outside 0 to 1, and coordinates that are not on the globe
 * are FEREG_BAD_DATA, which names the first such row. */
fereg_status check_ranges(const fitter *work, const job *checked, fereg_error *error);

#endif
