/* A binned scatter plot: the model with dummies for a term's quantile bins in that term's place. */
#ifndef FEREG_SESSION_FIT_BINSCATTER_H
#define FEREG_SESSION_FIT_BINSCATTER_H

#include "session/fit/fitter.h"

typedef struct {
    fereg_binscatter plot; /* without its line at first */
    double mean;           /* of the term */
} binned_term;

/* For a job that prepare_job has made ready. `*made` lives in `memory`. */
fereg_status fit_bins(fitter *work, const job *head, region **memory, binned_term **made, fereg_error *error);

/* Takes the line from the model's own result, which then points to the plot. */
void add_line_to_bins(binned_term *bins, fereg_result *result);

#endif
