/* GSL's t and F distributions switch to approximations at many degrees of freedom, and abort where their
 * iterations do not converge. So the incomplete beta function behind both is evaluated here. */
#include "stats/distributions.h"

#include <assert.h>
#include <float.h>
#include <gsl/gsl_sf_gamma.h>
#include <math.h>

enum { MAX_FRACTION_TERMS = 100000 };

/* With this many degrees of freedom, F is its limit to the last digit. */
#define ENDLESS_DF 1e20

/* I_x(a, b) at x = 1 / (1 + odds), for x up to the mean a / (a + b). This is DiDonato and Morris's form of
 * the continued fraction, which takes 1 - x apart from x and so loses nothing when a is huge. */
static double beta_lower_tail(double a, double b, double log_beta, double odds) {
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
    return exp(-a * log1p(odds) - b * log1p(1 / odds) - log_beta) / fraction;
}

/* Halves of the degrees of freedom, and the logarithm of their beta function. */
typedef struct {
    double a, b, log_beta;
} f_shape;

static f_shape shape_of(double numerator_df, double denominator_df) {
    const double a = fmin(denominator_df, ENDLESS_DF) / 2, b = numerator_df / 2;
    return (f_shape){a, b, a > 0 && b > 0 ? gsl_sf_lnbeta(a, b) : NAN};
}

static double upper_tail(f_shape f, double statistic) {
    const double odds = statistic * (f.b / f.a);
    if (odds <= 0)
        return 1;
    return statistic >= 1 ? beta_lower_tail(f.a, f.b, f.log_beta, odds)
                          : 1 - beta_lower_tail(f.b, f.a, f.log_beta, 1 / odds);
}

double f_p_value(double statistic, double numerator_df, double denominator_df) {
    return isnan(statistic) ? NAN : upper_tail(shape_of(numerator_df, denominator_df), statistic);
}

double t_p_value(double statistic, double df) {
    return f_p_value(statistic * statistic, 1, df);
}

double f_critical_value(double p_value, double numerator_df, double denominator_df) {
    assert(p_value > 0 && p_value < 1);
    const f_shape shape = shape_of(numerator_df, denominator_df);
    double low = 0, high = 2;
    while (upper_tail(shape, high) > p_value)
        high *= 2;
    while (high - low > 2 * DBL_EPSILON * high) {
        double middle = (low + high) / 2;
        if (upper_tail(shape, middle) >= p_value)
            low = middle;
        else
            high = middle;
    }
    return high;
}

double t_critical_value(double p_value, double df) {
    return sqrt(f_critical_value(p_value, 1, df));
}
