/* The steps of methods/margins, which has the maths. */
#ifndef FEREG_DEVICE_STEPS_MARGINS_H
#define FEREG_DEVICE_STEPS_MARGINS_H

#include "device/steps/families.h"

/* Counts the values that are neither 0, 1 nor missing. */
typedef struct {
    doubles values;
    int64_t rows;
    accumulator sums;
} count_non_binary_step;

STEP(count_non_binary) {
    double count = 0;
    WALK(row, i, s->rows) {
        const double value = s->values.at[row];
        count += value < 0 || value > 1 || is_share(value);
    }
    accumulate_all(s->sums, &count, 1, worker);
}

typedef struct {
    double first, second;
} mean_derivatives;

STEP_FUNCTION mean_derivatives differentiate_mean(fereg_family family, double eta) {
    const double first = family == FEREG_POISSON ? exp(eta)
                         : family == FEREG_LOGIT ? logit_likelihood(1, eta).information
                                                 : exp(-eta * eta / 2) * (M_2_SQRTPI * M_SQRT1_2 / 2);
    const mean_derivatives found = {first, first * (family == FEREG_POISSON ? 1
                                                    : family == FEREG_LOGIT ? -tanh(eta / 2)
                                                                            : -eta)};
    return found;
}

/* Adds to each row's weighted margin the derivative of its mean or, where `slope` is absent, `sign` times its
 * mean. `eta` and `slope` are replaced by the derivatives of that in them, and the first is also added to
 * `in_effects`. */
typedef struct {
    fereg_family family;
    doubles weight, eta, slope;
    double sign;
    doubles margin, in_effects;
} add_to_margin_step;

STEP(add_to_margin) {
    const double weight = s->sign * at_or_one(s->weight, i), eta = s->eta.at[i];
    const mean_derivatives of_mean = differentiate_mean(s->family, eta);
    const double in_eta = weight * (s->slope.at ? of_mean.second * s->slope.at[i] : of_mean.first);
    s->margin.at[i] += weight * (s->slope.at ? of_mean.first * s->slope.at[i] : mean_of(s->family, eta));
    s->in_effects.at[i] += in_eta;
    s->eta.at[i] = in_eta;
    if (s->slope.at)
        s->slope.at[i] = weight * of_mean.first;
}

typedef struct {
    doubles values, weight;
} divide_by_weight_step;

STEP(divide_by_weight) {
    s->values.at[i] /= at_or_one(s->weight, i);
}

/* 1 for each separated row, by a prepared problem's order. */
typedef struct {
    ints separated, order;
    doubles out;
} mark_separated_step;

STEP(mark_separated) {
    s->out.at[i] = s->separated.at[source_row(s->order, i)] != 0;
}

/* The score of each row used, over its given weight, by the problem's rows. */
typedef struct {
    doubles influence, residual, working_weight, margin, weight;
    double average;
    ints order;
    doubles out;
} score_margin_step;

STEP(score_margin) {
    const double score = s->influence.at[i] * s->residual.at[i] * s->working_weight.at[i] + s->margin.at[i];
    s->out.at[source_row(s->order, i)] = score / at_or_one(s->weight, i) - s->average;
}

/* Puts those in a prepared problem's order, with that of the separated rows. */
typedef struct {
    doubles scores;
    ints separated, order; /* either may be absent */
    double average;
    doubles out;
} gather_margin_scores_step;

STEP(gather_margin_scores) {
    const int64_t row = source_row(s->order, i);
    s->out.at[i] = s->separated.at && s->separated.at[row] ? -s->average : s->scores.at[row];
}

#define FOR_EACH_MARGIN_STEP(X)                                                                              \
    X(count_non_binary, 32)                                                                                  \
    X(add_to_margin, 16)                                                                                     \
    X(divide_by_weight, 1)                                                                                   \
    X(mark_separated, 1)                                                                                     \
    X(score_margin, 2)                                                                                       \
    X(gather_margin_scores, 1)

#endif
