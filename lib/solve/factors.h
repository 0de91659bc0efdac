/* Factors on a back end: a code for each row, from 0 to below a range. They are crossed, reordered,
 * renumbered and summed over here. Results belong to `owner`. */
#ifndef FEREG_SOLVE_FACTORS_H
#define FEREG_SOLVE_FACTORS_H

#include "device/uploads.h"

typedef struct {
    ints of_row;
    int32_t range;
} device_factor;

/* values[order], as the step gather_ints has it. */
ints gathered(scope *owner, ints values, ints order, int64_t count);

/* Absent values are all 1. */
doubles copy_doubles(scope *owner, doubles values, int64_t count);

/* The rows whose flag is 1. `flags` has an entry to spare, and is overwritten. */
ints flagged_rows(scope *owner, ints flags, int64_t rows, int32_t *count);

/* The rows by rising `first`, and then `second`, which may be absent. */
ints order_by_pair(scope *owner, device_factor first, device_factor second, int64_t rows);

/* A code for each pair, rising with it. Some may be unused. */
device_factor cross_factors(scope *owner, device_factor first, device_factor second, int64_t rows);

/* Some codes may be unused, but their range is in proportion to the rows. */
device_factor upload_factor(scope *owner, const factor_source *factor, int64_t rows);

/* These two replace an array of `owner`. drop_unused keeps the codes' order. */
void reorder_factor(scope *owner, device_factor *changed, ints order, int64_t rows);
void drop_unused(scope *owner, device_factor *changed, int64_t rows);

/* The same where the codes in use are flagged already, in an array of `owner` with an entry to spare, which
 * is released. */
void keep_used(scope *owner, device_factor *changed, ints used, int64_t rows);

/* Where each of some sorted groups starts, and their thread tiles if the back end wants them. */
void describe_groups(scope *owner, device_factor groups, int64_t rows, ints *group_start,
                     records *thread_tiles);

/* For each level of `of`, the value of one of its rows. */
ints value_by_level(scope *owner, device_factor of, ints values, int64_t rows);

/* For each level, the sum of a * b over its rows. An absent array is all 1; absent codes are all 0. */
doubles sum_by_level(scope *owner, device_factor levels, doubles a, doubles b, int64_t rows);

/* The same of weight * a * b. */
doubles weighted_sum_by_level(scope *owner, device_factor levels, doubles a, doubles b, doubles root_weight,
                              int64_t rows);

/* The sum of a * b; `b` may be absent. */
double sum_of_products(engine *on, doubles a, doubles b, int64_t count);

/* Whether each level of `inner` lies within one of `outer`. Neither may have unused codes. */
bool is_nested(engine *on, device_factor inner, device_factor outer, int64_t rows);

/* The connected component of each level of `first`, and then of `second`, in the graph that rows make. */
device_factor connect_levels(scope *owner, device_factor first, device_factor second, int64_t rows);

/* The same for the levels of `first` alone, which is quickest if it has the fewer. Where every level has a
 * row, the result's range is the number of components. */
device_factor label_components(scope *owner, device_factor first, device_factor second, int64_t rows);

#endif
