/* What the bootstrap and the jackknife share: sums and solves cluster by cluster. */
#ifndef FEREG_METHODS_RESAMPLING_CLUSTERS_H
#define FEREG_METHODS_RESAMPLING_CLUSTERS_H

#include "methods/linear/inference.h"
#include "solve/cluster_blocks.h"

/* Whether treating the small effects as regressors costs less than a solve for each cluster. */
bool are_small(const estimation *work, effect_roles roles);

/* As open_cluster_blocks, for the model's regressors, of which there must be some. */
fereg_status open_blocks(const fitted_model *fit, effect_roles roles, cluster_blocks *blocks);

/* Fills `sums`, whose rows must be adjacent: row j has each cluster's sum of weight * by * columns[j]. */
fereg_status sum_by_cluster(const estimation *work, within_column *const *columns, const within_column *by,
                            matrix sums);

/* Fails, in the name of `option`, if a column does not converge. */
fereg_status demean_again(const estimation *work, const char *option, prepared_problem *prepared,
                          within_column *const *columns, int count, fereg_precision precision);

/* Refuses a job that needs more memory than the host has. */
fereg_status check_room(const estimation *work, double bytes, const char *option, const char *remedy);

#endif
