/* Tail probabilities and critical values, for degrees of freedom from 1 to beyond 10^9. NaN gives NaN. */
#ifndef FEREG_ESTIMATE_DISTRIBUTIONS_H
#define FEREG_ESTIMATE_DISTRIBUTIONS_H

/* P(F > statistic). */
double f_p_value(double statistic, double numerator_df, double denominator_df);

/* P(|t| > |statistic|). */
double t_p_value(double statistic, double df);

/* The positive statistic that has this p-value, which lies strictly between 0 and 1. */
double t_critical_value(double p_value, double df);

#endif
