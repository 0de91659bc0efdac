/* Regressions on the instruments, and how strong the excluded ones are. */
#ifndef FEREG_METHODS_TESTING_FIRST_STAGE_H
#define FEREG_METHODS_TESTING_FIRST_STAGE_H

#include "methods/linear/inference.h"

/* A regression's coordinates on some orthonormal vectors, and their covariance, of the model's kind. */
typedef struct {
    matrix values, covariance;
    double rss; /* NaN, and the covariance empty, if no degree of freedom is left */
} auxiliary_fit;

typedef struct {
    const fitted_model *fit;
    basis exogenous;   /* the first part of the instruments' basis */
    matrix endogenous; /* column i picks endogenous regressor i from the request's columns */
    /* The part of the instruments' basis that the excluded ones add. */
    matrix excluded_recipe, excluded_coordinates;
    auxiliary_fit last; /* the last endogenous regressor's, on that part, once it has been tested */
} first_stages;

/* For a model with endogenous regressors. */
first_stages describe_first_stages(const fitted_model *fit);

/* Sets the covariance and the RSS of a regression whose residual has these weights on the request's columns.
 * Like all that follows, it replaces the prepared problem's kept residual. */
fereg_status fit_auxiliary(const fitted_model *fit, projection on, matrix residual, auxiliary_fit *made);

/* Regresses `target`, a combination of the request's columns, on the instruments, and gives its coordinates
 * on the excluded ones. */
fereg_status fit_on_instruments(const first_stages *stages, matrix target, auxiliary_fit *made);

/* The Wald statistic that its coordinates vanish, over their number. */
double auxiliary_f(const fitted_model *fit, auxiliary_fit tested);

/* Warns, with the cause, if a statistic of the excluded instruments is NaN. */
void explain_if_missing(const first_stages *stages, double statistic, const char *name);

/* Sets the result's first_stage, first_stage_count and kleibergen_paap_f, and notes a weak one. */
fereg_status test_first_stages(first_stages *stages, fereg_result *result);

#endif
