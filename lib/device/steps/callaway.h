/* The passes of callaway() over the members of its cells. methods/staggered/callaway.c has the maths. */
#ifndef FEREG_DEVICE_STEPS_CALLAWAY_H
#define FEREG_DEVICE_STEPS_CALLAWAY_H

#include "device/steps/step.h"

/* As in R's did, a control whose propensity reaches the first has no weight. The second fails its cell. */
#define TRIMMED_PROPENSITY 0.995
#define HIGHEST_PROPENSITY 0.999

/* out = values[order] - mean. */
typedef struct {
    doubles values;
    ints order;
    double mean;
    doubles out;
} gather_centred_step;

STEP(gather_centred) {
    s->out.at[i] = s->values.at[s->order.at[i]] - s->mean;
}

/* Flags a value that differs from the one `units` places on. */
typedef struct {
    doubles values;
    int64_t units;
    ints found;
} find_change_step;

STEP(find_change) {
    if (s->values.at[i] != s->values.at[i + s->units])
        settle(s->found.at, 1);
}

/* The rows by time, then cohort, and in a panel then unit. */
typedef struct {
    doubles outcome, weights; /* the second may be absent */
    doubles covariates;       /* column by column, without the constant */
    int64_t rows;
    int width; /* of x, which is 1 and the covariates */
} sorted_rows;

/* A group has these vectors of coefficients on x, one after another. */
enum { ON_LOGIT, ON_OUTCOME, ON_RESIDUAL, ON_WEIGHT, ON_SCORE, GROUP_VECTORS };

/* A control's influence has the term factor * o (e - mean_residual). */
typedef struct {
    double factor, mean_residual;
} odds_term;

/* The members of one group that are in neighbouring cohorts, and so in neighbouring rows. */
typedef struct {
    int64_t first_member, count;
    int64_t at_time, at_base; /* the first rows of the outcome, and of what is subtracted from it, or -1 */
    int64_t at_covariates;    /* and of x and w */
    int64_t first_walk;       /* among those of all the ranges of a pass */
    int32_t group, square_rows, average;
    bool is_treated;
    odds_term odds;
    double share, overall_share; /* of the cell in its average, and in the ATT */
} member_range;

STEP_FUNCTION double covariate_at(const sorted_rows *data, int column, int64_t row) {
    return column == 0 ? 1 : data->covariates.at[(column - 1) * data->rows + row];
}

/* x'coefficients. */
STEP_FUNCTION double combine_covariates(const sorted_rows *data, const double *vectors, int which,
                                        int64_t row) {
    const double *coefficients = vectors + (int64_t)which * data->width;
    double sum = coefficients[0];
    for (int column = 1; column < data->width; column++)
        sum += coefficients[column] * covariate_at(data, column, row);
    return sum;
}

STEP_FUNCTION double residual_of_member(const sorted_rows *data, const member_range *range,
                                        const double *vectors, int64_t place) {
    const double before = range->at_base < 0 ? 0 : data->outcome.at[range->at_base + place];
    return data->outcome.at[range->at_time + place] - before -
           combine_covariates(data, vectors, ON_OUTCOME, range->at_covariates + place);
}

STEP_FUNCTION double propensity_at(const sorted_rows *data, const double *vectors, int64_t row) {
    return 1 / (1 + exp(-combine_covariates(data, vectors, ON_LOGIT, row)));
}

STEP_FUNCTION double trimmed_odds(double propensity) {
    return propensity < TRIMMED_PROPENSITY ? propensity / (1 - propensity) : 0;
}

/* ---- Sums by group ----
 *
 * Each pass sums g x, and the upper triangle of the first `square_rows` rows of f xx', with
 *
 *   REGRESSION_SUMS   f = w              g = w e
 *   LOGIT_SUMS        f = w p (1 - p)    g = w (D - p)
 *   ODDS_SUMS         f = o              g = o e
 *
 * A group's sums are rows as wide as x: g x, then the count of propensities that are too high, then f xx'. */

typedef enum { REGRESSION_SUMS, LOGIT_SUMS, ODDS_SUMS } group_pass;
enum { SUM_OF_SCORES, COUNT_TOO_HIGH, SUM_OF_SQUARES };

typedef struct {
    sorted_rows data;
    records ranges;
    int32_t range_count;
    doubles vectors;
    group_pass pass;
    accumulator sums;
} sum_groups_step;

STEP_FUNCTION const member_range *range_of_walk(const sum_groups_step *s, int64_t walk) {
    const member_range *ranges = (const member_range *)s->ranges.at;
    int32_t low = 0;
    for (int32_t high = s->range_count; high - low > 1;) {
        const int32_t middle = low + (high - low) / 2;
        if (ranges[middle].first_walk <= walk)
            low = middle;
        else
            high = middle;
    }
    return &ranges[low];
}

/* Sets f and g for the members of a walk, and counts those whose propensity is too high. */
STEP_FUNCTION int weigh_walk(const sum_groups_step *s, const member_range *range, int64_t first, int count,
                             double *f, double *g) {
    const double *vectors = s->vectors.at + (int64_t)range->group * GROUP_VECTORS * s->data.width;
    int too_high = 0;
    for (int r = 0; r < count; r++) {
        const int64_t place = first + (int64_t)r * STEP_LANES, row = range->at_covariates + place;
        const double weight = at_or_one(s->data.weights, row);
        const double p = s->pass == REGRESSION_SUMS ? 0 : propensity_at(&s->data, vectors, row);
        too_high += p >= HIGHEST_PROPENSITY;
        f[r] = weight * (s->pass == REGRESSION_SUMS ? 1
                         : s->pass == LOGIT_SUMS    ? p * (1 - p)
                                                    : trimmed_odds(p));
        g[r] = s->pass == LOGIT_SUMS ? weight * (range->is_treated - p)
                                     : f[r] * residual_of_member(&s->data, range, vectors, place);
    }
    return too_high;
}

STEP_FUNCTION double sum_along_walk(const sorted_rows *data, const double *factors, int column, int64_t row,
                                    int count) {
    double sum = 0;
    for (int r = 0; r < count; r++)
        sum += factors[r] * covariate_at(data, column, row + (int64_t)r * STEP_LANES);
    return sum;
}

/* Each range has walks_over its members, so the lanes that add together are all in one. */
STEP(sum_groups) {
    const member_range range = *range_of_walk(s, i);
    const int64_t first = walk_start(i - range.first_walk), row = range.at_covariates + first;
    if (first - i % STEP_LANES >= range.count)
        return;
    const int count = (int)smaller(WALK_ROWS, divide_up(range.count - first, STEP_LANES));
    const int64_t width = s->data.width, sums = range.group * (SUM_OF_SQUARES + width) * width;
    double f[WALK_ROWS], g[WALK_ROWS];
    const int too_high = weigh_walk(s, &range, first, count, f, g);
    if (too_high > 0)
        accumulate(s->sums, sums + COUNT_TOO_HIGH * width, too_high, worker);
    for (int b = 0; b < width; b++)
        accumulate_together(s->sums, sums + b, sum_along_walk(&s->data, g, b, row, count), worker);
    for (int a = 0; a < range.square_rows; a++) {
        for (int r = 0; r < count; r++)
            g[r] = f[r] * covariate_at(&s->data, a, row + (int64_t)r * STEP_LANES);
        for (int b = a; b < width; b++)
            accumulate_together(s->sums, sums + (SUM_OF_SQUARES + a) * width + b,
                                sum_along_walk(&s->data, g, b, row, count), worker);
    }
}

/* ---- Influences on the averages, for a batch of members from `first_member` on ---- */

typedef struct {
    sorted_rows data;
    records ranges;
    int32_t range_count;
    doubles vectors;
    bool has_logit;

    ints pairs; /* of each member's first row */
    int32_t cohorts;
    doubles of_cohort_weights; /* for each cohort, the averages' derivatives by its total weight */

    int64_t first_member, stride;
    int count; /* of the averages, the last of which is the ATT */
    doubles out;
} find_influences_step;

STEP_FUNCTION double influence_on_cell(const find_influences_step *s, const member_range *range,
                                       int64_t place) {
    const sorted_rows *data = &s->data;
    const double *vectors = s->vectors.at + (int64_t)range->group * GROUP_VECTORS * data->width;
    const int64_t row = range->at_covariates + place;
    const double residual = residual_of_member(data, range, vectors, place);
    double influence = residual * combine_covariates(data, vectors, ON_RESIDUAL, row) +
                       combine_covariates(data, vectors, ON_WEIGHT, row);
    if (s->has_logit) {
        const double p = propensity_at(data, vectors, row);
        influence += range->odds.factor * trimmed_odds(p) * (residual - range->odds.mean_residual) +
                     (range->is_treated - p) * combine_covariates(data, vectors, ON_SCORE, row);
    }
    return at_or_one(data->weights, row) * influence;
}

STEP_OVER_RANGE(find_influences) {
    for (int64_t i = begin; i < end; i++) {
        const int64_t member = s->first_member + i, cohort = s->pairs.at[member] % s->cohorts;
        const double weight = at_or_one(s->data.weights, member);
        for (int k = 0; k < s->count; k++)
            s->out.at[k * s->stride + i] = weight * s->of_cohort_weights.at[cohort * s->count + k];
    }
    const member_range *ranges = (const member_range *)s->ranges.at;
    for (int32_t index = 0; index < s->range_count; index++) {
        const int64_t first = ranges[index].first_member - s->first_member;
        const int64_t low = larger(begin, first), high = smaller(end, first + ranges[index].count);
        if (low >= high)
            continue;
        const member_range range = ranges[index];
        for (int64_t i = low; i < high; i++) {
            const double influence = influence_on_cell(s, &range, i - first);
            s->out.at[range.average * s->stride + i] += range.share * influence;
            s->out.at[(s->count - 1) * s->stride + i] += range.overall_share * influence;
        }
    }
}

#define FOR_EACH_CALLAWAY_STEP(X)                                                                            \
    X(gather_centred, 2) X(find_change, 1) X(sum_groups, 256) X(find_influences, 256)

#endif
