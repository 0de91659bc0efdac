/* The inside of a prepared problem, for lib/solve. Each file calls only those that are listed before it. */
#ifndef FEREG_SOLVE_STATE_H
#define FEREG_SOLVE_STATE_H

#include "solve/on_device.h"
#include "solve/precondition/preconditioner.h"

_Static_assert((int)MAX_ABSORBED_TERMS <= (int)MAX_TERMS, "a sweep must hold every term");

enum { MAX_CLUSTER_SETS = 1 << MAX_CLUSTER_WAYS };

typedef struct {
    uint32_t effects; /* a bit for each; 0 until a rank is asked for */
    int64_t rank;
} known_rank;

/* What no weights change. Arrays per row are in its order: without singletons, and sorted by the major
 * effect. */
typedef struct {
    ints order; /* each row's number in the problem; absent if that is its own */
    int major;
    device_factor levels[MAX_ABSORBED_TERMS];
    ints group_start;
    records thread_tiles;
    /* What rank.c has found so far. A fork uses those of its origin. */
    device_factor components[MAX_ABSORBED_TERMS][MAX_ABSORBED_TERMS];
    known_rank ranks[3];
} sample_structure;

typedef struct {
    doubles root; /* of weight / mean; absent if all are 1 */
    double sum, mean;
} row_weights;

/* multiplier = (variable * root of the weight - the sum of on_earlier[t] * earlier multiplier t) * scale,
 * level by level. */
typedef struct {
    doubles multiplier, inverse_norm;
    doubles scale;      /* absent for an intercept */
    doubles on_earlier; /* term by term */
    int32_t first;      /* a minor term's place in a level vector */
} absorbed_term;

typedef struct {
    device_factor levels;
    int term_count;
    absorbed_term *terms;
} absorbed_effect;

/* See offsets.c. */
typedef struct {
    int effect, slope, partner;
    doubles offsets; /* per level of the effect; 0 if it has none */
    ints component;  /* of each level of the effect, and then of the partner */
    device_factor levels;
    absorbed_term term;
} slope_companion;

/* The rows of a slot have the same time and, for Newey-West, the same unit. */
typedef struct {
    device_factor slots;
    ints time, unit; /* per slot */
} time_slots;

/* See dummies/dummies.h. */
typedef struct dummy_term dummy_term;

typedef struct {
    dummy_term *term; /* NULL if the column has rows */
    int32_t code;
    double squares_left; /* once demeaned */
} dummy_column;

/* Holds (x - shift) * scale * root of the weight, or is a dummy that keeps no rows. */
struct within_column {
    struct within_column *next;
    scope memory;
    reals values;
    dummy_column dummy;
    doubles moments; /* until measure_column has turned them into the next two lines */
    double scale, loaded_norm;
    column_facts facts;
    double reference; /* the norm that its error is relative to */
    /* Level vectors in stored units, which may be absent: a right-hand side of the normal equations beside
     * the column's own, and the sum of all that has been taken out. */
    doubles right_hand_side, solution;
};

/* A fork starts as a copy with empty scopes, so it uses its origin's arrays and frees only its own. */
struct prepared_problem {
    engine *on;
    prepared_problem *origin; /* of a fork; otherwise NULL */
    const problem *given;
    sample_facts facts;

    scope memory;
    sample_structure structure;
    ints excluded; /* as prepared_excluded gives them */
    row_weights given_weights;
    bool is_reweighted;
    doubles slope_variables[MAX_ABSORBED_TERMS]; /* by term; kept once it is */

    scope weighted_memory;
    row_weights weights;
    absorbed_effect effects[MAX_ABSORBED_TERMS];
    absorbed_term terms[MAX_ABSORBED_TERMS];
    int companion_count;
    slope_companion companions[MAX_TERMS];
    sweep_matrix matrix;
    doubles inverse_diagonal;
    doubles leverage;        /* of each row, under the effects alone; absent until it is asked for */
    preconditioner *inverse; /* NULL while the diagonal is enough */
    preconditioning needed;  /* by these weights or earlier ones */

    scope dependence_memory;
    dependence dependent;
    device_factor cluster_sets[MAX_CLUSTER_SETS]; /* by the bits of the crossed ways; some are kept */
    time_slots periods;

    within_column *columns, *residual;
    double row_error;
};

static inline bool absorbs_constant(const problem *given) {
    bool found = false;
    for (int i = 0; i < given->effect_count; i++)
        found |= given->effects[i].has_intercept;
    return found;
}

static inline int64_t parameter_count(const absorbed_effect *effect) {
    return (int64_t)effect->levels.range * effect->term_count;
}

static inline column_block block_of_columns(within_column *const *columns, int count) {
    column_block block = {.count = (int)smaller(count, BLOCK_COLUMNS)};
    for (int j = 0; j < block.count; j++)
        block.columns[j] = columns[j]->values;
    return block;
}

static inline int64_t straddle_length(const sweep_matrix *swept, sweep_shape shape) {
    return divide_up(swept->rows, shape.tile_rows) * swept->major_count * shape.stride;
}

static inline int64_t scattered_length(const sweep_matrix *swept, sweep_shape shape) {
    return (int64_t)swept->entries * shape.stride * shape.copies;
}

/* singletons.c: those of `facts.rows` rows that are left, in order; absent if that is all of them. `dropped`
 * flags rows that are gone already, has an entry to spare, is overwritten, and may be absent. Unless
 * singletons are kept, `used` gets each effect's flags for keep_used. */
ints find_kept_rows(prepared_problem *prepared, doubles weights, ints dropped, ints *used);

/* structure.c: completes it from the levels of `facts.rows` rows, which `order` then counts, and sets the
 * facts on rows and levels. */
void build_structure(prepared_problem *prepared, doubles weights, ints dropped);

/* offsets.c. The second adds their part of `minor`, a level vector, to an effect's own coefficients. */
void add_companions(prepared_problem *prepared, int effect, int slope, doubles variable, doubles raw_squares);
void unmix_companions(const prepared_problem *prepared, int effect, doubles minor, doubles coefficients);

/* absorbed_terms.c: builds the effects' terms and the sweep's matrix for the weights. Its diagonal waits for
 * the first solve, which under a family's given weights never comes. */
void build_matrix(prepared_problem *prepared);
void find_diagonal(prepared_problem *prepared);
normal_system describe_system(const prepared_problem *prepared);
doubles load_variable(scope *owner, const prepared_problem *prepared, const effect_source *shape, int slope);
bool has_slope_on(const effect_source *shape, const number_source *variable);
void pad_last_thread_tile(const prepared_problem *prepared, void *array, size_t size);

/* lsmr.c: demeans up to BLOCK_COLUMNS columns, and gives the time of one iteration. */
double solve_block(prepared_problem *prepared, within_column *const *columns, int count,
                   const solve_options *options);
size_t bytes_to_solve(const prepared_problem *prepared, int count);

/* columns.c. New columns are NULL if the engine fails. */
within_column *new_column(prepared_problem *prepared, bool is_float);
within_column *new_zero_column(prepared_problem *prepared, bool is_float);
within_column *new_column_without_rows(prepared_problem *prepared, bool is_float);
void allocate_rows(prepared_problem *prepared, within_column *column);
int block_width(prepared_problem *prepared, int count); /* for solve_block, of `count` that are left */
void store_values(prepared_problem *prepared, within_column *column, doubles values, bool centres);
void measure_column(const prepared_problem *prepared, within_column *column);

/* light_rows.c: goes on demeaning a column of doubles until every row is accurate, or can be no more so. */
void refine_rows(prepared_problem *prepared, within_column *column, int max_iterations);

#endif
