/* What the bootstrap and the jackknife share: sums and solves cluster by cluster. */
#ifndef FEREG_METHODS_RESAMPLING_CLUSTERS_H
#define FEREG_METHODS_RESAMPLING_CLUSTERS_H

#include "methods/linear/inference.h"
#include "solve/on_device.h"

/* Then a cluster's rows are demeaned without regard to any other's. True without effects. */
bool effects_are_nested(const estimation *work);

/* Fills `sums`, whose rows must be adjacent: row j has each cluster's sum of weight * by * columns[j]. */
fereg_status sum_by_cluster(const estimation *work, within_column *const *columns, const within_column *by,
                            matrix sums);

/* out = values times each cluster's factor, from a row of the host's. Absent values are ones. */
void scale_clusters(const estimation *work, doubles values, matrix factors, doubles out);

/* Fails, in the name of `option`, if a column does not converge. */
fereg_status demean_again(const estimation *work, const char *option, prepared_problem *prepared,
                          within_column *const *columns, int count, fereg_precision precision);

/* Refuses a job that needs more memory than the host has. */
fereg_status check_room(const estimation *work, double bytes, const char *option, const char *remedy);

/* Fails once a stop is requested. */
fereg_status report_fraction(const estimation *work, const char *phase, double fraction);

#endif
