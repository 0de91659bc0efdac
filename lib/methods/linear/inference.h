/* Standard errors, intervals and Wald tests of the reported coefficients. */
#ifndef FEREG_METHODS_LINEAR_INFERENCE_H
#define FEREG_METHODS_LINEAR_INFERENCE_H

#include "methods/linear/coefficients.h"
#include "methods/linear/covariance.h"

/* A model as far as tests and resampling need it. */
typedef struct {
    estimation *work;
    covariance_rule rule;
    regression solved;
    coefficient_list listed;
    matrix covariance;  /* of the coordinates, so that of the coefficients is map covariance map' */
    int64_t spare_rows; /* the observations less the parameters of all effects, nested ones too */
    double rss;
    double rounding;       /* the variance of a coordinate under which it is only rounding */
    bool is_perfect;       /* the residuals are only rounding, so errors are zero and nothing can be tested */
    bool is_all_rounding;  /* every variance is, although the residuals are not */
    double df;             /* of t and F; infinite for z and chi-squared */
    double critical_value; /* of t, at the level of the intervals */
} fitted_model;

/* Sets the model's covariance by its rule, and first adds the constant that a Stata line reports beside its
 * effects. The prepared problem's kept residual must be the model's. */
fereg_status sum_sandwich(fitted_model *fit);

/* That of the reported coefficients, in lasting memory. */
matrix reported_covariance(const fitted_model *fit);

/* Whether some variance is too small for the accuracy of the basis. If so, it sets `variance_shares`. */
bool needs_finer_basis(const fitted_model *fit, matrix reported);

/* From the reported covariance: the result's coefficients, vcov, F test and ATT, and the critical value. */
fereg_status infer_coefficients(fitted_model *fit, matrix covariance, fereg_result *result);

/* The model's rule, but with the small-sample factor that ivreg2, say, leaves out of its errors. */
covariance_rule small_sample_rule(const fitted_model *fit);

/* The chance that an interval misses. */
double significance_of(const estimation *work);

/* Sets the standard error, statistic, p-value and interval of a function of the coefficients, from its
 * estimate and its gradient, a row. Where the variance is only rounding they are NaN, with a warning. */
void infer_function(const fitted_model *fit, matrix gradient, fereg_coefficient *function);

/* The same from a variance, and that which iid errors of variance 1 would give. */
void infer_from_variances(const fitted_model *fit, double variance, double unit_variance,
                          fereg_coefficient *function);

/* Tests that functions of the coefficients are zero, from a value and a row of `gradients` for each. Those
 * that follow from earlier ones do not count in `df`. False if they contradict each other. Overwrites
 * `values`. */
bool test_restrictions(const fitted_model *fit, matrix gradients, matrix values, fereg_test *test);

/* Warns that a test has no statistic, and says why. It is of `count` things that are called `tested`. A NULL
 * name stands for one that memory did not suffice for. */
void explain_missing_test(const fitted_model *fit, const char *name, int count, const char *tested);

#endif
