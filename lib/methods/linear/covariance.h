/* Covariances and Wald tests. They are taken for a regression's coordinates on orthonormal vectors, where
 * the covariance is near a multiple of the identity whatever the units and correlations of the regressors. */
#ifndef FEREG_METHODS_LINEAR_COVARIANCE_H
#define FEREG_METHODS_LINEAR_COVARIANCE_H

#include "methods/linear/estimation.h"

/* A variance under this share of the largest one, or of the iid one, is only rounding. */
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

/* The degrees of freedom of t and F; infinite for a family, and under --dof none. */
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

/* A coordinate's variance is only rounding if it is under this, in a regression that leaves this RSS. */
double rounding_variance(const estimation *work, const covariance_rule *rule, double rss);

/* Whether an eigenvalue is negative by more than rounding. */
bool is_indefinite(algebra *memory, matrix covariance, double rounding);

/* Whether no covariance from so few clusters or periods can have the rank that a test needs. */
bool has_too_few_groups(const covariance_rule *rule, int restrictions);

/* The Wald statistic that all values are zero, over their number. It is NaN if the covariance is singular,
 * or in some direction no more than `rounding`. */
double wald_f(algebra *memory, const covariance_rule *rule, matrix values, matrix covariance,
              double rounding);

#endif
