#include "estimate/algebra/matrix.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <math.h>
#include <string.h>

struct algebra_block {
    struct algebra_block *older;
    size_t bytes;
    max_align_t contents[];
};

static void *allocate_bytes(algebra *memory, size_t size) {
    size_t bytes = sizeof(struct algebra_block) + size;
    struct algebra_block *block = memory->failed ? NULL : rows_alloc(bytes);
    if (!block) {
        memory->failed = true;
        return NULL;
    }
    memset(block, 0, bytes);
    block->older = memory->newest;
    block->bytes = bytes;
    memory->newest = block;
    return block->contents;
}

void *algebra_alloc(algebra *memory, int count, size_t size) {
    return allocate_bytes(memory, (size_t)count * size);
}

void algebra_release(algebra *memory, const struct algebra_block *mark) {
    while (memory->newest != mark) {
        struct algebra_block *block = memory->newest;
        memory->newest = block->older;
        rows_free(block, block->bytes);
    }
}

matrix zero_matrix(algebra *memory, int rows, int columns) {
    double *cells = algebra_alloc(memory, rows, (size_t)columns * sizeof(double));
    return cells ? (matrix){cells, rows, columns, columns} : (matrix){0};
}

matrix scaled_identity(algebra *memory, int size, double diagonal) {
    matrix result = zero_matrix(memory, size, size);
    for (int i = 0; i < result.rows; i++)
        CELL(result, i, i) = diagonal;
    return result;
}

matrix copy_of(algebra *memory, matrix source) {
    matrix result = zero_matrix(memory, source.rows, source.columns);
    for (int i = 0; i < result.rows; i++)
        for (int j = 0; j < result.columns; j++)
            CELL(result, i, j) = CELL(source, i, j);
    return result;
}

matrix transposed(algebra *memory, matrix source) {
    matrix result = zero_matrix(memory, source.columns, source.rows);
    for (int i = 0; i < result.rows; i++)
        for (int j = 0; j < result.columns; j++)
            CELL(result, i, j) = CELL(source, j, i);
    return result;
}

matrix block_of(matrix whole, int row, int column, int rows, int columns) {
    return whole.cells ? (matrix){&CELL(whole, row, column), rows, columns, whole.stride} : (matrix){0};
}

matrix rows_from(matrix whole, int row) {
    return block_of(whole, row, 0, whole.rows - row, whole.columns);
}

matrix row_of(matrix whole, int row) {
    return block_of(whole, row, 0, 1, whole.columns);
}

matrix column_of(matrix whole, int column) {
    return block_of(whole, 0, column, whole.rows, 1);
}

void add_multiple(matrix target, double factor, matrix source) {
    for (int i = 0; target.cells && i < source.rows; i++)
        for (int j = 0; j < source.columns; j++)
            CELL(target, i, j) += factor * CELL(source, i, j);
}

void scale_matrix(matrix target, double factor) {
    for (int i = 0; i < target.rows; i++)
        for (int j = 0; j < target.columns; j++)
            CELL(target, i, j) *= factor;
}

bool is_finite_matrix(matrix source) {
    for (int i = 0; i < source.rows; i++)
        for (int j = 0; j < source.columns; j++)
            if (!isfinite(CELL(source, i, j)))
                return false;
    return true;
}

double sum_of_squares(matrix source) {
    double sum = 0;
    for (int i = 0; i < source.rows; i++)
        for (int j = 0; j < source.columns; j++)
            sum += CELL(source, i, j) * CELL(source, i, j);
    return sum;
}

double trace_of(matrix square) {
    double sum = 0;
    for (int i = 0; i < square.rows; i++)
        sum += CELL(square, i, i);
    return sum;
}

double largest_on_diagonal(matrix square) {
    double largest = 0;
    for (int i = 0; i < square.rows; i++)
        largest = fmax(largest, CELL(square, i, i));
    return largest;
}

/* The BLAS that comes with GSL uses neither vector instructions, nor the cache, nor threads, so products are
 * formed here: a tile of the sum stays in the first-level cache while the rows of `right` pass by. */
enum { TILE_ROWS = 16, TILE_COLUMNS = 192, STEP = 4, WORK_WORTH_THREADS = 1 << 24 };

typedef struct {
    matrix left, right, sum;
} product_job;

static void add_rows(const double *weights, matrix rows, double *restrict sum) {
    if (rows.rows < STEP) {
        for (int i = 0; i < rows.rows; i++)
            for (int j = 0; j < rows.columns; j++)
                sum[j] += weights[i] * CELL(rows, i, j);
    } else if (weights[0] != 0 || weights[1] != 0 || weights[2] != 0 || weights[3] != 0) {
        for (int j = 0; j < rows.columns; j++)
            sum[j] += (weights[0] * CELL(rows, 0, j) + weights[1] * CELL(rows, 1, j)) +
                      (weights[2] * CELL(rows, 2, j) + weights[3] * CELL(rows, 3, j));
    }
}

static void add_tile(const product_job *job, int top, int column) {
    int bottom = (int)smaller(top + TILE_ROWS, job->sum.rows);
    int width = (int)smaller(TILE_COLUMNS, job->sum.columns - column);
    for (int inner = 0; inner < job->left.columns; inner += STEP) {
        int depth = (int)smaller(STEP, job->left.columns - inner);
        matrix rows = block_of(job->right, inner, column, depth, width);
        for (int row = top; row < bottom; row++)
            add_rows(&CELL(job->left, row, inner), rows, &CELL(job->sum, row, column));
    }
}

static void add_tiles(void *state, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const product_job *job = state;
    int64_t tiles_down = divide_up(job->sum.rows, TILE_ROWS);
    for (int64_t tile = begin; tile < end; tile++)
        add_tile(job, (int)(tile % tiles_down) * TILE_ROWS, (int)(tile / tiles_down) * TILE_COLUMNS);
}

void add_product(const algebra *memory, matrix left, matrix right, matrix sum) {
    product_job job = {left, right, sum};
    int64_t tiles = divide_up(sum.rows, TILE_ROWS) * divide_up(sum.columns, TILE_COLUMNS);
    if (memory->pool && (int64_t)sum.rows * sum.columns * left.columns >= WORK_WORTH_THREADS)
        parallel_for(memory->pool, tiles, 1, add_tiles, &job);
    else if (left.cells && right.cells)
        add_tiles(&job, 0, tiles, 0);
}

matrix product(algebra *memory, matrix left, matrix right) {
    matrix result = zero_matrix(memory, left.rows, right.columns);
    add_product(memory, left, right, result);
    return result;
}

matrix sandwich(algebra *memory, matrix outer, matrix middle) {
    matrix result = zero_matrix(memory, outer.rows, outer.rows);
    const struct algebra_block *mark = memory->newest;
    matrix half = transposed(memory, product(memory, outer, middle));
    if (memory->failed)
        return (matrix){0};
    add_product(memory, outer, half, result);
    algebra_release(memory, mark);
    for (int i = 0; i < result.rows; i++)
        for (int j = 0; j < i; j++)
            CELL(result, j, i) = CELL(result, i, j);
    return result;
}
