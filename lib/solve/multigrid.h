/* The preconditioner for ill-connected panels. With the major effect projected out, the normal matrix of
 * another effect's intercept is the Laplacian of a graph on its levels. Aggregation multigrid inverts that
 * roughly, by a cycle that is linear and symmetric, as LSMR needs. */
#ifndef FEREG_SOLVE_MULTIGRID_H
#define FEREG_SOLVE_MULTIGRID_H

#include "solve/state.h"

enum { MAX_GRAPHS = 32 }; /* each has at most half the nodes of the one before */

typedef struct hierarchy {
    scope memory;
    int32_t first; /* the finest graph's place in a level vector */
    int depth;     /* 0 if no effect suits */
    graph graphs[MAX_GRAPHS];
    ints aggregates[MAX_GRAPHS]; /* of each node in the next graph, or -1 */
    doubles last_inverse;        /* dense */
} hierarchy;

/* NULL if the engine fails. */
hierarchy *hierarchy_new(const workspace *space);
void hierarchy_free(hierarchy *levels);

typedef struct cycle_vectors cycle_vectors;

/* NULL for an empty hierarchy, or if the engine fails. The arrays belong to `owner`. */
cycle_vectors *new_cycle_vectors(scope *owner, const hierarchy *levels, int columns, int stride);
void cycle_vectors_free(cycle_vectors *vectors);

/* Overwrites the finest graph's entries of `out`, a level vector like `right`. */
void apply_cycle(const hierarchy *levels, const cycle_vectors *vectors, doubles right, doubles out);

#endif
