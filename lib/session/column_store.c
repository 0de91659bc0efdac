#include "session/column_store.h"

#include "base/error.h"
#include "base/text/buffer.h"
#include "stats/matrix.h"

#include <stdlib.h>
#include <string.h>

bool same_solve_options(const solve_options *a, const solve_options *b) {
    return a->precision == b->precision && a->tolerance == b->tolerance &&
           a->max_iterations == b->max_iterations;
}

static stored_column *find_column(const column_store *store, const char *key) {
    const uint64_t hash = mix_bytes(0, span_of(key));
    for (int i = 0; i < store->count; i++) {
        stored_column *column = &store->columns[i];
        if (column->hash == hash && strcmp(column->key, key) == 0 &&
            same_solve_options(&column->options, &store->options))
            return column;
    }
    return NULL;
}

int store_size_with(const column_store *store, const regressors *model_columns) {
    int size = store->wanted;
    for (int j = 0; j < model_columns->count; j++) {
        const stored_column *column = find_column(store, model_columns->columns[j].key);
        size += !column || column->round != store->round;
    }
    return size;
}

bool store_serves(const column_store *store, const regressors *model_columns, const solve_options *options) {
    return store->products && same_solve_options(options, &store->options) &&
           store_size_with(store, model_columns) == store->wanted;
}

void store_begin_round(column_store *store, const solve_options *options) {
    free(store->products);
    store->products = NULL;
    store->round++;
    store->options = *options;
    store->wanted = 0;
}

static stored_column *add_column(column_store *store, const regressor *wanted) {
    if (store->count == store->capacity) {
        const int capacity = 2 * store->capacity + 8;
        stored_column *grown = realloc(store->columns, (size_t)capacity * sizeof *grown);
        if (!grown)
            return NULL;
        store->columns = grown;
        store->capacity = capacity;
    }
    char *key = strdup(wanted->key);
    if (!key)
        return NULL;
    stored_column *column = &store->columns[store->count++];
    *column = (stored_column){key, mix_bytes(0, span_of(key)), store->options,
                              .source = {wanted->source, wanted->dummy}};
    return column;
}

fereg_status store_want(column_store *store, const regressors *model_columns, fereg_error *error) {
    for (int j = 0; j < model_columns->count; j++) {
        stored_column *column = find_column(store, model_columns->columns[j].key);
        if (!column)
            column = add_column(store, &model_columns->columns[j]);
        if (!column)
            return FAIL_NO_MEMORY(error);
        if (column->round != store->round)
            column->slot = store->wanted++;
        column->round = store->round;
    }
    return FEREG_OK;
}

static void drop_last_column(column_store *store) {
    stored_column *column = &store->columns[--store->count];
    if (column->values)
        prepared_drop(store->prepared, column->values);
    free(column->key);
}

static int compare_by_use(const void *first, const void *second) {
    const stored_column *a = first, *b = second;
    return a->round != b->round ? (a->round < b->round) - (a->round > b->round) : a->slot - b->slot;
}

/* Leaves the wanted columns at the front, in the order of their slots. */
static void evict_beyond(column_store *store, int limit) {
    qsort(store->columns, (size_t)store->count, sizeof *store->columns, compare_by_use);
    while (store->count > limit && store->count > store->wanted)
        drop_last_column(store);
}

/* A round's new columns are those without values. */
static fereg_status demean_new_columns(column_store *store, column_source *sources, within_column **loaded,
                                       stopwatch *watch, fereg_error *error) {
    stored_column *const end = store->columns + store->wanted;
    int count = 0;
    for (const stored_column *column = store->columns; column < end; column++)
        if (!column->values)
            sources[count++] = column->source;
    fereg_status status =
        prepared_load_all(store->prepared, sources, count, store->options.precision, loaded, error);
    stopwatch_lap(watch, &watch->seconds.prepare);

    double iteration_seconds = 0;
    if (status == FEREG_OK && count > 0) {
        status = prepared_demean(store->prepared, loaded, count, &store->options, &iteration_seconds, error);
        stopwatch_lap(watch, &watch->seconds.demean);
    }
    for (stored_column *column = store->columns; column < end; column++) {
        if (!column->values) {
            column->values = *loaded++;
            column->iteration_seconds = iteration_seconds;
        }
    }
    return status;
}

static fereg_status take_products(column_store *store, within_column **scratch, fereg_error *error) {
    const size_t size = (size_t)store->wanted;
    store->products = malloc(size * size * sizeof *store->products);
    if (!store->products)
        return FAIL_NO_MEMORY(error);
    for (size_t i = 0; i < size; i++)
        scratch[i] = store->columns[i].values;
    return prepared_cross_products(store->prepared, scratch, store->wanted, store->products, error);
}

fereg_status store_complete_round(column_store *store, int limit, stopwatch *watch, fereg_error *error) {
    evict_beyond(store, limit);
    within_column **scratch = calloc((size_t)store->wanted, sizeof(within_column *));
    column_source *sources = calloc((size_t)store->wanted, sizeof *sources);
    fereg_status status = scratch && sources ? demean_new_columns(store, sources, scratch, watch, error)
                                             : FAIL_NO_MEMORY(error);
    if (status == FEREG_OK)
        status = take_products(store, scratch, error);
    free(sources);
    free(scratch);
    stopwatch_lap(watch, &watch->seconds.estimate);
    return status;
}

typedef struct {
    const column_store *store;
    const stored_column *const *found;
    matrix products;
} cutting;

static void cut_rows(void *state, int64_t begin, int64_t end, int thread) {
    const cutting job = *(const cutting *)state;
    (void)thread;
    for (int64_t i = begin; i < end; i++) {
        const double *row = job.store->products + (ptrdiff_t)job.found[i]->slot * job.store->wanted;
        for (int j = 0; j < job.products.columns; j++)
            CELL(job.products, i, j) = row[job.found[j]->slot];
    }
}

void store_cut(const column_store *store, const regressors *model_columns, thread_pool *pool,
               const stored_column **found, double *products) {
    const int count = model_columns->count;
    for (int j = 0; j < count; j++)
        found[j] = find_column(store, model_columns->columns[j].key);
    share_rows(pool, count, count, cut_rows, &(cutting){store, found, {products, count, count, count}});
}

void store_clear(column_store *store) {
    while (store->count > 0)
        drop_last_column(store);
    free(store->columns);
    free(store->products);
    *store = (column_store){.prepared = store->prepared};
}
