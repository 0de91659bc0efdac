/* GSL's t and F distributions switch to approximations at many degrees of freedom, and abort where their
 * iterations do not converge. So the incomplete beta function behind both is evaluated here. */
#include "estimate/algebra/distributions.h"

#include <assert.h>
#include <float.h>
#include <gsl/gsl_sf_gamma.h>
#include <math.h>

enum { MAX_FRACTION_TERMS = 100000 };

/* With this many degrees of freedom, F is its limit to the last digit. */
#define ENDLESS_DF 1e20

/* I_x(a, b) at x = 1 / (1 + odds), for x up to the mean a / (a + b). This is DiDonato and Morris's form of
 * the continued fraction, which takes 1 - x apart from x and so loses nothing when a is huge. */
static double beta_lower_tail(double a, double b, double odds) {
    double x = 1 / (1 + odds), y = 1 / (1 + 1 / odds);
    double gap = a * y - b * x + 1;
    double fraction = a * gap / (a + 1), upper = fraction, lower = 0;
    for (int term = 1; term < MAX_FRACTION_TERMS; term++) {
        double m = term, span = a + 2 * m - 1;
        double numerator = (a + m - 1) * (a + b + m - 1) * m * (b - m) * x * x / (span * span);
        double denominator = m + m * (b - m) * x / span + (a + m) * (gap + m * (1 + y)) / (span + 2);
        lower = 1 / (denominator + numerator * lower);
        upper = denominator + numerator / upper;
        fraction *= upper * lower;
        if (fabs(upper * lower - 1) <= 2 * DBL_EPSILON)
            break;
    }
    return exp(-a * log1p(odds) - b * log1p(1 / odds) - gsl_sf_lnbeta(a, b)) / fraction;
}

double f_p_value(double statistic, double numerator_df, double denominator_df) {
    if (isnan(statistic))
        return NAN;
    double a = fmin(denominator_df, ENDLESS_DF) / 2, b = numerator_df / 2, odds = statistic * (b / a);
    if (odds <= 0)
        return 1;
    return statistic >= 1 ? beta_lower_tail(a, b, odds) : 1 - beta_lower_tail(b, a, 1 / odds);
}

double t_p_value(double statistic, double df) {
    return f_p_value(statistic * statistic, 1, df);
}

double f_critical_value(double p_value, double numerator_df, double denominator_df) {
    assert(p_value > 0 && p_value < 1);
    double low = 0, high = 2;
    while (f_p_value(high, numerator_df, denominator_df) > p_value)
        high *= 2;
    while (high - low > 2 * DBL_EPSILON * high) {
        double middle = (low + high) / 2;
        if (f_p_value(middle, numerator_df, denominator_df) >= p_value)
            low = middle;
        else
            high = middle;
    }
    return high;
}

double t_critical_value(double p_value, double df) {
    return sqrt(f_critical_value(p_value, 1, df));
}
