/* The demeaned columns that one prepared problem holds, found by key, and the cross-products of the latest
 * round.
 *
 * A round is store_begin_round, store_want for each model that is to share it, then store_complete_round.
 * After a failure the store can only be cleared. */
#ifndef FEREG_SESSION_COLUMN_STORE_H
#define FEREG_SESSION_COLUMN_STORE_H

#include "base/stopwatch.h"
#include "frame/frame.h"
#include "solve/prepared.h"

typedef struct {
    char *key;
    uint64_t hash; /* of the key */
    solve_options options;
    column_source source; /* read only in the round that adds the column */
    within_column *values;
    double iteration_seconds;
    int64_t round; /* the last that wanted it */
    int slot;      /* in that round's cross-products */
} stored_column;

/* Starts as zero but for `prepared`. */
typedef struct {
    prepared_problem *prepared;
    stored_column *columns;
    int count, capacity;

    int64_t round;
    solve_options options;
    int wanted;
    double *products; /* wanted x wanted, once the round is complete */
} column_store;

bool same_solve_options(const solve_options *a, const solve_options *b);

/* Whether the latest round holds all these columns. */
bool store_serves(const column_store *store, const regressors *model_columns, const solve_options *options);

void store_begin_round(column_store *store, const solve_options *options);

/* The size that the round would have, at most, after store_want. */
int store_size_with(const column_store *store, const regressors *model_columns);

/* The columns' sources must last until the round is complete. */
fereg_status store_want(column_store *store, const regressors *model_columns, fereg_error *error);

/* Drops the least recently wanted columns beyond `limit`, loads and demeans the new ones together, and takes
 * the cross-products of all that are wanted. */
fereg_status store_complete_round(column_store *store, int limit, stopwatch *watch, fereg_error *error);

/* For a model that the latest round serves: its columns, and its count x count cross-products. */
void store_cut(const column_store *store, const regressors *model_columns, thread_pool *pool,
               const stored_column **found, double *products);

/* Drops every column. The store stays usable. */
void store_clear(column_store *store);

#endif
