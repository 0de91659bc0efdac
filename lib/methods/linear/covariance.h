/* Covariances and Wald tests. They are taken for a regression's coordinates on orthonormal vectors, where
 * the covariance is near a multiple of the identity whatever the units and correlations of the regressors. */
#ifndef FEREG_METHODS_LINEAR_COVARIANCE_H
#define FEREG_METHODS_LINEAR_COVARIANCE_H

#include "methods/linear/estimation.h"

/* A variance under this share of the largest one, or of the usual one, is zero. */
#define ZERO_VARIANCE_SHARE 1e-10

typedef struct {
    fereg_vcov type; /* not FEREG_VCOV_DEFAULT */
    int ways;        /* of clustering */
    int lag;
    int64_t groups; /* the smallest count of clusters, or the periods; 0 if rows are independent */
    int64_t absorbed;
} covariance_rule;

/* Fails if there is only one cluster or period. */
fereg_status choose_covariance(const estimation *work, int64_t absorbed, covariance_rule *rule);

/* The degrees of freedom of t and F; infinite unless the model is linear. */
double residual_df(const estimation *work, const covariance_rule *rule, int kept);

/* A regression whose residual is the prepared problem's kept one. */
typedef struct {
    double rss;
    int regressors;
    column_list columns;
    matrix vectors; /* each row makes an orthonormal vector from `columns` */
} projection;

/* What the sandwich is multiplied by; for iid errors, RSS / N or the dispersion. */
double small_sample_factor(const estimation *work, const covariance_rule *rule, int kept);

/* With its small-sample factor. Takes one pass over the rows, unless errors are iid. */
fereg_status coordinate_covariance(estimation *work, const covariance_rule *rule, const projection *fit,
                                   matrix *covariance);

/* Whether an eigenvalue is negative by more than rounding. */
bool is_indefinite(algebra *memory, matrix covariance);

/* The Wald statistic that all values are zero, over their number; NaN if the covariance has too low a rank.
 * `usual_variance` tells a covariance that is all rounding from one that is small. */
double wald_f(algebra *memory, const covariance_rule *rule, matrix values, matrix covariance,
              double usual_variance);

#endif
