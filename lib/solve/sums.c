/* Sums over the rows of demeaned columns: cross-products, scores, and the middle of the sandwich. */
#include "solve/dummies/dummies.h"

#include "solve/device_matrix.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

/* With more ways than this, the crossings of clusters are too many to keep. */
enum { MAX_KEPT_WAYS = 3 };

/* Sums for each cluster or thread may take the memory of this many columns. */
enum { SCORE_COLUMNS = 64 };

/* The back end multiplies a pair of blocks of columns at a time. With so many columns and so few clusters,
 * that is more calls than work, and the host does better. */
enum { MANY_COLUMNS = 64, FEW_CLUSTERS = 1 << 13 };

/* Stored columns, or else an array of doubles that holds columns `stride` apart. */
typedef struct {
    within_column *const *stored;
    doubles packed;
    int64_t stride;
} column_set;

typedef struct {
    prepared_problem *prepared;
    within_column *const *columns;
    int count;
    double *total;    /* count x count, on the host, in stored units */
    double root_unit; /* of the result, for each column */
} product_sum;

/* A sum is of columns' products once each has been multiplied by `factor` and, if there are clusters, summed
 * within them. Over time, the clusters are slots, and the sums on one side are smoothed. */
typedef struct {
    prepared_problem *prepared;
    doubles factor; /* may be absent without clusters */
    device_factor clusters;
    const time_slots *periods; /* NULL unless over time */
    int lag;
    double sign;
} summand;

static column_block block_at(column_set set, int first, int count) {
    if (set.stored)
        return block_of_columns(set.stored + first, count - first);
    column_block block = {.count = (int)smaller(count - first, BLOCK_COLUMNS)};
    for (int j = 0; j < block.count; j++)
        block.columns[j] = as_reals(doubles_from(set.packed, (first + j) * set.stride));
    return block;
}

static device_matrix as_matrix(column_set set, int count, int32_t rows) {
    return (device_matrix){set.packed, count, rows, set.stride, 1};
}

/* Adds `sign` times the symmetric part of left' diag(factor^2) right. `right` is NULL if it is `left`. */
static void add_products(const product_sum *sum, column_set left, const column_set *right, int64_t rows,
                         doubles factor, double sign) {
    engine *on = sum->prepared->on;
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

/* The same for scores, on the host. */
static void add_on_host(const product_sum *sum, column_set left, column_set right, int32_t clusters,
                        double sign) {
    engine *on = sum->prepared->on;
    algebra memory = {.pool = on->context->pool};
    const matrix own = download_matrix(&memory, on, as_matrix(left, sum->count, clusters));
    const matrix other = right.packed.at == left.packed.at
                             ? own
                             : download_matrix(&memory, on, as_matrix(right, sum->count, clusters));
    add_multiple((matrix){sum->total, sum->count, sum->count, sum->count}, sign,
                 symmetric_product(&memory, own, other));
    end_algebra(on, &memory);
}

static void clear_rows(void *state, int64_t begin, int64_t end, int thread) {
    const product_sum *sum = state;
    (void)thread;
    memset(sum->total + begin * sum->count, 0, (size_t)((end - begin) * sum->count) * sizeof *sum->total);
}

static product_sum begin_sum(prepared_problem *prepared, within_column *const *columns, int count,
                             double root_unit, double *total) {
    product_sum sum = {prepared, columns, count, total, root_unit};
    share_rows(prepared->on->context->pool, count, count, clear_rows, &sum);
    for (int j = 0; j < count; j++) {
        assert(columns[j]->values.is_float == columns[0]->values.is_float);
        measure_column(prepared, columns[j]);
    }
    return sum;
}

static void restore_units(void *state, int64_t begin, int64_t end, int thread) {
    const product_sum *sum = state;
    (void)thread;
    for (int64_t a = begin; a < end; a++) {
        const double unit = sum->root_unit / sum->columns[a]->scale;
        double *total = sum->total + a * sum->count;
        for (int64_t b = a; b < sum->count; b++)
            total[b] = total[b] * unit * (sum->root_unit / sum->columns[b]->scale);
    }
}

/* Returns to the data's units, and fills in the lower triangle. */
static fereg_status finish_sum(product_sum sum, fereg_error *error) {
    thread_pool *pool = sum.prepared->on->context->pool;
    share_rows(pool, sum.count, sum.count, restore_units, &sum);
    mirror_upper(pool, (matrix){sum.total, sum.count, sum.count, sum.count});
    return engine_check(sum.prepared->on, error);
}

/* ---- Scores ---- */

/* Cross-products read whole thread tiles. */
static int64_t padded_stride(const summand *part) {
    return divide_up(part->clusters.range, THREAD_TILE) * THREAD_TILE;
}

static sum_scores_step begin_scores(scope *owner, const summand *part, int count, int64_t stride) {
    const int64_t rows = part->prepared->facts.rows;
    const bool are_sorted =
        part->clusters.of_row.at == part->prepared->matrix.group.at; /* then threads seldom meet */
    const int64_t additions = are_sorted && stride > 1024 ? 0 : rows * smaller(count, SCORE_COLUMNS);
    return (sum_scores_step){.residual = part->factor,
                             .cluster = part->clusters.of_row,
                             .scores = new_accumulator(owner, stride * count, additions),
                             .rows = rows,
                             .stride = stride,
                             .are_sorted = are_sorted};
}

static void score_rows(engine *on, const sum_scores_step *step) {
    engine_run(on, STEP_sum_scores, step, divide_up(step->rows, THREAD_TILE), step->block.count);
}

static column_set end_scores(engine *on, const sum_scores_step *step, int count) {
    return (column_set){.packed = fold_accumulator(on, step->scores, step->stride * count),
                        .stride = step->stride};
}

/* The number of leading columns that are dummies of one term, with codes that follow each other. */
static int consecutive_dummies(within_column *const *columns, int count) {
    const int alike = alike_columns(columns, count, count);
    int taken = 1;
    while (taken < alike && columns[taken]->dummy.code == columns[0]->dummy.code + taken)
        taken++;
    return taken;
}

static column_set sum_scores(scope *owner, const summand *part, within_column *const *columns, int count,
                             int64_t stride) {
    sum_scores_step step = begin_scores(owner, part, count, stride);
    scope scratch = {owner->on};
    doubles means = {0};
    for (int first = 0, width; first < count; first += width) {
        within_column *const *block = columns + first;
        const dummy_term *term = block[0]->dummy.term;
        const bool is_direct = term && has_direct_scores(term, part->clusters.range);
        width = is_direct ? consecutive_dummies(block, count - first)
                          : alike_columns(block, count - first, BLOCK_COLUMNS);
        step.block = block_of_columns(block, width);
        step.first_column = first;
        const column_set own = {.packed = doubles_from(step.scores.sums, first * stride), .stride = stride};
        if (is_direct)
            score_directly(term, block[0]->dummy.code, part->factor, part->clusters,
                           as_matrix(own, width, part->clusters.range));
        else if (term)
            score_dummies(&scratch, &means, block, &step);
        else
            score_rows(owner->on, &step);
    }
    release_scope(&scratch);
    return end_scores(owner->on, &step, count);
}

static column_set smooth(scope *owner, const summand *part, column_set scores, int count) {
    const time_slots *periods = part->periods;
    const column_set smoothed = {.packed = new_doubles(owner, scores.stride * count),
                                 .stride = scores.stride};
    RUN_2D(owner->on, smooth_scores, periods->slots.range, count, scores.packed, smoothed.packed,
           periods->time, periods->unit, periods->slots.range, scores.stride, part->lag);
    return smoothed;
}

doubles prepared_scores(scope *owner, prepared_problem *prepared, within_column *const *columns, int count,
                        const within_column *residual, device_factor clusters) {
    assert(!residual->values.is_float && !residual->moments.at);
    const int64_t range = clusters.range;
    const doubles scores = new_doubles(owner, range * count);
    scope scratch = {prepared->on};
    const column_set stored = sum_scores(
        &scratch, &(summand){prepared, {residual->values.at}, .clusters = clusters}, columns, count, range);
    for (int j = 0; j < count; j++)
        measure_column(prepared, columns[j]);
    for (int first = 0, end; first < count; first = end) { /* dummies all have the same scale */
        for (end = first + 1; end < count && columns[end]->scale == columns[first]->scale;)
            end++;
        RUN(prepared->on, restore_column, (end - first) * range,
            as_reals(doubles_from(stored.packed, first * range)), .out = doubles_from(scores, first * range),
            .unit = prepared->weights.mean / residual->scale / columns[first]->scale);
    }
    release_scope(&scratch);
    return scores;
}

/* ---- Summands ---- */

/* Without clusters, the columns must all have rows. */
static void add_directly(const product_sum *sum, const summand *part) {
    if (!part->clusters.of_row.at) {
        add_products(sum, (column_set){.stored = sum->columns}, NULL, sum->prepared->facts.rows, part->factor,
                     part->sign);
        return;
    }
    scope scratch = {sum->prepared->on};
    const column_set scores = sum_scores(&scratch, part, sum->columns, sum->count, padded_stride(part));
    const column_set smoothed = part->periods ? smooth(&scratch, part, scores, sum->count) : scores;
    if (sum->count > MANY_COLUMNS && part->clusters.range <= FEW_CLUSTERS)
        add_on_host(sum, scores, smoothed, part->clusters.range, part->sign);
    else
        add_products(sum, scores, part->periods ? &smoothed : NULL, part->clusters.range, (doubles){0},
                     part->sign);
    release_scope(&scratch);
}

/* The summand as a row_middle. */
static void apply_summand(const void *state, column_block columns) {
    const summand *part = state;
    engine *on = part->prepared->on;
    scope scratch = {on};
    column_set scores = {0};
    if (part->clusters.of_row.at) {
        sum_scores_step step = begin_scores(&scratch, part, columns.count, padded_stride(part));
        step.block = columns;
        score_rows(on, &step);
        scores = end_scores(on, &step, columns.count);
        scores = part->periods ? smooth(&scratch, part, scores, columns.count) : scores;
    }
    for (int j = 0; j < columns.count; j++)
        RUN(on, broadcast_scores, part->prepared->facts.rows, {columns.columns[j].at}, part->factor,
            doubles_from(scores.packed, j * scores.stride), part->clusters.of_row);
    release_scope(&scratch);
}

static void add_among_stored(const product_sum *sum, const summand *part, int count) {
    engine *on = sum->prepared->on;
    within_column **stored = host_array(on, count, sizeof(within_column *));
    double *total = host_array(on, (int64_t)count * count, sizeof *total);
    for (int j = 0, taken = 0; stored && j < sum->count; j++)
        if (!sum->columns[j]->dummy.term)
            stored[taken++] = sum->columns[j];
    if (stored && total)
        add_directly(&(product_sum){sum->prepared, stored, count, .total = total}, part);
    const double *next = total;
    for (int64_t a = 0; total && a < sum->count; a++)
        for (int64_t b = 0; !sum->columns[a]->dummy.term && b < sum->count; b++)
            sum->total[a * sum->count + b] += sum->columns[b]->dummy.term ? 0 : *next++;
    free(stored);
    free(total);
}

/* Whether most columns are one term's dummies, and the pairs of cells within the clusters are fewer than the
 * products of the clusters' scores, which take a sixteenth of the time each. */
static bool is_sparse(const product_sum *sum, const row_middle *middle) {
    const dummy_term *term = sum->columns[sum->count / 2]->dummy.term;
    int others = 0;
    for (int j = 0; j < sum->count; j++)
        others += sum->columns[j]->dummy.term != term;
    return term && others < sum->count / BLOCK_COLUMNS && has_direct_products(term, middle) &&
           16 * count_cell_pairs(term, middle->clusters) <
               (double)middle->clusters.range * sum->count * sum->count / 2;
}

/* Dummies' scores are otherwise formed all at once where they fit, which takes half the passes. */
static void add_summand(const product_sum *sum, const summand *part) {
    prepared_problem *prepared = sum->prepared;
    int stored = 0;
    for (int j = 0; j < sum->count; j++)
        stored += !sum->columns[j]->dummy.term;
    const row_middle middle = {part->factor.at ? apply_summand : NULL, part, part->factor, part->clusters,
                               part->periods != NULL};
    const int64_t scores = (int64_t)part->clusters.range * sum->count;
    if (stored == sum->count ||
        (scores > 0 && scores <= SCORE_COLUMNS * prepared->facts.rows &&
         (size_t)scores * sizeof(double) < arena_room(prepared->on) / 3 && !is_sparse(sum, &middle))) {
        add_directly(sum, part);
        return;
    }
    if (stored > 0)
        add_among_stored(sum, part, stored);
    add_dummy_products(prepared, sum->columns, sum->count, &middle, part->sign, sum->total);
}

fereg_status prepared_cross_products(prepared_problem *prepared, within_column *const *columns, int count,
                                     double *products, fereg_error *error) {
    const product_sum sum = begin_sum(prepared, columns, count, sqrt(prepared->weights.mean), products);
    add_summand(&sum, &(summand){prepared, .sign = 1});
    return finish_sum(sum, error);
}

/* ---- The middle of the sandwich ---- */

/* The clusters that the ways in `set` form together. */
static device_factor crossed_clusters(scope *scratch, prepared_problem *prepared, int set) {
    if (prepared->cluster_sets[set].of_row.at || (set & (set - 1)) == 0)
        return prepared->cluster_sets[set];
    const bool keeps = prepared->dependent.cluster_count <= MAX_KEPT_WAYS;
    scope *owner = keeps ? &prepared->dependence_memory : scratch;
    device_factor crossed = cross_factors(owner, crossed_clusters(scratch, prepared, set & (set - 1)),
                                          prepared->cluster_sets[set & -set], prepared->facts.rows);
    drop_unused(owner, &crossed, prepared->facts.rows);
    if (keeps)
        prepared->cluster_sets[set] = crossed;
    return crossed;
}

static void add_clustered(scope *scratch, const product_sum *sum, summand part) {
    for (int set = 1; set < 1 << sum->prepared->dependent.cluster_count; set++) {
        part.clusters = crossed_clusters(scratch, sum->prepared, set);
        part.sign = __builtin_popcount((unsigned)set) % 2 ? 1 : -1;
        add_summand(sum, &part);
        release_scope(scratch);
    }
}

/* A row of frequency weight w is w rows with a score each, so its weight counts once rather than twice. */
static void add_by_row(scope *scratch, const product_sum *sum, summand part) {
    const prepared_problem *prepared = sum->prepared;
    if (prepared->given->weights_are_counts) {
        part.factor = new_doubles(scratch, prepared->facts.rows);
        RUN(prepared->on, restore_column, prepared->facts.rows, .stored = prepared->residual->values,
            .root_weight = prepared->given_weights.root, .out = part.factor,
            .unit = 1 / sqrt(prepared->given_weights.mean));
    }
    add_summand(sum, &part);
}

fereg_status prepared_meat(prepared_problem *prepared, within_column *const *columns, int count, int lag,
                           double *meat, fereg_error *error) {
    assert(prepared->residual);
    const product_sum sum = begin_sum(prepared, columns, count, prepared->weights.mean, meat);
    scope scratch = {prepared->on};
    summand part = {prepared, {prepared->residual->values.at}, .lag = lag, .sign = 1};
    if (prepared->dependent.cluster_count > 0) {
        add_clustered(&scratch, &sum, part);
    } else if (prepared->periods.slots.of_row.at) {
        part.periods = &prepared->periods;
        part.clusters = prepared->periods.slots;
        add_summand(&sum, &part);
    } else {
        add_by_row(&scratch, &sum, part);
    }
    release_scope(&scratch);
    return finish_sum(sum, error);
}
