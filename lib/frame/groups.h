/* A column's values gathered by group, and what can be computed from those of each group. At the end is a
 * search that other files use too. */
#ifndef FEREG_FRAME_GROUPS_H
#define FEREG_FRAME_GROUPS_H

#include "base/pool.h"
#include "formula/expression.h"
#include "frame/problem.h"

/* A row takes part if it passes the filter, and has a value and a group. Unlike the solver's, these sources
 * may have missing and infinite values. */
typedef struct {
    int64_t rows;
    const number_source *value;
    const code_source *by;        /* NULL for one group of all rows */
    const number_source *filter;  /* NULL if all rows pass */
    const number_source *weights; /* positive; NULL if all are 1, as they must be with `by` */
} grouping_request;

/* A group's values are neighbours. Where there are few groups, each is cut into slices of rising values, so
 * that all threads have work. */
typedef struct {
    thread_pool *pool;
    int64_t groups, slices;   /* the second for each group */
    int32_t *starts;          /* of each slice of each group, and then the end */
    double *values, *weights; /* the second may be NULL */
} grouped_values;

/* False when memory runs out. The result must be freed even then. */
bool gather_groups(thread_pool *pool, grouping_request asked, grouped_values *made);
void free_groups(grouped_values *gathered);

/* Writes one number for each group, for a statistic that needs no quantiles. An empty group has a sum and a
 * count of 0, and no other. */
void summarise_groups(const grouped_values *gathered, statistic_kind wanted, double *out);

/* Weighted sums over some values. The mean of equal values is exactly their value, and their squares are
 * exactly 0. */
typedef struct {
    double minimum, maximum;
    long double weight, sum, mean, squares; /* the last are of the distances from the mean */
} value_moments;

/* Where there is one group. */
value_moments moments_of_all(const grouped_values *gathered);

/* Reorders each group's values as far as group_quantile needs for these probabilities, which rise. */
void select_quantiles(const grouped_values *gathered, const double *probabilities, int count);

/* Type 7 of Hyndman and Fan, which is R's default; NaN for an empty group. */
double group_quantile(const grouped_values *selected, int64_t group, double probability);

/* Where there is one group: for each of the rising shares, the least value up to which the rows hold that
 * share of the weight, or fall short of it by no more than SHARE_ROUNDING. NaN if there are no values. */
void quantiles_by_weight(const grouped_values *gathered, const double *shares, int count, double *out);
#define SHARE_ROUNDING 1e-14

/* For each of at most BATCH_ROWS values, how many of some rising bounds lie below it. None lie below NaN.
 * With `sets`, there are several sets of so many bounds, one after another, and it says which is each
 * value's. */
void count_bounds_below(const double *bounds, int32_t bound_count, const int32_t *sets, const double *values,
                        int64_t count, int32_t *out);

#endif
