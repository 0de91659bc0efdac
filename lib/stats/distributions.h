/* Tail probabilities and critical values, for degrees of freedom from 1 up. Infinite ones give the normal and
 * chi-squared distributions. NaN gives NaN. */
#ifndef FEREG_STATS_DISTRIBUTIONS_H
#define FEREG_STATS_DISTRIBUTIONS_H

/* P(F > statistic). */
double f_p_value(double statistic, double numerator_df, double denominator_df);

/* P(|t| > |statistic|). */
double t_p_value(double statistic, double df);

/* The positive statistics that have this p-value, which lies strictly between 0 and 1. */
double f_critical_value(double p_value, double numerator_df, double denominator_df);
double t_critical_value(double p_value, double df);

#endif
