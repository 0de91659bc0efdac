#include "stats/decompose.h"

#include <gsl/gsl_eigen.h>
#include <gsl/gsl_errno.h>
#include <gsl/gsl_linalg.h>
#include <gsl/gsl_sort_double.h>
#include <math.h>

static gsl_matrix as_gsl_matrix(matrix source) {
    return (gsl_matrix){.size1 = (size_t)source.rows,
                        .size2 = (size_t)source.columns,
                        .tda = (size_t)source.stride,
                        .data = source.cells};
}

static gsl_vector as_gsl_vector(matrix column) {
    return (gsl_vector){.size = (size_t)column.rows, .stride = (size_t)column.stride, .data = column.cells};
}

matrix orthogonal_complement(algebra *memory, matrix tall) {
    matrix packed = copy_of(memory, tall), reflections = zero_matrix(memory, tall.columns, 1);
    matrix orthogonal = zero_matrix(memory, tall.rows, tall.rows);
    matrix triangular = zero_matrix(memory, tall.rows, tall.columns);
    if (memory->failed)
        return (matrix){0};
    gsl_matrix qr = as_gsl_matrix(packed), q = as_gsl_matrix(orthogonal), r = as_gsl_matrix(triangular);
    gsl_vector tau = as_gsl_vector(reflections);
    gsl_linalg_QR_decomp(&qr, &tau);
    gsl_linalg_QR_unpack(&qr, &tau, &q, &r);
    return rows_from(transposed(memory, orthogonal), tall.columns);
}

/* Overwrites its arguments. Row i of the result is the real part, the imaginary part and the denominator of a
 * solution s of det(left - s right) = 0. */
static matrix solve_pencil(algebra *memory, matrix left, matrix right) {
    matrix values = zero_matrix(memory, left.rows, 4), scratch = zero_matrix(memory, left.rows, 1);
    if (memory->failed || !is_finite_matrix(left) || !is_finite_matrix(right))
        return (matrix){0};
    size_t size = (size_t)left.rows;
    gsl_matrix a = as_gsl_matrix(left), b = as_gsl_matrix(right);
    gsl_vector beta = as_gsl_vector(column_of(values, 2)), spare = as_gsl_vector(scratch);
    gsl_vector_complex alpha = {.size = size, .stride = 2, .data = values.cells};
    gsl_eigen_gen_workspace work = {.size = size, .work = &spare, .max_iterations = 30 * size};
    return gsl_eigen_gen(&a, &b, &alpha, &beta, &work) == GSL_SUCCESS ? values : (matrix){0};
}

/* With z = (x, s x), the problem is [0 I; -constant -linear] z = s [I 0; 0 quadratic] z. */
matrix singular_points(algebra *memory, matrix constant, matrix linear, matrix quadratic) {
    int size = constant.rows;
    double unit = 1 / sqrt(sum_of_squares(constant) + sum_of_squares(linear) + sum_of_squares(quadratic));
    matrix left = zero_matrix(memory, 2 * size, 2 * size), right = zero_matrix(memory, 2 * size, 2 * size);
    matrix identity = scaled_identity(memory, size, 1), points = zero_matrix(memory, 2 * size, 1);
    add_multiple(block_of(left, 0, size, size, size), 1, identity);
    add_multiple(block_of(left, size, 0, size, size), -unit, constant);
    add_multiple(block_of(left, size, size, size, size), -unit, linear);
    add_multiple(right, 1, identity);
    add_multiple(block_of(right, size, size, size, size), unit, quadratic);
    matrix values = solve_pencil(memory, left, right);
    if (!values.cells)
        return values;
    points.rows = 0;
    for (int i = 0; i < values.rows; i++)
        if (CELL(values, i, 1) == 0 && isfinite(CELL(values, i, 0) / CELL(values, i, 2)))
            CELL(points, points.rows++, 0) = CELL(values, i, 0) / CELL(values, i, 2);
    gsl_sort(points.cells, 1, (size_t)points.rows);
    return points;
}
