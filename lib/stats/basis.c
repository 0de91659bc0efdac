/* If the cross-products P = X'X have the Cholesky factor R, then the columns of Q = X R^-1 are orthonormal,
 * and R holds the coordinates of X on them (Golub and Van Loan, Matrix Computations, section 4.2).
 * Elimination on the rows of [P | I], with the candidates first, gives both at once: it turns row j into row
 * j of R, followed by row j of R's transposed inverse. The pivot of row j is the sum of squares that the
 * earlier columns leave of column j. If that is too small, the column is skipped, and its row becomes
 * zero. */
#include "stats/basis.h"

#include "base/numbers.h"

#include <math.h>
#include <string.h>

enum { PANEL_ROWS = 256 }; /* rows reduced by one matrix product */

typedef struct {
    algebra *memory;
    matrix products;
    rank_rule rule;
    int *order; /* the candidates, then the other columns */
    int size;
    matrix rows; /* those of P alone, where only the pivots are wanted */
    matrix multipliers;
    double *noise; /* of each candidate, in their order */
} elimination;

column_list all_columns(algebra *memory, int count) {
    column_list all = {.at = algebra_alloc(memory, count, sizeof(int))};
    for (; all.at && all.count < count; all.count++)
        all.at[all.count] = all.count;
    return all;
}

matrix picked_columns(algebra *memory, matrix source, column_list picked) {
    matrix result = zero_matrix(memory, source.rows, picked.count);
    for (int i = 0; i < result.rows; i++)
        for (int j = 0; j < result.columns; j++)
            CELL(result, i, j) = CELL(source, i, picked.at[j]);
    return result;
}

static int *candidates_first(algebra *memory, column_list candidates, int size) {
    int *order = algebra_alloc(memory, size, sizeof *order);
    bool *placed = algebra_alloc(memory, size, sizeof *placed);
    if (!order || !placed)
        return NULL;
    int count = 0;
    for (; count < candidates.count; count++) {
        order[count] = candidates.at[count];
        placed[order[count]] = true;
    }
    for (int column = 0; column < size; column++)
        if (!placed[column])
            order[count++] = column;
    return order;
}

static void fill_rows(void *state, int64_t begin, int64_t end, int thread) {
    const elimination *work = state;
    (void)thread;
    for (int64_t i = begin; i < end; i++) {
        const int column = work->order[i];
        for (int64_t j = i; j < work->size; j++)
            CELL(work->rows, i, j) = CELL(work->products, column, work->order[j]);
        CELL(work->rows, i, work->size + i) = 1;
        work->noise[i] =
            SUM_ROUNDING * CELL(work->rows, i, i) + (work->rule.noise ? work->rule.noise[column] : 0);
    }
}

static bool has_weights(const elimination *work) {
    return work->rows.columns > work->size;
}

/* Removes the finished rows [first, top) from the `count` rows that start at `top`. */
static void reduce_rows(const elimination *work, int first, int top, int count) {
    matrix multipliers = block_of(work->multipliers, 0, 0, count, top - first);
    transpose_into(work->memory->pool, multipliers, -1, block_of(work->rows, first, top, top - first, count));
    const int width = has_weights(work) ? work->size : work->size - top;
    add_product(work->memory, multipliers, block_of(work->rows, first, top, top - first, width),
                block_of(work->rows, top, top, count, width));
}

/* The right half of a reduced row holds the weights that form the column's residual from the columns. */
static double noise_in_residual(const elimination *work, int row) {
    const double *weights = &CELL(work->rows, row, work->size);
    double sum = 0;
    for (int j = 0; j <= row; j++)
        sum += weights[j] * (weights[j] * work->noise[j]);
    return sum;
}

static void finish_row(const elimination *work, int row) {
    double left = CELL(work->rows, row, row);
    bool adds = left > work->rule.least[work->order[row]] &&
                (!has_weights(work) || left > NOISE_MARGIN * noise_in_residual(work, row));
    scale_matrix(block_of(work->rows, row, row, 1, has_weights(work) ? work->size + 1 : work->size - row),
                 adds ? 1 / sqrt(left) : 0);
    for (int j = 0; j < row; j++)
        CELL(work->rows, row, j) = 0;
}

/* By halves, which leaves little to the small products. */
static void finish_rows(const elimination *work, int top, int count) {
    if (count == 1) {
        finish_row(work, top);
        return;
    }
    int half = count / 2;
    finish_rows(work, top, half);
    reduce_rows(work, top, top + half, count - half);
    finish_rows(work, top + half, count - half);
}

static void eliminate(const elimination *work) {
    for (int top = 0; top < work->rows.rows; top += PANEL_ROWS) {
        int count = (int)smaller(PANEL_ROWS, work->rows.rows - top);
        reduce_rows(work, 0, top, count);
        finish_rows(work, top, count);
    }
}

static bool was_kept(const elimination *work, int row) {
    return CELL(work->rows, row, row) > 0;
}

/* The basis takes the place of the rows, so each is first copied to its thread's row of `spare`. */
typedef struct {
    const elimination *work;
    basis found; /* so far, `kept` counts rows */
    matrix spare;
} collection;

static void collect_rows(void *state, int64_t begin, int64_t end, int thread) {
    const collection *job = state;
    const elimination *work = job->work;
    const basis found = job->found;
    double *spare = &CELL(job->spare, thread, 0);
    for (int64_t i = begin; i < end; i++) {
        memcpy(spare, &CELL(work->rows, i, 0), (size_t)work->rows.columns * sizeof *spare);
        for (int j = 0; j < work->size; j++)
            CELL(found.coordinates, i, work->order[j]) = spare[j];
        for (int j = 0; j < found.kept.count; j++)
            CELL(found.recipe, i, j) = j <= i ? spare[work->size + found.kept.at[j]] : 0;
    }
}

static basis collect_basis(const elimination *work, column_list kept, matrix spare) {
    const matrix rows = work->rows;
    for (int row = 0; row < rows.rows; row++) {
        if (!was_kept(work, row))
            continue;
        if (kept.count < row)
            memcpy(&CELL(rows, kept.count, 0), &CELL(rows, row, 0), (size_t)rows.columns * sizeof(double));
        kept.at[kept.count++] = row;
    }
    const basis found = {kept, block_of(rows, 0, work->size, kept.count, kept.count),
                         block_of(rows, 0, 0, kept.count, work->size)};
    share_rows(work->memory->pool, kept.count, rows.columns, collect_rows, &(collection){work, found, spare});
    for (int i = 0; i < kept.count; i++)
        kept.at[i] = work->order[kept.at[i]];
    return found;
}

basis find_basis(algebra *memory, matrix products, column_list candidates, rank_rule rule) {
    int size = products.rows, count = candidates.count;
    const column_list kept = {.at = algebra_alloc(memory, count, sizeof(int))};
    elimination work = {.memory = memory, .products = products, .rule = rule, .size = size};
    work.rows = zero_matrix(memory, count, size + count);

    const struct algebra_block *mark = memory->newest;
    work.order = candidates_first(memory, candidates, size);
    work.multipliers = zero_matrix(memory, (int)smaller(PANEL_ROWS, count), count);
    work.noise = algebra_alloc(memory, count, sizeof *work.noise);
    const matrix spare = zero_matrix(memory, memory->pool ? pool_threads(memory->pool) : 1, size + count);
    if (memory->failed || !work.order || !rule.least)
        return (basis){0};
    share_rows(memory->pool, count, size, fill_rows, &work);
    eliminate(&work);
    const basis found = collect_basis(&work, kept, spare);
    algebra_release(memory, mark);
    return found;
}

int count_large_pivots(algebra *memory, matrix products, const double *least) {
    const int size = products.rows;
    const struct algebra_block *mark = memory->newest;
    elimination work = {.memory = memory, .rule.least = least, .size = size};
    work.order = all_columns(memory, size).at;
    work.rows = copy_of(memory, products);
    work.multipliers = zero_matrix(memory, (int)smaller(PANEL_ROWS, size), size);
    if (memory->failed || !work.order || !least)
        return 0;
    eliminate(&work);
    int count = 0;
    for (int row = 0; row < size; row++)
        count += was_kept(&work, row);
    algebra_release(memory, mark);
    return count;
}

basis find_full_basis(algebra *memory, matrix products, double least) {
    double *limits = algebra_alloc(memory, products.rows, sizeof *limits);
    for (int i = 0; limits && i < products.rows; i++)
        limits[i] = least;
    return find_basis(memory, products, all_columns(memory, products.rows), (rank_rule){.least = limits});
}

basis leading_basis(const basis *whole, int count) {
    return (basis){{whole->kept.at, count},
                   block_of(whole->recipe, 0, 0, count, count),
                   block_of(whole->coordinates, 0, 0, count, whole->coordinates.columns)};
}

matrix inverse_products(algebra *memory, basis span) {
    return product(memory, transposed(memory, span.recipe), span.recipe);
}

matrix residual_weights(algebra *memory, const basis *span, matrix target) {
    matrix coordinates = transposed(memory, product(memory, span->coordinates, target));
    matrix coefficients = product(memory, coordinates, span->recipe);
    matrix weights = copy_of(memory, target);
    for (int j = 0; j < weights.columns; j++)
        for (int i = 0; i < span->kept.count; i++)
            CELL(weights, span->kept.at[i], j) -= CELL(coefficients, j, i);
    return weights;
}
