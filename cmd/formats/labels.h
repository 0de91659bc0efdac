/* A result's names as labels: the user's, the data file's, or the name made readable. */
#ifndef FEREG_CMD_FORMATS_LABELS_H
#define FEREG_CMD_FORMATS_LABELS_H

#include "style.h"

/* A result on its way into a table or a figure. The texts made for it go into `memory`, and so outlive it. */
typedef struct {
    const fereg_result *result;
    const output_style *style; /* of its own line */
    size_t number;             /* from 1 */
    region **memory;
} styled_result;

bool has_labels(const output_style *style);

/* "year::1981:capital" reads "year = 1981 × capital". `level`, if it is known, may hold a colon. */
const char *term_label(const styled_result *model, const char *name, const char *level);

/* For an effect or a cluster: "state^year" reads "state × year". */
const char *group_label(const styled_result *model, const char *name);

/* "state = 3", or NULL without --by. */
const char *by_label(const styled_result *model);

/* "OLS", "2SLS", "First stage", "Poisson" and so on. */
const char *estimator_label(const fereg_result *result);

/* "clustered by state", with or without "(46)". */
const char *errors_label(const styled_result *model, bool with_counts);

/* Of the decomposition's first and second variance, its covariance and its correlation. */
enum { VARIANCE_PARTS = 4 };
const char *variance_label(const styled_result *model, int part);
double variance_part(fereg_variances variances, int part);

#endif
