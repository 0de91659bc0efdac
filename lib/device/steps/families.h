/* The likelihoods of Poisson, logit and probit, row by row, in terms of the linear predictor eta. All is in
 * double, whatever the columns' precision. */
#ifndef FEREG_DEVICE_STEPS_FAMILIES_H
#define FEREG_DEVICE_STEPS_FAMILIES_H

#include "device/steps/step.h"
#include "fereg.h"

/* fmax is a call on the CPU. */
STEP_FUNCTION double at_least(double value, double least) {
    return value > least ? value : least;
}

typedef struct {
    fereg_family family;
    doubles outcome;
    doubles weight; /* as given; may be absent */
    int64_t rows;
} observed_rows;

/* The score is the log-likelihood's derivative in eta, and the information the score's, negated. */
typedef struct {
    double deviance, score, information;
} row_likelihood;

/* With d = log(mean / y), y log(y / mean) - (y - mean) is y (e^d - 1 - d). Near 0 its terms cancel, so there
 * it comes from the series. */
STEP_FUNCTION row_likelihood poisson_likelihood(double y, double log_y, double eta) {
    const double mean = exp(eta), d = eta - log_y;
    const double series = d * d * (1. / 2 + d * (1. / 6 + d * (1. / 24 + d * (1. / 120 + d * (1. / 720)))));
    const row_likelihood row = {2 * (fabs(d) < 0.02 ? y * series : mean - y - y * d), y - mean, mean};
    return row;
}

/* `sign` is 1 or -1 for an outcome of 1 or 0, so that what was observed has the probability F(sign eta). */
STEP_FUNCTION row_likelihood logit_likelihood(double sign, double eta) {
    const double t = sign * eta, odds = exp(-fabs(t)), likelier = 1 / (1 + odds);
    const row_likelihood row = {2 * (log1p(odds) + at_least(-t, 0)),
                                sign * (t > 0 ? odds * likelier : likelier), odds * likelier * likelier};
    return row;
}

STEP_FUNCTION double normal_tail(double t) {
    return erfc(t * M_SQRT1_2) / 2;
}

/* For t under -30, where F(t) is about to underflow: f(t) / F(t) is -t / (1 - d), by Mills's series. */
STEP_FUNCTION row_likelihood far_probit_likelihood(double sign, double t, bool is_expected) {
    const double r = 1 / (t * t), d = r * (1 - 3 * r * (1 - 5 * r * (1 - 7 * r * (1 - 9 * r))));
    const double hazard = -t / (1 - d);
    const row_likelihood row = {t * t + log(2 * M_PI * hazard * hazard), sign * hazard,
                                is_expected ? 0 : hazard * hazard * d};
    return row;
}

/* The observed information gives Newton's method, and the expected one the covariance. */
STEP_FUNCTION row_likelihood probit_likelihood(double sign, double eta, bool is_expected) {
    const double t = sign * eta;
    if (t < -30)
        return far_probit_likelihood(sign, t, is_expected);
    const double seen = normal_tail(-t), unseen = normal_tail(t);
    const double density = exp(-t * t / 2) * (M_2_SQRTPI * M_SQRT1_2 / 2), hazard = density / seen;
    const double expected = unseen > 0 ? hazard * (density / unseen) : 0;
    const row_likelihood row = {-2 * (t > 0 ? log1p(-unseen) : log(seen)), sign * hazard,
                                is_expected ? expected : hazard * (hazard + t)};
    return row;
}

STEP_FUNCTION row_likelihood binary_likelihood(fereg_family family, double sign, double eta,
                                               bool is_expected) {
    return family == FEREG_LOGIT ? logit_likelihood(sign, eta) : probit_likelihood(sign, eta, is_expected);
}

STEP_FUNCTION bool is_share(double y) {
    return y > 0 && y < 1;
}

/* The log-likelihood of a share where the mean is y. */
STEP_FUNCTION double saturated_share(double y) {
    return y * log(y) + (1 - y) * log1p(-y);
}

/* A share y counts as y of a 1 and 1 - y of a 0: the quasi-likelihood of Papke and Wooldridge (1996). */
STEP_FUNCTION row_likelihood share_likelihood(fereg_family family, double y, double eta, bool is_expected) {
    const row_likelihood one = binary_likelihood(family, 1, eta, is_expected),
                         zero = binary_likelihood(family, -1, eta, is_expected);
    const row_likelihood row = {
        at_least(y * one.deviance + (1 - y) * zero.deviance + 2 * saturated_share(y), 0),
        y * one.score + (1 - y) * zero.score, y * one.information + (1 - y) * zero.information};
    return row;
}

STEP_FUNCTION row_likelihood likelihood_of(fereg_family family, double y, double log_y, double eta,
                                           bool is_expected) {
    return family == FEREG_POISSON ? poisson_likelihood(y, log_y, eta)
           : is_share(y)           ? share_likelihood(family, y, eta, is_expected)
                                   : binary_likelihood(family, 2 * y - 1, eta, is_expected);
}

STEP_FUNCTION double mean_of(fereg_family family, double eta) {
    return family == FEREG_POISSON ? exp(eta)
           : family == FEREG_LOGIT ? 1 / (1 + exp(-eta))
                                   : normal_tail(-eta);
}

/* The direction in which eta can run off and fit the row ever better: -1, 1, or 0 if there is none. */
STEP_FUNCTION double runaway_direction(fereg_family family, double y) {
    return y == 0 ? -1 : y == 1 && family != FEREG_POISSON;
}

/* A Poisson row's log-likelihood where the mean is y: y log y - y - log y!. Its terms cancel for large y, so
 * it comes from Stirling's series, which is exact to rounding from 16 on. */
STEP_FUNCTION double saturated_poisson(double y, double log_y) {
    const double n = y < 16 ? y + 16 : y, inverse = 1 / n, r = inverse * inverse;
    const double series =
        (1. / 12 - r * (1. / 360 - r * (1. / 1260 - r * (1. / 1680 - r * (1. / 1188))))) * inverse;
    if (y >= 16)
        return -(log(2 * M_PI) + log_y) / 2 - series;
    double rising = 1; /* (y + 1) ... (y + 16) / n^16, by pairs from both ends */
    for (int k = 1; k <= 8; k++)
        rising *= (y + k) * (y + 17 - k) * r;
    return 16 - log(2 * M_PI) / 2 - series + y * log_y - (y + 0.5) * log(n) + log(rising);
}

#endif
