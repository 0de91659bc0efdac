/* Steps of the imputation estimator: see lib/methods/staggered/imputation.c. */
#ifndef FEREG_DEVICE_STEPS_IMPUTATION_H
#define FEREG_DEVICE_STEPS_IMPUTATION_H

#include "device/steps/masked_rows.h"

typedef struct {
    ints pair;
    doubles is_treated, weights, out; /* the first is by pair */
} mask_treated_step;

STEP(mask_treated) {
    s->out.at[i] = s->is_treated.at[s->pair.at[i]] != 0 ? 0 : at_or_one(s->weights, i);
}

/* out += factor * (values - shift), where absent values are all 1. */
typedef struct {
    doubles out, values;
    double factor, shift;
} add_shifted_step;

STEP(add_shifted) {
    s->out.at[i] += s->factor * (at_or_one(s->values, i) - s->shift);
}

/* Overwrites the first residual by 1 in each row that is kept, and by 0 in a treated row in which either
 * residual exceeds the limit. */
typedef struct {
    ints pair;
    doubles is_treated, first, second;
    double limit;
} keep_identified_step;

STEP(keep_identified) {
    const bool is_fitted = fabs(s->first.at[i]) <= s->limit && fabs(s->second.at[i]) <= s->limit;
    s->first.at[i] = is_fitted || s->is_treated.at[s->pair.at[i]] == 0;
}

typedef struct {
    ints level;
    doubles weights;
    ints flags;
} flag_weighted_levels_step;

STEP(flag_weighted_levels) {
    if (s->weights.at[i] > 0)
        settle(&s->flags.at[s->level.at[i]], 1);
}

/* A batch of rows, from `first` on, with a column of `out` for each of `count` averages. The leads are the
 * first averages. A row that is in none has the number after the last. */
typedef struct {
    unweighted_terms terms;
    doubles on_terms;                  /* alpha: `parameters` for each average */
    doubles regressors, on_regressors; /* x~, `column_stride` apart, and kappa, average by average */
    int64_t parameters, column_stride;
    int regressor_count;

    ints pair, average;
    doubles weights, residuals;
    doubles is_treated, pair_means; /* by pair */
    doubles lead_estimates;
    int leads;

    int count;
    int64_t first, stride;
    doubles out;
} imputed_batch;

/* Writes w r. */
typedef imputed_batch form_contrasts_step;

STEP(form_contrasts) {
    const int64_t row = s->first + i;
    const bool is_treated = s->is_treated.at[s->pair.at[row]] != 0;
    const double weight = at_or_one(s->weights, row);
    const int32_t own = s->average.at[row];
    for (int k = 0; k < s->count; k++) {
        double fitted = is_treated ? 0 : fitted_by_terms(&s->terms, s->on_terms.at + k * s->parameters, row);
        for (int64_t x = 0; !is_treated && x < s->regressor_count; x++)
            fitted += s->on_regressors.at[(int64_t)k * s->regressor_count + x] *
                      s->regressors.at[x * s->column_stride + row];
        s->out.at[k * s->stride + i] = weight * ((own == k) - fitted);
    }
}

/* Multiplies w r by the residual e. */
typedef imputed_batch form_scores_step;

STEP(form_scores) {
    const int64_t row = s->first + i;
    const double residual = s->residuals.at[row] - s->pair_means.at[s->pair.at[row]];
    double by_leads = 0;
    for (int k = 0; k < s->leads; k++)
        by_leads += s->lead_estimates.at[k] * s->out.at[k * s->stride + i];
    const double after_leads = by_leads == 0 ? residual : residual - by_leads / at_or_one(s->weights, row);
    for (int k = 0; k < s->count; k++)
        s->out.at[k * s->stride + i] *= k < s->leads ? after_leads : residual;
}

#define FOR_EACH_IMPUTATION_STEP(X)                                                                          \
    X(mask_treated, 1)                                                                                       \
    X(add_shifted, 1)                                                                                        \
    X(keep_identified, 1)                                                                                    \
    X(flag_weighted_levels, 1)                                                                               \
    X(form_contrasts, 32)                                                                                    \
    X(form_scores, 8)

#endif
