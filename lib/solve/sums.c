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

typedef struct {
    prepared_problem *prepared;
    within_column *const *columns;
    int count;
    double *total;    /* count x count, on the host, in stored units; only its upper triangle counts */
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

/* Scores have a row for each column of the model, and a column for each cluster. */
static device_matrix end_scores(engine *on, const summand *part, const sum_scores_step *step, int count) {
    return (device_matrix){fold_accumulator(on, step->scores, step->stride * count), count,
                           part->clusters.range, step->stride, 1};
}

/* The number of leading columns that are dummies of one term, with codes that follow each other. */
static int consecutive_dummies(within_column *const *columns, int count) {
    const int alike = alike_columns(columns, count, count);
    int taken = 1;
    while (taken < alike && columns[taken]->dummy.code == columns[0]->dummy.code + taken)
        taken++;
    return taken;
}

static device_matrix sum_scores(scope *owner, const summand *part, within_column *const *columns, int count,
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
        if (is_direct)
            score_directly(term, block[0]->dummy.code, part->factor, part->clusters,
                           (device_matrix){doubles_from(step.scores.sums, first * stride), width,
                                           part->clusters.range, stride, 1});
        else if (term)
            score_dummies(&scratch, &means, block, &step);
        else
            score_rows(owner->on, &step);
    }
    release_scope(&scratch);
    return end_scores(owner->on, part, &step, count);
}

/* Only errors that are correlated over time change them. */
static device_matrix smooth(scope *owner, const summand *part, device_matrix scores) {
    const time_slots *periods = part->periods;
    if (!periods)
        return scores;
    device_matrix smoothed = scores;
    smoothed.cells = new_doubles(owner, scores.down * scores.rows);
    RUN_2D(owner->on, smooth_scores, periods->slots.range, scores.rows, scores.cells, smoothed.cells,
           periods->time, periods->unit, periods->slots.range, scores.down, part->lag);
    return smoothed;
}

doubles prepared_scores(scope *owner, prepared_problem *prepared, within_column *const *columns, int count,
                        const within_column *residual, device_factor clusters) {
    assert(!residual->values.is_float && !residual->moments.at);
    const int64_t range = clusters.range;
    const doubles scores = new_doubles(owner, range * count);
    scope scratch = {prepared->on};
    const device_matrix stored = sum_scores(
        &scratch, &(summand){prepared, {residual->values.at}, .clusters = clusters}, columns, count, range);
    for (int j = 0; j < count; j++)
        measure_column(prepared, columns[j]);
    for (int first = 0, end; first < count; first = end) { /* dummies all have the same scale */
        for (end = first + 1; end < count && columns[end]->scale == columns[first]->scale;)
            end++;
        RUN(prepared->on, restore_column, (end - first) * range,
            as_reals(doubles_from(stored.cells, first * range)), .out = doubles_from(scores, first * range),
            .unit = prepared->weights.mean / residual->scale / columns[first]->scale);
    }
    release_scope(&scratch);
    return scores;
}

/* ---- Summands ---- */

static device_matrix multiply_columns(scope *owner, const product_sum *sum, doubles factor) {
    const int count = sum->count;
    const device_matrix products = zero_device_matrix(owner, count, count);
    for (int a = 0; a < count; a += BLOCK_COLUMNS)
        for (int b = a; b < count; b += BLOCK_COLUMNS)
            engine_gram(owner->on,
                        &(gram_pass){sum->prepared->facts.rows, block_of_columns(sum->columns + a, count - a),
                                     block_of_columns(sum->columns + b, count - b), a == b, factor,
                                     doubles_from(products.cells, (int64_t)a * count + b), count});
    return products;
}

/* Without clusters, the columns must all have rows. */
static void add_directly(const product_sum *sum, const summand *part) {
    engine *on = sum->prepared->on;
    scope scratch = {on};
    algebra memory = {.pool = on->context->pool};
    matrix products;
    if (part->clusters.of_row.at) {
        const device_matrix scores =
            sum_scores(&scratch, part, sum->columns, sum->count, padded_stride(part));
        products = row_products(&memory, on, scores, smooth(&scratch, part, scores), (doubles){0});
    } else {
        products = download_matrix(&memory, on, multiply_columns(&scratch, sum, part->factor));
    }
    add_multiple((matrix){sum->total, sum->count, sum->count, sum->count}, part->sign, products);
    end_algebra(on, &memory);
    release_scope(&scratch);
}

/* The summand as a row_middle. */
static void apply_summand(const void *state, column_block columns) {
    const summand *part = state;
    engine *on = part->prepared->on;
    scope scratch = {on};
    device_matrix scores = {0};
    if (part->clusters.of_row.at) {
        sum_scores_step step = begin_scores(&scratch, part, columns.count, padded_stride(part));
        step.block = columns;
        score_rows(on, &step);
        scores = smooth(&scratch, part, end_scores(on, part, &step, columns.count));
    }
    for (int j = 0; j < columns.count; j++)
        RUN(on, broadcast_scores, part->prepared->facts.rows, {columns.columns[j].at}, part->factor,
            doubles_from(scores.cells, j * scores.down), part->clusters.of_row);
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
    const double affordable = (double)middle->clusters.range * sum->count * sum->count / 2 / 16;
    return term && others < sum->count / BLOCK_COLUMNS && affordable > (double)term->matrix.rows &&
           has_direct_products(term, middle) && count_cell_pairs(term, middle->clusters) < affordable;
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
