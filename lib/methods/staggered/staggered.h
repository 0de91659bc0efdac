/* What callaway() and imputation() share. Each estimates the effect of a treatment in pairs of a cohort and a
 * time, and reports averages of those. Every average has an influence psi for each unit or row. With s the
 * vector of a cluster's sums of psi, the covariance is V = sum of s s', with no small-sample factor, and the
 * statistics are z. The clusters are those of --cluster, or else the units, or else the rows.
 *
 * An estimator is given a staggered_fit, lists its averages, adds up their influences, and reports. */
#ifndef FEREG_METHODS_STAGGERED_STAGGERED_H
#define FEREG_METHODS_STAGGERED_STAGGERED_H

#include "frame/time/cohorts.h"
#include "methods/method.h"
#include "solve/on_device.h"

/* Arrays per row are in the prepared problem's order. It has all the sample's rows, singletons too. */
typedef struct {
    model_fit *fit;
    const staggered_choices *asked;
    const staggered_design *design;
    prepared_problem *prepared;
    int64_t rows;

    scope arrays;             /* freed when the estimator returns; it may release these earlier */
    device_factor pairs;      /* of cohort and time, as pair_of numbers them */
    doubles outcome, weights; /* the second is absent without weights */
    device_factor clusters;   /* the prepared problem's; absent if each row is its own */

    /* On the host: the count and the total weight of each pair's rows. */
    const double *pair_rows, *pair_weights;
    double rounding; /* a variance under this is only rounding; an estimator that iterates may raise it */
} staggered_fit;

/* For a method's `is_asked`, `check` and `run`. The last sets all of the result but the estimates. */
bool asks_for_estimator(const model *parsed, cohort_estimator estimator);
fereg_status check_staggered(const model *parsed, const char *name, fereg_error *error);
fereg_status fit_staggered(model_fit *fit, fereg_status (*estimate)(staggered_fit *work));

/* Its rows must be adjacent. */
static inline doubles upload_matrix(scope *owner, matrix whole) {
    return upload_array(owner, whole.cells, (int64_t)whole.rows * whole.columns);
}

typedef struct {
    double mean, variance;
} weighted_moments;

/* Of a value for each row. The variance is exactly 0 if all are the same. */
weighted_moments moments_of(const staggered_fit *work, doubles values);

/* ---- The averages. Vectors over them have one more entry, the last, for the ATT. ---- */

typedef struct {
    int count;
    fereg_coefficient *table; /* with their names */
    int32_t *of_pair;         /* the average that a pair enters, or -1 */
} average_list;

/* `is_estimated` has a flag for each pair. Those before treatment are averaged by their time since it, and
 * come first. The others are too, unless `by` asks for their cohorts or times. `reference` is the time since
 * treatment that a figure marks as the reference, or NaN. Fails if no pair is treated. */
fereg_status list_averages(const staggered_fit *work, const bool *is_estimated, double reference,
                           average_list *listed);

/* Sets the result's coefficients, covariance and ATT. `estimates` is a column. */
fereg_status report_averages(const staggered_fit *work, const average_list *listed, matrix estimates,
                             matrix covariance);

/* ---- The covariance, from the influences of any number of batches of units or rows ---- */

typedef struct {
    scope *owner;
    int count;        /* of the averages and the ATT */
    int64_t clusters; /* 0 if each unit or row is its own */
    accumulator by_cluster;
    doubles products;
} influence_sum;

typedef struct {
    int64_t count;  /* of units or rows */
    doubles values; /* a column for each average, `stride` apart, which is a multiple of THREAD_TILE */
    int64_t stride;
    ints cluster; /* of each; absent if it is its own */
    /* For rows that are their own clusters, their frequency weights, or absent. A row of weight w stands for
     * w rows with the influence psi / w, and so adds psi psi' / w. */
    doubles frequencies;
} influence_batch;

influence_sum begin_influences(staggered_fit *work, int count, int64_t clusters);
void add_influences(const influence_sum *sum, const influence_batch *batch);

/* The matrix is in the fit's scratch memory. Any failure of the engine so far is reported here. */
fereg_status end_influences(const staggered_fit *work, const influence_sum *sum, matrix *covariance);

#endif
