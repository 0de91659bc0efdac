/* A column's values gathered by group, and what can be computed from those of each group. */
#ifndef FEREG_FRAME_GROUPS_H
#define FEREG_FRAME_GROUPS_H

#include "base/pool.h"
#include "formula/expression.h"
#include "frame/node.h"

/* The nodes are resolved. A row takes part if it passes the filter, and has a value and a group. */
typedef struct {
    const node *value;
    const node *by;     /* a factor, whose codes are the groups; NULL for one group of all rows */
    const node *filter; /* NULL if all rows pass */
} grouping_request;

/* A group's values are neighbours. Where there are few groups, each is cut into slices of rising values, so
 * that all threads have work. */
typedef struct {
    thread_pool *pool;
    int64_t groups, slices; /* the second for each group */
    int32_t *starts;        /* of each slice of each group, and then the end */
    double *values;
} grouped_values;

/* False when memory runs out. The result must be freed even then. */
bool gather_groups(const frame *data, grouping_request asked, grouped_values *made);
void free_groups(grouped_values *gathered);

/* Writes one number for each group, for a statistic that needs no quantiles. An empty group has a sum and a
 * count of 0, and no other. */
void summarise_groups(const grouped_values *gathered, statistic_kind wanted, double *out);

/* Reorders each group's values as far as group_quantile needs for these probabilities, which rise. */
void select_quantiles(const grouped_values *gathered, const double *probabilities, int count);

/* Type 7 of Hyndman and Fan, which is R's default; NaN for an empty group. */
double group_quantile(const grouped_values *selected, int64_t group, double probability);

#endif
