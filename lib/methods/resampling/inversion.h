/* From the bootstrap's draws to p-values and the interval. A null value is named by the t that the sample has
 * against it, without any small-sample factor, which would scale all draws alike. */
#ifndef FEREG_METHODS_RESAMPLING_INVERSION_H
#define FEREG_METHODS_RESAMPLING_INVERSION_H

#include "fereg.h"
#include "stats/matrix.h"

/* A draw's statistic is (estimate[0] + estimate[1] t) / sqrt(variance[0] + variance[1] t + variance[2] t^2).
 * One that is all zero never exceeds the sample's. */
typedef struct {
    double estimate[2], variance[3];
} drawn_statistic;

/* The size of a draw's statistic, under the null against which the sample has this t. */
double drawn_size(const drawn_statistic *draw, double t);

/* The share of the draws that exceed |t|. */
double bootstrap_p_value(const drawn_statistic *draws, int count, double t);

/* The least and the greatest t whose p-value is above `significance`; NaN if there is none. */
fereg_interval accepted_statistics(algebra *memory, const drawn_statistic *draws, int count,
                                   double significance);

#endif
