/* The preconditioner for ill-connected panels. With the major effect projected out, the normal matrix of
 * another effect's intercept is the Laplacian of a graph on its levels. Aggregation multigrid inverts that
 * roughly, by a cycle that is linear and symmetric, as LSMR needs. */
#ifndef FEREG_SOLVE_PRECONDITION_MULTIGRID_H
#define FEREG_SOLVE_PRECONDITION_MULTIGRID_H

#include "solve/precondition/system.h"

enum { MAX_GRAPHS = 32 }; /* each has at most half the nodes of the one before */

typedef struct {
    int32_t first; /* the finest graph's place in a level vector */
    int depth;
    int cycles; /* in one use */
    level_graph graphs[MAX_GRAPHS];
    ints aggregates[MAX_GRAPHS]; /* of each node in the next graph, or -1 */
    doubles last_inverse;        /* dense */
    bool is_flattened;           /* that is not exact, but a cycle on graphs that are gone */
} hierarchy;

/* The major effect's first term must be an intercept too. The arrays belong to `owner`. */
void build_hierarchy(scope *owner, const normal_system *system, const minor_term *intercept, hierarchy *made);

/* On a GPU, replaces the smallest graphs by the matrix of their cycle. */
void flatten_hierarchy(scope *owner, hierarchy *levels);

typedef struct {
    engine *on;
    int columns, bundles, stride;
    doubles right[MAX_GRAPHS], guess[MAX_GRAPHS], out[MAX_GRAPHS];
} cycle_vectors;

cycle_vectors new_cycle_vectors(scope *owner, const hierarchy *levels, int columns, int stride);

/* Overwrites the finest graph's entries of `out`, a level vector like `right`, whose padding is zero. */
void apply_hierarchy(const hierarchy *levels, const cycle_vectors *vectors, doubles right, doubles out);

#endif
