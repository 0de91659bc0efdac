/* Sums over the rows of demeaned columns: cross-products, the residual, and the middle of the sandwich. */
#include "solve/state.h"

#include <assert.h>
#include <stdlib.h>

/* With more ways than this, the crossings of clusters are too many to keep. */
enum { MAX_KEPT_WAYS = 3 };

/* Stored columns, or else an array of doubles that holds columns `stride` apart. */
typedef struct {
    within_column *const *stored;
    doubles packed;
    int64_t stride;
} column_set;

typedef struct {
    workspace *space;
    within_column *const *columns;
    int count;
    double *total; /* count x count, on the host, in stored units */
} product_sum;

static column_block block_at(column_set set, int first, int count) {
    if (set.stored)
        return block_of_columns(set.stored + first, count - first);
    column_block block = {.count = (int)smaller(count - first, BLOCK_COLUMNS)};
    for (int j = 0; j < block.count; j++)
        block.columns[j] = as_reals(doubles_from(set.packed, (first + j) * set.stride));
    return block;
}

/* Adds `sign` times the symmetric part of left' diag(factor^2) right. `right` is NULL if it is `left`. */
static void add_products(const product_sum *sum, column_set left, const column_set *right, int64_t rows,
                         doubles factor, double sign) {
    engine *on = sum->space->on;
    const int64_t count = sum->count;
    scope scratch = {on};
    const doubles products = zero_doubles(&scratch, count * count);
    for (int a = 0; a < count; a += BLOCK_COLUMNS)
        for (int b = right ? 0 : a; b < count; b += BLOCK_COLUMNS)
            engine_gram(on, &(gram_pass){rows, block_at(left, a, sum->count),
                                         block_at(right ? *right : left, b, sum->count), !right && a == b,
                                         factor, doubles_from(products, a * count + b), sum->count});
    double *found = host_array(on, count * count, sizeof *found);
    engine_download(on, found, products.at, (size_t)(count * count) * sizeof *found);
    for (int64_t a = 0; found && a < count; a++) {
        for (int64_t b = a; b < count; b++) {
            const double upper = found[a * count + b];
            sum->total[a * count + b] += sign * (right ? (upper + found[b * count + a]) / 2 : upper);
        }
    }
    free(found);
    release_scope(&scratch);
}

static product_sum begin_sum(workspace *space, within_column *const *columns, int count, double *total) {
    for (int64_t i = 0; i < (int64_t)count * count; i++)
        total[i] = 0;
    for (int j = 0; j < count; j++) {
        assert(columns[j]->values.is_float == columns[0]->values.is_float);
        measure_column(space, columns[j]);
    }
    return (product_sum){space, columns, count, total};
}

/* Returns to the data's units, with `root_unit` for each column, and fills in the lower triangle. */
static fereg_status finish_sum(const product_sum *sum, double root_unit, fereg_error *error) {
    const int64_t count = sum->count;
    for (int64_t a = 0; a < count; a++)
        for (int64_t b = a; b < count; b++)
            sum->total[b * count + a] = sum->total[a * count + b] = sum->total[a * count + b] *
                                                                    (root_unit / sum->columns[a]->scale) *
                                                                    (root_unit / sum->columns[b]->scale);
    return engine_check(sum->space->on, error);
}

fereg_status workspace_cross_products(workspace *space, within_column *const *columns, int count,
                                      double *products, fereg_error *error) {
    const product_sum sum = begin_sum(space, columns, count, products);
    add_products(&sum, (column_set){.stored = columns}, NULL, space->facts.rows, (doubles){0}, 1);
    return finish_sum(&sum, sqrt(space->weights.mean), error);
}

/* Gives the stored sum of squares. Its rounding is that of its parts. */
static double combine(workspace *space, within_column *const *columns, const double *coefficients, int count,
                      within_column *sum) {
    const int64_t rows = space->facts.rows;
    scope scratch = {space->on};
    combine_columns_step step = {.out = {sum->values.at}, .rows = rows};
    sum->loaded_norm = 0;
    for (int first = 0; first < larger(count, 1); first += BLOCK_COLUMNS) {
        step.block = block_of_columns(columns + first, count - first);
        step.adds = first > 0;
        step.squares = new_tally(&scratch, 1, walks_over(rows));
        for (int j = 0; j < step.block.count; j++) {
            within_column *part = columns[first + j];
            assert(part != sum);
            measure_column(space, part);
            step.weights[j] = coefficients[first + j] / part->scale;
            sum->loaded_norm = hypot(sum->loaded_norm, step.weights[j] * part->loaded_norm);
        }
        engine_run(space->on, STEP_combine_columns, &step, walks_over(rows), 1);
    }
    const double squares = download_double(space->on, fold_tally(space->on, step.squares, 1), 0);
    release_scope(&scratch);
    return squares;
}

fereg_status workspace_combine(workspace *space, within_column *const *columns, const double *coefficients,
                               int count, within_column **sum, double *squares, fereg_error *error) {
    *sum = new_column(space, false);
    *squares = *sum ? space->weights.mean * combine(space, columns, coefficients, count, *sum) : 0;
    return engine_check(space->on, error);
}

fereg_status workspace_set_residual(workspace *space, within_column *const *columns,
                                    const double *coefficients, int count, double *rss, fereg_error *error) {
    if (!space->residual)
        space->residual = new_column(space, false);
    *rss = space->residual
               ? space->weights.mean * combine(space, columns, coefficients, count, space->residual)
               : 0;
    return engine_check(space->on, error);
}

within_column *workspace_residual(const workspace *space) {
    assert(space->residual);
    return space->residual;
}

static column_set sum_scores(scope *owner, const product_sum *sum, const within_column *residual,
                             coding clusters) {
    const workspace *space = sum->space;
    const int64_t rows = space->facts.rows, stride = divide_up(clusters.range, STRIP) * STRIP;
    const bool are_sorted = clusters.of_row.at == space->matrix.group.at; /* then threads seldom meet */
    const tally scores =
        new_tally(owner, stride * sum->count, are_sorted && stride > 1024 ? 0 : rows * sum->count);
    for (int first = 0; first < sum->count; first += BLOCK_COLUMNS) {
        const column_block block = block_of_columns(sum->columns + first, sum->count - first);
        RUN_2D(space->on, sum_scores, divide_up(rows, STRIP), block.count, block, {residual->values.at},
               clusters.of_row, scores, rows, stride, first);
    }
    return (column_set){.packed = fold_tally(space->on, scores, stride * sum->count), .stride = stride};
}

doubles workspace_scores(scope *owner, workspace *space, within_column *const *columns, int count,
                         const within_column *residual, coding clusters) {
    assert(!residual->values.is_float && !residual->moments.at);
    const int64_t range = clusters.range;
    const doubles scores = new_doubles(owner, range * count);
    scope scratch = {space->on};
    const column_set stored =
        sum_scores(&scratch, &(product_sum){space, columns, count, NULL}, residual, clusters);
    for (int j = 0; j < count; j++) {
        measure_column(space, columns[j]);
        RUN(space->on, restore_column, range, as_reals(doubles_from(stored.packed, j * stored.stride)),
            .out = doubles_from(scores, j * range),
            .unit = space->weights.mean / residual->scale / columns[j]->scale);
    }
    release_scope(&scratch);
    return scores;
}

/* The clusters that the ways in `set` form together. */
static coding crossed_clusters(scope *scratch, workspace *space, int set) {
    if (space->cluster_sets[set].of_row.at || (set & (set - 1)) == 0)
        return space->cluster_sets[set];
    const bool keeps = space->dependent.cluster_count <= MAX_KEPT_WAYS;
    scope *owner = keeps ? &space->dependence_memory : scratch;
    coding crossed = cross_codings(owner, crossed_clusters(scratch, space, set & (set - 1)),
                                   space->cluster_sets[set & -set], space->facts.rows);
    drop_unused(owner, &crossed, space->facts.rows);
    if (keeps)
        space->cluster_sets[set] = crossed;
    return crossed;
}

static void add_clustered(scope *scratch, const product_sum *sum) {
    for (int set = 1; set < 1 << sum->space->dependent.cluster_count; set++) {
        const coding clusters = crossed_clusters(scratch, sum->space, set);
        add_products(sum, sum_scores(scratch, sum, sum->space->residual, clusters), NULL, clusters.range,
                     (doubles){0}, __builtin_popcount((unsigned)set) % 2 ? 1 : -1);
        release_scope(scratch);
    }
}

static void add_over_time(scope *scratch, const product_sum *sum, int lag) {
    const time_slots *periods = &sum->space->periods;
    const column_set scores = sum_scores(scratch, sum, sum->space->residual, periods->slots);
    const column_set smoothed = {.packed = new_doubles(scratch, scores.stride * sum->count),
                                 .stride = scores.stride};
    RUN_2D(scratch->on, smooth_scores, periods->slots.range, sum->count, scores.packed, smoothed.packed,
           periods->time, periods->unit, scores.stride, lag);
    add_products(sum, scores, &smoothed, periods->slots.range, (doubles){0}, 1);
}

/* A row of frequency weight w is w rows with a score each, so its weight counts once rather than twice. */
static void add_by_row(scope *scratch, const product_sum *sum) {
    const workspace *space = sum->space;
    const bool repeats = space->given->weights_are_counts;
    const doubles factor =
        repeats ? new_doubles(scratch, space->facts.rows) : (doubles){space->residual->values.at};
    if (repeats)
        RUN(space->on, restore_column, space->facts.rows, .stored = space->residual->values,
            .root_weight = space->given_weights.root, .out = factor,
            .unit = 1 / sqrt(space->given_weights.mean));
    add_products(sum, (column_set){.stored = sum->columns}, NULL, space->facts.rows, factor, 1);
}

fereg_status workspace_meat(workspace *space, within_column *const *columns, int count, int lag, double *meat,
                            fereg_error *error) {
    assert(space->residual);
    const product_sum sum = begin_sum(space, columns, count, meat);
    scope scratch = {space->on};
    if (space->dependent.cluster_count > 0)
        add_clustered(&scratch, &sum);
    else if (space->periods.slots.of_row.at)
        add_over_time(&scratch, &sum, lag);
    else
        add_by_row(&scratch, &sum);
    release_scope(&scratch);
    return finish_sum(&sum, space->weights.mean, error);
}
