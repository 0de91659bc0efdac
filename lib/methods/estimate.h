/* From demeaned columns to coefficients, their covariance and tests. Sums over rows are left to the
 * prepared problem; everything here works on small matrices. */
#ifndef FEREG_METHODS_ESTIMATE_H
#define FEREG_METHODS_ESTIMATE_H

#include "methods/linear/request.h"

/* Owns the arrays and notes that a result points to. */
typedef struct estimate estimate;

/* Sets n_obs, everything from coefficient_count to kleibergen_paap_f, the notes, outcome_mean, components and
 * the tests that were asked for, and leaves the other fields of `result` alone. Names are not copied: the
 * request's texts must outlive the result. A model that cannot be fitted is FEREG_BAD_DATA, which leaves the
 * prepared problem usable. After a failure `*made` is NULL.
 *
 * Unless the options' family is Gaussian, the outcome and the weights are the working ones of the last
 * reweighting. Then the dispersion is 1, statistics are z, and outcome_mean, the RSS and what follows from it
 * are NaN. */
fereg_status estimate_model(const estimate_request *request, fereg_result *result, estimate **made,
                            fereg_error *error);

/* NULL is allowed. */
void estimate_free(estimate *fit);

/* One per column of the request, for the columns as they were before centring: the outcome less the sum of
 * coefficient times column is the effects plus the residual. Zero for the outcome, for instruments and for
 * what was omitted. */
const double *estimate_column_coefficients(const estimate *fit);

/* Makes the model's residual the prepared problem's kept one, at the cost of one pass over the rows. Call it
 * before fetching the residual, while the request's prepared problem and within_columns still exist. */
fereg_status estimate_keep_residual(const estimate *fit, fereg_error *error);

#endif
