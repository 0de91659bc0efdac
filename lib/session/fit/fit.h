/* One job fitted in one precision: its result, and all that the result points to. */
#ifndef FEREG_SESSION_FIT_FIT_H
#define FEREG_SESSION_FIT_FIT_H

#include "methods/estimate.h"
#include "report/rows/fitted.h"
#include "session/fit/fitter.h"

/* Starts as zero, and must not move. */
typedef struct {
    fereg_result result;
    fereg_error error;
    struct fereg_fit saving;

    model_column *columns;
    estimate *estimates; /* of a linear model */
    family_fit *family;  /* of any other; it must go before the solver is closed */
    fereg_decomposition decomposition;
    region *memory;
} fit;

/* Fits a job that prepare_job has made ready. A failure is left in `made->error`, and
 * closes the solver if it spoils the prepared problem. */
fereg_status fit_job(fitter *work, const job *head, fereg_precision precision, fit *made);

/* Makes the result that of a job which failed with `made->error`. */
void fit_set_failed(fit *made, const job *failed);

/* Frees what the fit owns, and leaves it zero. */
void fit_clear(fit *made);

#endif
