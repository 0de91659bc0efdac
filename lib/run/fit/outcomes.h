/* Whether a family can have a model's outcomes. */
#ifndef FEREG_RUN_FIT_OUTCOMES_H
#define FEREG_RUN_FIT_OUTCOMES_H

#include "run/fit/fitter.h"

/* A negative count, and a binary outcome that is not 0 or 1, are FEREG_BAD_DATA, which names the first row.
 */
fereg_status check_outcomes(const fitter *work, const job *checked, fereg_error *error);

#endif
