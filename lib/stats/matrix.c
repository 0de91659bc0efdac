#include "stats/matrix.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <math.h>

struct algebra_block {
    struct algebra_block *older;
    size_t bytes;
    max_align_t contents[];
};

static void *allocate_bytes(algebra *memory, size_t size) {
    size_t bytes = sizeof(struct algebra_block) + size;
    struct algebra_block *block = memory->failed ? NULL : rows_alloc_zeros(bytes);
    if (!block) {
        memory->failed = true;
        return NULL;
    }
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
    add_multiple(result, 1, source);
    return result;
}

matrix transposed(algebra *memory, matrix source) {
    enum { BAND = 32 }; /* rows of the source, whose lines then stay in the cache */
    matrix result = zero_matrix(memory, source.columns, source.rows);
    for (int first = 0; first < result.columns; first += BAND)
        for (int i = 0; i < result.rows; i++)
            for (int j = first; j < smaller(first + BAND, result.columns); j++)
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
