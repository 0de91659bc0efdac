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
    double rss;
    double df;             /* of t and F; infinite for z and chi-squared */
    double critical_value; /* of t, at the level of the intervals */
} fitted_model;

/* What a coordinate's variance would be under iid errors, roughly. */
static inline double usual_variance(const fitted_model *fit) {
    return fit->rss / (double)fit->work->observations;
}

/* Sets the result's coefficients, level, vcov and F test, and the model's critical value, from the list's
 * spread. */
fereg_status infer_coefficients(fitted_model *fit, fereg_result *result);

/* The chance that an interval misses. */
double significance_of(const estimation *work);

/* Sets the standard error, statistic, p-value and interval of a function of the coefficients, from its
 * estimate and its gradient, a row. */
void infer_function(const fitted_model *fit, matrix gradient, fereg_coefficient *function);

/* Tests that functions of the coefficients are zero, from a value and a row of `gradients` for each. Those
 * that follow from earlier ones do not count in `df`. False if they contradict each other. Overwrites
 * `values`. */
bool test_restrictions(const fitted_model *fit, matrix gradients, matrix values, fereg_test *test);

#endif
