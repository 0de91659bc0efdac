/* What is done with a covariance once it has been summed: its small-sample factor, its degrees of freedom,
 * and Wald's test. */
#ifndef FEREG_STATS_COVARIANCE_H
#define FEREG_STATS_COVARIANCE_H

#include "base/settings.h"
#include "stats/matrix.h"

/* A variance under this share of the largest one, or of the iid one, is only rounding. */
#define ZERO_VARIANCE_SHARE 1e-10

typedef struct {
    fereg_vcov type; /* not FEREG_VCOV_DEFAULT */
    dof_rule dof;
    counting_rule count;
    bool is_linear;
    int ways; /* of clustering */
    int lag;
    int64_t groups; /* the smallest count of clusters, or the periods; 0 if rows are independent */
    int64_t observations, absorbed;
    bool charges_for_nesting; /* one of `absorbed` is the constant that stands for the nested effects */
} covariance_rule;

/* The degrees of freedom of t and F with `kept` regressors; infinite for a family, and under --dof none. */
double residual_df(const covariance_rule *rule, int kept);

/* What the sandwich is multiplied by; for iid errors, RSS / N or the dispersion. */
double small_sample_factor(const covariance_rule *rule, int kept);

/* Whether an eigenvalue is negative by more than rounding. */
bool is_indefinite(algebra *memory, matrix covariance, double rounding);

/* Whether no covariance from so few clusters or periods can have the rank that a test needs. */
bool has_too_few_groups(const covariance_rule *rule, int restrictions);

/* The Wald statistic that all values are zero, over their number. It is NaN if the covariance is singular,
 * or in some direction no more than `rounding`. */
double wald_f(algebra *memory, const covariance_rule *rule, matrix values, matrix covariance,
              double rounding);

#endif
