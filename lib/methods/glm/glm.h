/* Poisson, logit and probit, by maximum likelihood. */
#ifndef FEREG_METHODS_GLM_GLM_H
#define FEREG_METHODS_GLM_GLM_H

#include "methods/estimate.h"
#include "methods/glm/family_model.h"

/* Owns what a result points to, and prepared problems of its own: free it before the model's. */
typedef struct family_fit family_fit;

/* Sets what estimate_model does, the likelihood, the dropped separated rows and singletons, and the solver's
 * report. Gives values to `columns`, which are the request's. Every outcome must be one that the family can
 * have. A failure leaves `*made` NULL, and the model's prepared problem as it was. */
fereg_status fit_family(const family_model *asked, model_column *columns, fereg_result *result,
                        family_fit **made, fereg_error *error);

/* NULL is allowed. */
void family_fit_free(family_fit *fit);

/* Frees all that is on the back end, and leaves what the result points to. NULL is allowed. */
void family_drop_rows(family_fit *fit);

/* ---- For saving ---- */

const estimate *family_estimates(const family_fit *fit);

/* The rows used, under the given weights or under the final ones, which hold the columns. */
prepared_problem *family_problem(const family_fit *fit, bool is_reweighted);

/* Writes the linear predictor, or the fitted mean: one value per row of the problem, NaN for
 * those left out. */
fereg_status family_fetch(const family_fit *fit, bool wants_mean, double *values, fereg_error *error);

#endif
