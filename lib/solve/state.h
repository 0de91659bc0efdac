/* The inside of a workspace, for the files of lib/solve that each do a part of workspace.h. */
#ifndef FEREG_SOLVE_STATE_H
#define FEREG_SOLVE_STATE_H

#include "solve/coding.h"
#include "solve/workspace.h"

_Static_assert((int)MAX_ABSORBED_TERMS <= (int)MAX_TERMS, "a sweep must hold every term");

enum { MAX_CLUSTER_SETS = 1 << MAX_CLUSTER_WAYS };

/* multiplier = (variable * root of the weight - the sum of on_earlier[t] * earlier multiplier t) * scale,
 * level by level. */
typedef struct {
    doubles multiplier, inverse_norm;
    doubles scale;      /* absent for an intercept */
    doubles on_earlier; /* term by term */
    int32_t first;      /* a minor term's place in a level vector */
} absorbed_term;

typedef struct {
    coding levels;
    int term_count;
    absorbed_term *terms;
} absorbed_effect;

/* The rows of a slot have the same time and, for Newey-West, the same unit. */
typedef struct {
    coding slots;
    ints time, unit; /* per slot */
} time_slots;

struct within_column {
    struct within_column *next;
    scope memory;
    reals values;
    doubles moments;
    double scale, shift, loaded_norm; /* these and the facts are known once it has been demeaned */
    column_facts facts;
};

/* Arrays per row are in the workspace's order: without singletons, and sorted by the major effect. */
struct workspace {
    engine *on;
    const problem *given;
    sample_facts facts;
    scope memory;

    ints order;          /* each row's number in the problem; absent if that is its own */
    doubles root_weight; /* of weight / mean_weight; absent without weights */
    double mean_weight;

    int major;
    absorbed_effect effects[MAX_ABSORBED_TERMS];
    absorbed_term terms[MAX_ABSORBED_TERMS];
    int64_t components[MAX_ABSORBED_TERMS][MAX_ABSORBED_TERMS]; /* 0 until known */
    sweep_matrix matrix;
    doubles inverse_diagonal;
    struct hierarchy *multigrid; /* NULL until it is needed */

    scope dependence_memory;
    int cluster_ways;
    coding cluster_sets[MAX_CLUSTER_SETS]; /* by the bits of the ways that are crossed; some are kept */
    time_slots periods;

    within_column *columns;
    doubles residual;
};

static inline column_block block_of_columns(within_column *const *columns, int count) {
    column_block block = {.count = (int)smaller(count, BLOCK_COLUMNS)};
    for (int j = 0; j < block.count; j++)
        block.columns[j] = columns[j]->values;
    return block;
}

/* singletons.c: the rows that are left, in order; absent if that is all of them. Sets the facts' counts. */
ints find_kept_rows(workspace *space, doubles weights);

/* absorbed_terms.c: builds the effects' terms, the sweep's matrix and its diagonal. */
void build_matrix(workspace *space);

/* columns.c: a source's values in the workspace's order, times the root of the weight. */
doubles upload_weighted(scope *owner, const workspace *space, const number_source *source);

/* lsmr.c: demeans up to BLOCK_COLUMNS columns, and gives the time of one iteration. For a single column,
 * `solution` may ask for the minor terms' coefficients, which are added to it. */
double solve_block(workspace *space, within_column *const *columns, int count, const solve_options *options,
                   doubles solution);
size_t bytes_to_solve(const workspace *space, int count);

#endif
