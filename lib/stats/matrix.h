/* Dense matrices with one row or column per variable of a model.
 *
 * All memory comes from an `algebra` and is freed with it. When memory runs out, the algebra is marked as
 * failed and every later result is an empty matrix, which each function here accepts. So a formula needs one
 * check, before its result's cells are used. */
#ifndef FEREG_STATS_MATRIX_H
#define FEREG_STATS_MATRIX_H

#include "base/pool.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    thread_pool *pool; /* may be NULL, and is in a task of a pool */
    struct algebra_block *newest;
    bool failed;
} algebra;

/* Zeroed; NULL once the algebra has failed. */
void *algebra_alloc(algebra *memory, int count, size_t size);

/* Runs a task on ranges of a matrix's rows: on the pool, which may be NULL, if there are enough cells. */
void share_rows(thread_pool *pool, int rows, int columns, range_task task, void *state);

/* Frees all that was allocated since `mark`, an earlier value of `newest`. NULL frees everything. */
void algebra_release(algebra *memory, const struct algebra_block *mark);

/* A view of cells, row by row. A vector is a matrix of one column, unless it says otherwise. */
typedef struct {
    double *cells;
    int rows, columns;
    ptrdiff_t stride;
} matrix;

#define CELL(of, row, column) ((of).cells[(row) * (of).stride + (column)])

matrix zero_matrix(algebra *memory, int rows, int columns);
matrix scaled_identity(algebra *memory, int size, double diagonal);
matrix copy_of(algebra *memory, matrix source);
matrix transposed(algebra *memory, matrix source);

/* These four share the cells of `whole`. */
matrix block_of(matrix whole, int row, int column, int rows, int columns);
matrix rows_from(matrix whole, int row);
matrix row_of(matrix whole, int row);
matrix column_of(matrix whole, int column);

/* target += factor source, in the top left corner of `target`. */
void add_multiple(matrix target, double factor, matrix source);
void scale_matrix(matrix target, double factor);
void transpose_into(thread_pool *pool, matrix target, double factor, matrix source);
void mirror_upper(thread_pool *pool, matrix square); /* onto the lower triangle */
bool is_finite_matrix(matrix source);
double sum_of_squares(matrix source);
double trace_of(matrix square);
double largest_on_diagonal(matrix square);

/* Of two rows, as far as both reach. */
static inline double dot_product(matrix a, matrix b) {
    double sum = 0;
    for (int j = 0; j < a.columns && j < b.columns; j++)
        sum += CELL(a, 0, j) * CELL(b, 0, j);
    return sum;
}

/* ---- products.c ---- */

/* sum += left right. A triangular or banded factor costs less. */
void add_product(const algebra *memory, matrix left, matrix right, matrix sum);
matrix product(algebra *memory, matrix left, matrix right);

/* left right', which is known to be symmetric, and is made so exactly. */
matrix symmetric_product(algebra *memory, matrix left, matrix right);

/* outer middle outer' for a symmetric `middle`, exactly symmetric. */
matrix sandwich(algebra *memory, matrix outer, matrix middle);

#endif
