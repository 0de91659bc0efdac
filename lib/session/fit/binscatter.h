/* A binned scatter plot: the model with dummies for a variable's quantile bins in place of its terms. */
#ifndef FEREG_SESSION_FIT_BINSCATTER_H
#define FEREG_SESSION_FIT_BINSCATTER_H

#include "session/fit/fitter.h"

typedef struct binned_term binned_term;

/* For a job that prepare_job has made ready. `*made` lives in `memory`. */
fereg_status fit_bins(fitter *fitting, const job *head, region **memory, binned_term **made,
                      fereg_error *error);

/* Takes the line from the model's own result, which then points to the plot. */
fereg_status add_line_to_bins(binned_term *work, fereg_result *result);

#endif
