/* What the ways of finding each assignment's t share. From the top:
 *
 *   permutation.c        the option, the choice among the ways, and the p-values
 *   sums.c               t from sums by cluster, with no pass over the rows
 *   cluster_products.c   those sums
 *   refits.c             t from a fit of the whole model
 *   assignments.c        the draws */
#ifndef FEREG_METHODS_PERMUTATION_RUN_H
#define FEREG_METHODS_PERMUTATION_RUN_H

#include "methods/method.h"
#include "methods/permutation/assignments.h"
#include "solve/on_device.h"

typedef struct {
    model_fit *fit;
    const uint8_t *kept; /* as the demeaner finds it */
    unit_list units;
    assignment_plan plan;

    column_list dealt, fixed; /* the model's columns that read the dealt one; the outcome and all others */
    value_table *tables;      /* for each of `dealt`; NULL if every assignment needs a frame of its own */
    const char **terms;       /* the coefficients that are tested */

    /* A row for each term and a column for each assignment: |t|, infinite if there is none, and NaN until it
     * is found. */
    matrix statistics;
    int64_t found;

    struct sweeps *sweeps; /* with tables */
} permutation_run;

/* Fails once a stop is requested. */
static inline fereg_status report_found(const permutation_run *run) {
    return report_fraction(&run->fit->work, "permute", (double)run->found / run->statistics.columns);
}

/* ---- refits.c ---- */

/* With tables, these two go around all else. The second is needed after a failure too. */
fereg_status begin_sweeps(permutation_run *run);
void end_sweeps(permutation_run *run);

/* Between them: the fixed columns, demeaned in double, and each row's unit on the back end. */
within_column *const *fixed_columns(const permutation_run *run);
device_factor units_of_rows(const permutation_run *run);

/* Fits those of the first `count` assignments whose statistics are not yet found. */
fereg_status refit_assignments(permutation_run *run, int count);

/* ---- sums.c ---- */

/* Where sums by cluster serve, finds the statistics that they leave in no doubt. The sample's must be
 * known. */
fereg_status sum_assignments(permutation_run *run);

#endif
