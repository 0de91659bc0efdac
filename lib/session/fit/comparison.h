/* FEREG_BOTH: one job fitted in single and in double precision, on equal terms. */
#ifndef FEREG_SESSION_FIT_COMPARISON_H
#define FEREG_SESSION_FIT_COMPARISON_H

#include "session/fit/fit.h"

/* As fit_job. If only the fit in single precision fails, and not for want of a resource, that is a result. */
fereg_status fit_job_in_both(fitter *work, const job *head, fit *in_double, fit *in_single);

#endif
