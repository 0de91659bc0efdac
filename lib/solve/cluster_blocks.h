/* What one cluster's rows do to a fit, for all clusters at once and with no solve for any of them.
 *
 * In the usual panel a large effect is nested in the clusters, and the others are small. Rows that are
 * demeaned stay orthogonal to a nested effect when they are cut down to one cluster, so that effect drops out
 * of the algebra. The small effects are treated as regressors. With S and D as in minor_products.h, M for the
 * removal of the nested effects, and Q for the regressors' orthonormal basis, what remains of the projection
 * on the model is
 *
 *     H = Q Q' + M D S^- D' M
 *
 * Its rank is that of the regressors and the small effects, however many clusters there are. */
#ifndef FEREG_SOLVE_CLUSTER_BLOCKS_H
#define FEREG_SOLVE_CLUSTER_BLOCKS_H

#include "solve/leverage.h"

enum { MOST_EXACT_EFFECTS = 2 };

/* The parts that the effects play under one-way clusters. An effect that only groups the levels of another
 * has none. All is zero if the rest are nested, or if there are no effects. */
typedef struct {
    /* The major effect, if it is nested, and then perhaps a nested one that groups its levels, as trends by
     * state do. */
    int exact[MOST_EXACT_EFFECTS], exact_count;
    uint32_t small;    /* a bit for each other effect */
    int64_t size;      /* their parameters; INT32_MAX if S would be too nearly singular to use */
    bool holds_nested; /* some of them are nested, so that every cluster has levels of its own */
} effect_roles;

effect_roles prepared_effect_roles(const prepared_problem *prepared);

/* It must not move, and `memory` is the caller's to release, also after a failure. */
typedef struct {
    scope memory;
    prepared_problem *prepared;
    device_factor clusters;
    regressor_basis regressors;
    doubles recipe;

    exact_effect exact[MOST_EXACT_EFFECTS];
    int exact_count;
    minor_columns small;
    grouped_terms cells; /* with the clusters */
    doubles inverse;     /* S^- */
} cluster_blocks;

fereg_status open_cluster_blocks(cluster_blocks *blocks, prepared_problem *prepared, effect_roles roles,
                                 regressor_basis regressors, fereg_error *error);

/* The entries of the next, which must be fewer than 2^31. */
int64_t count_cluster_sums(const cluster_blocks *blocks);

/* Row g is Q_g' u_g and then D_g' u_g, for a demeaned column u of doubles. */
sparse_sums sum_within_clusters(scope *owner, const cluster_blocks *blocks, const within_column *column);

/* For each cluster g, leaving it out takes Q_g' (I - H_gg)^-1 e_g from the outcome's coordinates on Q, where
 * e is the kept residual. This adds the sum of the outer products of those changes to `products`, a square
 * on the host. It gives the list of the clusters that it has left out, since their refits are singular or
 * nearly so. */
ints sum_changes_without_clusters(scope *owner, const cluster_blocks *blocks, double *products,
                                  int32_t *left_count);

#endif
