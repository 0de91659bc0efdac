/* What an estimation is given. */
#ifndef FEREG_METHODS_LINEAR_REQUEST_H
#define FEREG_METHODS_LINEAR_REQUEST_H

#include "frame/frame.h"
#include "solve/prepared.h"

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
    const cohort_period *cohort;                   /* NULL unless it comes from sunab() */
    const number_source *source; /* of its values before demeaning; NULL for the intercept */
    const struct node *variable; /* these two, as in `regressor` */
    const struct node *const *inputs;
    fereg_term_parts parts; /* of the coefficient that is reported */
} model_column;

typedef struct {
    prepared_problem *prepared; /* with `dependence` already set */
    const table *table;         /* for the places of rows in messages */
    const sample *rows;         /* that it was made from */
    const problem *problem;     /* theirs */
    const regressors *listed;   /* the model's, in the order of its columns */

    /* One outcome and any others, in any order. Coefficients come in this order. Of collinear regressors
     * the later one goes, with the exogenous ones taken before the endogenous ones. */
    int column_count;
    const model_column *columns;
    const double *products; /* prepared_cross_products of `columns` */

    /* N, where the prepared problem has a family's working weights, which do not tell it; otherwise 0. */
    int64_t observations;

    /* NULL, or one for each column: the estimates, where they are not those of least squares, as after a
     * correction for bias. The residual and the covariance are then taken at these. */
    const double *coefficients;

    /* NULL, or one for each column: its weighted mean, where the weights have changed since it was loaded.
     * Only the constant beside the effects needs them. */
    const double *means;

    solve_options solving;        /* as the columns were demeaned */
    const model_options *options; /* as parsed, so `vcov` is not FEREG_VCOV_DEFAULT */
    thread_pool *pool;
} estimate_request;

#endif
