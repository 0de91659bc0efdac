/* From demeaned columns to coefficients, their covariance and tests. Sums over rows are left to the
 * workspace; everything here works on small matrices. */
#ifndef FEREG_ESTIMATE_ESTIMATE_H
#define FEREG_ESTIMATE_ESTIMATE_H

#include "solve/workspace.h"

typedef enum {
    COLUMN_OUTCOME,
    COLUMN_INTERCEPT, /* loaded from a NULL source; only in a model without effects that hold a constant */
    COLUMN_EXOGENOUS,
    COLUMN_ENDOGENOUS,
    COLUMN_INSTRUMENT /* an excluded one */
} column_role;

typedef struct {
    within_column *values; /* demeaned; one may serve in several roles */
    column_role role;
    const char *name, *family, *level, *reference; /* as in fereg_coefficient */
} model_column;

typedef struct {
    workspace *space; /* with the model's dependence already set */
    /* What the workspace was made from. Only the flags and the effects' shapes are read, never a source. */
    const problem *problem;
    const char *const *effect_names; /* one per effect */
    int cluster_count;
    const char *const *cluster_names;

    /* One outcome and any others, in any order. Coefficients come in this order. Of collinear regressors
     * the later one goes, with the exogenous ones taken before the endogenous ones. */
    int column_count;
    const model_column *columns;
    const double *products; /* workspace_cross_products of `columns` */

    fereg_precision precision; /* of the columns; not FEREG_BOTH */
    /* Reads vcov, weight_type, has_lag, lag, dof, tolerance and level, and resolves their defaults. */
    const model_options *options; /* as parsed, so `vcov` is not FEREG_VCOV_DEFAULT */
    thread_pool *pool;            /* for models with hundreds of columns; may be NULL */
} estimate_request;

/* Owns the arrays and notes that a result points to. */
typedef struct estimate estimate;

/* Sets n_obs, everything from coefficient_count to kleibergen_paap_f, and the notes of `result`, and leaves
 * its other fields alone. Names are not copied: the request's texts must outlive the result. A model that
 * cannot be fitted is FEREG_BAD_DATA, which leaves the workspace usable. After a failure `*made` is NULL. */
fereg_status estimate_model(const estimate_request *request, fereg_result *result, estimate **made,
                            fereg_error *error);

/* NULL is allowed. */
void estimate_free(estimate *fit);

/* One per column of the request, for the columns as they were before centring: the outcome less the sum of
 * coefficient times column is the effects plus the residual. Zero for the outcome, for instruments and for
 * what was omitted. */
const double *estimate_column_coefficients(const estimate *fit);

/* Makes the model's residual the workspace's kept one, at the cost of one pass over the rows. Call it before
 * fetching the residual, while the request's workspace and within_columns still exist. */
fereg_status estimate_keep_residual(const estimate *fit, fereg_error *error);

#endif
