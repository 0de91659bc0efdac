/* The choices in which Stata's commands differ from a formula, and from each other, although they fit the
 * same model. The estimators read them, and formula/stata/commands.c has a row for each command. A formula's
 * are all zero. */
#ifndef FEREG_BASE_CONVENTIONS_H
#define FEREG_BASE_CONVENTIONS_H

#include <stdbool.h>

/* What the effects add to K, the parameters in the small-sample factor. A stands for those that are not
 * nested in the clusters, by reghdfe's rule. Under all but the first and reghdfe's, clustered t has G - 1
 * degrees of freedom however few rows are left. */
typedef enum {
    COUNT_BY_DOF,      /* as --dof says */
    COUNT_ALL_LEVELS,  /* nested or not */
    COUNT_AS_XTREG,    /* the panels, or 1 with clusters */
    COUNT_AS_REGHDFE,  /* A, and 1 if any is nested; the RMSE is charged for every nested level instead */
    COUNT_AS_IVREGHDFE /* A, or at least 1, in the RMSE too */
} counting_rule;

typedef enum {
    R2_TOTAL,
    R2_WITHIN,
    R2_PARTIALLED /* the within one, adjusted as in a model without a constant */
} r2_kind;

typedef struct {
    const char *command; /* NULL for a formula */
    counting_rule count;
    r2_kind r2;
    bool reports_constant;     /* beside the effects: the outcome's mean less the regressors' part of it */
    bool needs_nesting;        /* of the effects in the clusters */
    bool periods_are_clusters; /* under Driscoll and Kraay's errors, which then have reghdfe's default lag */

    bool is_large_sample;    /* z, no small-sample factor, and RSS / N; first stages keep the factor */
    bool has_small_sample_f; /* even so */

    bool uses_observed_information; /* in the covariance, where it is not the expected one */
    bool omits_separating_terms;    /* with the rows that they settle, where a formula fails */
    bool null_model_has_offset;     /* in the pseudo-R2 */
} command_conventions;

/* The name under which the sample gives an exposure, which must be positive. */
#define EXPOSURE_OPTION "exposure()"

#endif
