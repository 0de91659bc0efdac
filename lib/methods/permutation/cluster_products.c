/* The rows are sorted by cluster on the back end and fetched once. Each thread then sums whole clusters. */
#include "methods/permutation/cluster_products.h"

#include "base/memory.h"

#include <assert.h>
#include <stdatomic.h>
#include <stdlib.h>

/* The products pay if they have no more cells than this for each row, or than the least in all. */
enum { CELLS_PER_ROW = 32, LEAST_CELLS = 1 << 22, MOST_PARAMETERS = 2048 };

/* One place in a row of data: a regressor, or a term of an effect, whose level chooses its column. */
typedef struct {
    int32_t first;
    const int32_t *levels; /* NULL if it has one column */
    const double *values;  /* NULL for 1 */
} row_part;

/* Arrays by row are on the host, sorted by unit and then by the level of the nested effect. */
typedef struct {
    const permutation_run *run;
    cluster_products *made;
    algebra *memory;
    region *rows_memory;
    scope arrays;
    ints order;
    int64_t rows;
    const int32_t *unit, *problem_row, *nested;
    const double *weights;
    row_part *parts; /* y, and then Z */
    int part_count;
    atomic_bool has_failed;
} summing;

/* ---- The rows, on the host ---- */

static void *download_rows(summing *sums, void *sorted, size_t size) {
    void *copy = region_alloc(&sums->rows_memory, (size_t)sums->rows, size);
    sums->memory->failed |= !copy;
    if (copy)
        engine_download(sums->arrays.on, copy, sorted, (size_t)sums->rows * size);
    release_array(&sums->arrays, sorted);
    return copy;
}

static const int32_t *fetch_codes(summing *sums, ints codes) {
    const ints sorted = new_ints(&sums->arrays, sums->rows);
    RUN(sums->arrays.on, gather_ints, sums->rows, codes, sums->order, sorted);
    return download_rows(sums, sorted.at, sizeof(int32_t));
}

/* Releases `values`. NULL if they are absent. */
static const double *fetch_numbers(summing *sums, doubles values) {
    if (!values.at)
        return NULL;
    const doubles sorted = new_doubles(&sums->arrays, sums->rows);
    RUN(sums->arrays.on, gather_doubles, sums->rows, .raw = values, .order = sums->order, .out = sorted);
    release_array(&sums->arrays, values.at);
    return download_rows(sums, sorted.at, sizeof(double));
}

static void add_column(summing *sums, within_column *column) {
    const doubles values = new_doubles(&sums->arrays, sums->rows);
    prepared_read(sums->run->fit->request.prepared, column, values);
    sums->parts[sums->part_count++] = (row_part){sums->made->size++, .values = fetch_numbers(sums, values)};
}

/* y, and the regressors of Z that are not collinear. */
static fereg_status add_regressors(summing *sums) {
    const permutation_run *run = sums->run;
    const estimation *work = &run->fit->work;
    prepared_problem *prepared = run->fit->request.prepared;
    const int count = run->fixed.count;
    const matrix products = zero_matrix(sums->memory, count, count),
                 outcome = zero_matrix(sums->memory, count, 1);
    double *least = algebra_alloc(sums->memory, count, sizeof *least);
    const column_list all = all_columns(sums->memory, count);
    TRY(check_memory(work));
    TRY(prepared_cross_products(prepared, fixed_columns(run), count, products.cells, work->error));
    for (int j = 0; j < count; j++)
        least[j] = least_to_keep(work, run->fixed.at[j], CELL(products, j, j));
    const basis spanned =
        find_basis(sums->memory, products, (column_list){all.at + 1, count - 1}, (rank_rule){least, NULL});
    CELL(outcome, 0, 0) = 1;
    const matrix weights = residual_weights(sums->memory, &spanned, outcome);
    TRY(check_memory(work));
    double rss;
    TRY(prepared_set_residual(prepared, fixed_columns(run), weights.cells, count, &rss, work->error));
    sums->made->variance = rss / (double)sums->rows;
    add_column(sums, prepared_residual(prepared));
    for (int j = 0; j < spanned.kept.count; j++)
        add_column(sums, fixed_columns(run)[spanned.kept.at[j]]);
    sums->made->regressors = spanned.kept.count;
    return FEREG_OK;
}

static void add_effect(summing *sums, int effect, bool is_removed) {
    const estimate_request *request = &sums->run->fit->request;
    const effect_source *shape = &request->problem->effects[effect];
    const device_factor levels = prepared_levels(request->prepared, effect);
    const int32_t *codes = fetch_codes(sums, levels.of_row);
    sums->nested = is_removed ? codes : sums->nested;
    for (int slope = shape->has_intercept && !is_removed ? -1 : 0; slope < shape->slope_count; slope++) {
        const doubles variable =
            slope < 0 ? (doubles){0}
                      : prepared_upload(&sums->arrays, request->prepared, &shape->slopes[slope]);
        sums->parts[sums->part_count++] = (row_part){sums->made->size, codes, fetch_numbers(sums, variable)};
        sums->made->size += levels.range;
    }
}

/* The nested effect with an intercept and the most levels, or -1. */
static int effect_to_remove(const estimate_request *request) {
    const effect_facts *facts = prepared_facts(request->prepared)->effects;
    int chosen = -1;
    for (int i = 0; i < request->problem->effect_count; i++)
        if (facts[i].nested && request->problem->effects[i].has_intercept &&
            (chosen < 0 || facts[i].levels > facts[chosen].levels))
            chosen = i;
    return chosen;
}

static fereg_status fetch_sorted_rows(summing *sums) {
    const permutation_run *run = sums->run;
    const estimate_request *request = &run->fit->request;
    const int removed = effect_to_remove(request);
    sums->order = order_by_pair(
        &sums->arrays, units_of_rows(run),
        removed < 0 ? (device_factor){0} : prepared_levels(request->prepared, removed), sums->rows);
    sums->unit = fetch_codes(sums, units_of_rows(run).of_row);
    for (int j = 0; j < run->dealt.count && !sums->problem_row; j++)
        if (run->tables[j].of_row)
            sums->problem_row = fetch_codes(sums, prepared_order(request->prepared));
    sums->weights = fetch_numbers(sums, prepared_given_weights(&sums->arrays, request->prepared));
    TRY(add_regressors(sums));
    for (int i = 0; i < request->problem->effect_count; i++)
        add_effect(sums, i, i == removed);
    TRY(engine_check(sums->arrays.on, &run->fit->error));
    return check_memory(&run->fit->work);
}

/* ---- Each cluster's products ---- */

/* A thread's dense room for one cluster at a time. A column has a place once the cluster meets it. */
typedef struct {
    int *place, *column; /* a column's place plus 1; and back */
    int size;
    int *row_places; /* these two hold one row of data */
    double *row_values;
    matrix products;
    double *squares, *level_sums;
} dense_sums;

static int place_of(dense_sums *dense, int column) {
    if (dense->place[column] == 0) {
        dense->column[dense->size] = column;
        dense->place[column] = ++dense->size;
    }
    return dense->place[column] - 1;
}

static int read_row(const summing *sums, int64_t row, dense_sums *dense) {
    int count = 0;
    for (int j = 0; j < sums->run->dealt.count; j++) {
        const value_table *by_value = &sums->run->tables[j];
        for (int64_t k = 0; count < sums->made->first_piece[j + 1]; count++, k++) {
            dense->row_places[count] = count;
            dense->row_values[count] =
                by_value->of_row ? by_value->of_row[k * by_value->stride + sums->problem_row[row]] : 1;
        }
    }
    for (const row_part *part = sums->parts; part < sums->parts + sums->part_count; part++, count++) {
        dense->row_places[count] = place_of(dense, part->first + (part->levels ? part->levels[row] : 0));
        dense->row_values[count] = part->values ? part->values[row] : 1;
    }
    return count;
}

/* Each product of two columns goes to only one side of the diagonal, and the squares are kept apart. */
static void add_row(const summing *sums, int64_t row, double weight, dense_sums *dense) {
    const int count = read_row(sums, row, dense);
    for (int a = 0; a < count; a++) {
        const int place = dense->row_places[a];
        const double weighted = weight * dense->row_values[a];
        double *products = &CELL(dense->products, place, 0);
        for (int b = 0; b < a; b++)
            products[dense->row_places[b]] += weighted * dense->row_values[b];
        dense->squares[place] += weighted * dense->row_values[a];
        dense->level_sums[place] += weighted;
    }
}

static void remove_level(dense_sums *dense, double weight) {
    for (int a = dense->size - 1; a >= 0; a--) {
        const double mean = dense->level_sums[a] / weight;
        for (int b = 0; mean != 0 && b <= a; b++)
            CELL(dense->products, a, b) -= mean * dense->level_sums[b];
        dense->level_sums[a] = 0;
    }
}

static double product_at(const dense_sums *dense, int a, int b) {
    return CELL(dense->products, a, b) + (a == b ? dense->squares[a] : CELL(dense->products, b, a));
}

/* False when memory runs out. */
static bool keep_products(const dense_sums *dense, sparse_matrix *kept) {
    assert(dense->size > 0);
    size_t count = 0;
    for (int a = 0; a < dense->size; a++)
        for (int b = 0; b < dense->size; b++)
            count += product_at(dense, a, b) != 0;
    kept->rows = malloc((size_t)dense->size * sizeof *kept->rows + count * sizeof *kept->entries);
    if (!kept->rows)
        return false;
    kept->size = dense->size;
    kept->entries = (sparse_entry *)(kept->rows + kept->size);
    for (int a = 0, next = 0; a < dense->size; a++) {
        for (int b = 0; b < dense->size; b++)
            if (product_at(dense, a, b) != 0)
                kept->entries[next++] = (sparse_entry){dense->column[b], product_at(dense, a, b)};
        kept->rows[a] = (sparse_row){dense->column[a], next, dense->squares[a]};
    }
    return true;
}

static void clear_products(dense_sums *dense) {
    for (int a = 0; a < dense->size; a++) {
        memset(&CELL(dense->products, a, 0), 0, (size_t)dense->size * sizeof(double));
        dense->place[dense->column[a]] = 0;
        dense->squares[a] = dense->level_sums[a] = 0;
    }
    dense->size = 0;
}

/* Takes the cluster that begins at `row`, and gives the row after it. */
static int64_t sum_cluster(summing *sums, int64_t row, dense_sums *dense) {
    const int32_t unit = sums->unit[row];
    for (int column = 0; column <= sums->made->outcome; column++)
        place_of(dense, column);
    for (double level_weight = 0; row < sums->rows && sums->unit[row] == unit; row++) {
        const double weight = sums->weights ? sums->weights[row] : 1;
        add_row(sums, row, weight, dense);
        level_weight += weight;
        if (sums->nested && (row + 1 == sums->rows || sums->nested[row + 1] != sums->nested[row])) {
            remove_level(dense, level_weight);
            level_weight = 0;
        }
    }
    if (!keep_products(dense, &sums->made->of_unit[unit]))
        sums->has_failed = true;
    clear_products(dense);
    return row;
}

/* A task takes the clusters that begin in its rows. */
static void sum_clusters(void *state, int64_t begin, int64_t end, int thread) {
    summing *sums = state;
    const int size = sums->made->size;
    algebra memory = {0};
    dense_sums dense = {algebra_alloc(&memory, size, sizeof(int)),
                        algebra_alloc(&memory, size, sizeof(int)),
                        .row_places = algebra_alloc(&memory, size, sizeof(int)),
                        algebra_alloc(&memory, size, sizeof(double)),
                        zero_matrix(&memory, size, size),
                        algebra_alloc(&memory, size, sizeof(double)),
                        algebra_alloc(&memory, size, sizeof(double))};
    (void)thread;
    while (begin > 0 && begin < end && sums->unit[begin] == sums->unit[begin - 1])
        begin++;
    while (begin < end && !memory.failed && !stop_requested(sums->run->fit->context))
        begin = sum_cluster(sums, begin, &dense);
    if (memory.failed)
        sums->has_failed = true;
    algebra_release(&memory, NULL);
}

/* ---- The whole ---- */

static int count_pieces(const permutation_run *run, int j) {
    return run->tables[j].of_value ? 1 : run->units.value_count;
}

bool products_pay(const permutation_run *run, double more_bytes) {
    const estimate_request *request = &run->fit->request;
    const sample_facts *facts = prepared_facts(request->prepared);
    const double rows = (double)facts->rows, clusters = (double)facts->clusters[0];
    double dense = run->fixed.count, levels = 0, met = 0;
    for (int j = 0; j < run->dealt.count; j++)
        dense += count_pieces(run, j);
    for (int i = 0; i < request->problem->effect_count; i++) {
        const double terms =
            absorbed_term_count(&request->problem->effects[i]) - (i == effect_to_remove(request));
        levels += terms * (double)facts->effects[i].levels;
        met += terms * fmin((double)facts->effects[i].levels, rows / clusters);
    }
    const double size = dense + levels, cells = clusters * (dense + met) * (dense + met) + size * size;
    const double numbers = pool_threads(request->pool) * size * size + rows * (run->fixed.count + 4);
    const double bytes = cells * sizeof(sparse_entry) + numbers * sizeof(double) + more_bytes;
    return size <= MOST_PARAMETERS && cells <= fmax(CELLS_PER_ROW * rows, LEAST_CELLS) &&
           bytes < (double)host_memory_available() / 2;
}

static fereg_status sum_all(summing *sums) {
    const permutation_run *run = sums->run;
    const int count = run->dealt.count;
    sums->made->first_piece = algebra_alloc(sums->memory, count + 1, sizeof(int));
    sums->parts = algebra_alloc(sums->memory, run->fixed.count + MAX_ABSORBED_TERMS, sizeof(row_part));
    sums->made->of_unit = algebra_alloc(sums->memory, run->units.count, sizeof(sparse_matrix));
    TRY(check_memory(&run->fit->work));
    for (int j = 0; j < count; j++)
        sums->made->first_piece[j + 1] = sums->made->first_piece[j] + count_pieces(run, j);
    sums->made->size = sums->made->outcome = sums->made->first_piece[count];
    TRY(fetch_sorted_rows(sums));
    const int64_t grain =
        larger(divide_up(sums->rows, 4LL * pool_threads(run->fit->request.pool)), ROW_GRAIN);
    parallel_for(run->fit->request.pool, sums->rows, grain, sum_clusters, sums);
    sums->memory->failed |= sums->has_failed;
    TRY(check_memory(&run->fit->work));
    return report_found(run);
}

fereg_status find_cluster_products(const permutation_run *run, cluster_products *made) {
    const prepared_problem *prepared = run->fit->request.prepared;
    summing sums = {run, made, &run->fit->scratch, .arrays = {prepared_engine(prepared)},
                    .rows = prepared_facts(prepared)->rows};
    const fereg_status status = sum_all(&sums);
    release_scope(&sums.arrays);
    region_free(sums.rows_memory);
    return status;
}

void free_cluster_products(const permutation_run *run, cluster_products *made) {
    for (int32_t unit = 0; made->of_unit && unit < run->units.count; unit++)
        free(made->of_unit[unit].rows);
}
