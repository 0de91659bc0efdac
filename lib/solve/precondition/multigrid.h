/* Aggregation multigrid for the intercepts and trends of ill-connected panels. multigrid.c has the
 * algorithm. */
#ifndef FEREG_SOLVE_PRECONDITION_MULTIGRID_H
#define FEREG_SOLVE_PRECONDITION_MULTIGRID_H

#include "solve/precondition/system.h"

enum { MAX_GRAPHS = 32 }; /* each has at most half the nodes of the one before */

typedef struct {
    int32_t first; /* the finest graph's place in a level vector */
    int depth;
    int cycles; /* in one use */
    level_graph graphs[MAX_GRAPHS];
    ints aggregates[MAX_GRAPHS];          /* of each node in the next graph, or -1 */
    level_graph restrictions[MAX_GRAPHS]; /* P'(I - L S), with a row for each aggregate */
    doubles last_inverse;                 /* dense; on a GPU, the cycle of graphs that are gone */
} hierarchy;

/* The major effect's first term must be an intercept too. The arrays belong to `owner`. */
void build_hierarchy(scope *owner, const normal_system *system, const minor_term *intercept, hierarchy *made);

typedef struct {
    engine *on;
    int columns, bundles, stride;
    doubles right[MAX_GRAPHS], guess[MAX_GRAPHS], out[MAX_GRAPHS];
} cycle_vectors;

cycle_vectors new_cycle_vectors(scope *owner, const hierarchy *levels, int columns, int stride);

/* Overwrites the finest graph's entries of `out`, a level vector like `right`, whose padding is zero. */
void apply_hierarchy(const hierarchy *levels, const cycle_vectors *vectors, doubles right, doubles out);

/* ---- Trends ---- */

typedef struct {
    trend_map map;
    hierarchy levels;
    cycle_vectors cycles; /* for a block of columns, as are the map's vectors */
} trend_hierarchy;

void build_trend(scope *owner, const normal_system *system, const shared_slope *slope, trend_hierarchy *made);
void set_trend_block(scope *owner, trend_hierarchy *trend, int columns, int stride);

/* Adds to `out`, a level vector like `right`. */
void add_trend(const trend_hierarchy *trend, doubles right, doubles out);

#endif
