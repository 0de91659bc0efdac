/* Covariances by the sandwich formula. They are taken for a regression's coordinates on orthonormal vectors,
 * where the covariance is near a multiple of the identity whatever the units and correlations of the
 * regressors. */
#ifndef FEREG_METHODS_LINEAR_COVARIANCE_H
#define FEREG_METHODS_LINEAR_COVARIANCE_H

#include "methods/linear/estimation.h"
#include "stats/covariance.h"

/* Fails if there is only one cluster or period. */
fereg_status choose_covariance(const estimation *work, int64_t absorbed, covariance_rule *rule);

/* The first of those checks, for an estimator that chooses its own clusters. */
fereg_status check_cluster_count(const estimation *work, const char *name, int64_t count);

/* A regression whose residual is the prepared problem's kept one. */
typedef struct {
    double rss;
    int regressors;
    column_list columns;
    matrix vectors;     /* each row makes an orthonormal vector from `columns` */
    bool adds_constant; /* as a last vector, to which the effects have made the others orthogonal */
} projection;

/* The middle of the sandwich for some columns and the kept residual, by the model's kind of errors. */
fereg_status meat_of_columns(const estimation *work, int lag, within_column *const *columns, matrix meat);

/* With its small-sample factor. Takes one pass over the rows, unless errors are iid. */
fereg_status coordinate_covariance(estimation *work, const covariance_rule *rule, const projection *fit,
                                   matrix *covariance);

/* A coordinate's variance is only rounding if it is under this, in a regression that leaves this RSS. */
double rounding_variance(const estimation *work, const covariance_rule *rule, double rss);

#endif
