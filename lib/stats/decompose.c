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

typedef struct {
    matrix values;
    matrix vectors; /* as columns */
} eigensystem;

/* Overwrites its argument. */
static eigensystem solve_eigensystem(algebra *memory, matrix symmetric) {
    int size = symmetric.rows;
    eigensystem system = {zero_matrix(memory, size, 1), zero_matrix(memory, size, size)};
    matrix scratch = zero_matrix(memory, 4, size);
    if (memory->failed)
        return (eigensystem){0};
    gsl_eigen_symmv_workspace work = {.size = (size_t)size,
                                      .d = &CELL(scratch, 0, 0),
                                      .sd = &CELL(scratch, 1, 0),
                                      .gc = &CELL(scratch, 2, 0),
                                      .gs = &CELL(scratch, 3, 0)};
    gsl_matrix input = as_gsl_matrix(symmetric), vectors = as_gsl_matrix(system.vectors);
    gsl_vector values = as_gsl_vector(system.values);
    gsl_eigen_symmv(&input, &values, &vectors, &work);
    gsl_eigen_symmv_sort(&values, &vectors, GSL_EIGEN_SORT_VAL_ASC);
    return system;
}

matrix eigenvectors(algebra *memory, matrix symmetric) {
    return transposed(memory, solve_eigensystem(memory, copy_of(memory, symmetric)).vectors);
}

/* The permutation that puts the largest diagonal entries first. */
static matrix grading_of(algebra *memory, matrix square) {
    int size = square.rows;
    matrix sizes = zero_matrix(memory, size, 1), permutation = zero_matrix(memory, size, size);
    size_t *order = algebra_alloc(memory, size, sizeof *order);
    if (!order)
        return (matrix){0};
    for (int i = 0; i < size; i++)
        CELL(sizes, i, 0) = -fabs(CELL(square, i, i));
    gsl_sort_index(order, sizes.cells, 1, (size_t)size);
    for (int i = 0; i < size; i++)
        CELL(permutation, i, (int)order[i]) = 1;
    return permutation;
}

/* Variances differ by many powers of ten. Reduction to tridiagonal form keeps the digits of the small ones
 * only if it meets the large ones first. */
matrix positive_part(algebra *memory, matrix symmetric) {
    matrix grading = grading_of(memory, symmetric);
    eigensystem system = solve_eigensystem(memory, sandwich(memory, grading, symmetric));
    matrix root = product(memory, transposed(memory, grading), system.vectors);
    for (int j = 0; j < root.columns && system.values.cells; j++)
        scale_matrix(block_of(root, 0, j, root.rows, 1), sqrt(fmax(CELL(system.values, j, 0), 0)));
    return product(memory, root, transposed(memory, root));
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
