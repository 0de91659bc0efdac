/* The eigenvectors of a symmetric matrix A, by the symmetric QR algorithm (Golub and Van Loan, Matrix
 * Computations, section 8.3). Householder's reflections make A tridiagonal, and Givens's rotations, with
 * Wilkinson's shift, then make it diagonal. The same reflections and rotations turn the rows of the identity
 * into the eigenvectors.
 *
 * That is most of the work, and it treats all columns alike and apart. So each thread takes a band of
 * columns, which stays in its cache. GSL's routine takes over ten seconds for the covariance of an event
 * study. */
#include "stats/eigen.h"

#include "base/numbers.h"

#include <float.h>
#include <gsl/gsl_sort_double.h>
#include <math.h>

enum {
    BAND = 32,
    ROTATIONS_PER_ROW = 64, /* that are held before the vectors take them */
    MOST_STEPS = 60         /* for one eigenvalue; two are usual */
};

/* Neighbours in a row, wherever they lie. */
enum { QUAD = 4 };
typedef double quad __attribute__((vector_size(QUAD * sizeof(double)), aligned(sizeof(double)), may_alias));

/* Of the rows `row` and `row + 1`. */
typedef struct {
    double cosine, sine;
    int row;
} rotation;

typedef struct {
    thread_pool *pool;
    int size;
    matrix reflected; /* A; right of the diagonal, row k ends as the v of reflection k, which is I - v v' */
    double *diagonal, *beside;
    matrix bands; /* of the vectors, one below the other */
    rotation *rotations;
    int rotation_count;
} eigen_work;

/* ---- To tridiagonal form ---- */

/* Reflection v takes v w' + w v' from the rows and columns that are left, where w = p - v (v'p) / 2 and
 * p = A v. One pass over them makes that change, and forms the p of the next reflection. */
typedef struct {
    matrix rest;
    const double *v, *w, *next;
    double *p;
} reflection_pass;

CLONED_FOR("fma") static void reflect_rows(void *state, int64_t begin, int64_t end, int thread) {
    const reflection_pass pass = *(const reflection_pass *)state;
    const int count = pass.rest.columns;
    (void)thread;
    for (int64_t i = begin; i < end; i++) {
        double *row = &CELL(pass.rest, i, 0);
        const double v = pass.v[i], w = pass.w[i];
        quad sums = {0};
        int j = 0;
        for (; j + QUAD <= count; j += QUAD)
            sums +=
                (*(quad *)(row + j) -= v * *(const quad *)(pass.w + j) + w * *(const quad *)(pass.v + j)) *
                *(const quad *)(pass.next + j);
        pass.p[i] = sums[0] + sums[1] + sums[2] + sums[3];
        for (; j < count; j++)
            pass.p[i] += (row[j] -= v * pass.w[j] + w * pass.v[j]) * pass.next[j];
    }
}

/* Replaces x by the v that reflects it onto the first axis, and gives where it lands. */
static double choose_reflection(double *x, int count) {
    double largest = 0, squares = 0;
    for (int j = 1; j < count; j++)
        largest = fmax(largest, fabs(x[j]));
    if (largest == 0) { /* it lies there already */
        const double first = x[0];
        x[0] = 0;
        return first;
    }
    largest = fmax(largest, fabs(x[0]));
    for (int j = 0; j < count; j++) {
        x[j] /= largest;
        squares += x[j] * x[j];
    }
    const double length = copysign(sqrt(squares), x[0]);
    x[0] += length;
    scale_matrix((matrix){x, 1, count, count}, 1 / sqrt(length * x[0]));
    return -length * largest;
}

/* The rows of `room` are zero. */
static void make_tridiagonal(const eigen_work *work, matrix room) {
    const int size = work->size;
    double *v = &CELL(room, 0, 0), *w = &CELL(room, 1, 0), *p = &CELL(room, 2, 0);
    for (int k = 0; k < size; k++) {
        double *row = &CELL(work->reflected, k, 0), along = 0;
        for (int j = k; j < size; j++)
            row[j] -= v[k] * w[j] + w[k] * v[j];
        work->diagonal[k] = row[k];
        const int first = k + 1, count = size - first;
        if (count == 0)
            return;
        work->beside[k] = choose_reflection(row + first, count);
        share_rows(work->pool, count, count, reflect_rows,
                   &(reflection_pass){block_of(work->reflected, first, first, count, count), v + first,
                                      w + first, row + first, p + first});
        v = row;
        for (int j = first; j < size; j++)
            along += v[j] * p[j];
        for (int j = first; j < size; j++)
            w[j] = p[j] - along / 2 * v[j];
    }
}

/* ---- The vectors ---- */

static double (*band_of(const eigen_work *work, int64_t band))[BAND] {
    return (double(*)[BAND]) & CELL(work->bands, band * work->size, 0);
}

CLONED_FOR("fma") static void reflect_bands(void *state, int64_t begin, int64_t end, int thread) {
    const eigen_work *work = state;
    (void)thread;
    for (int64_t band = begin; band < end; band++) {
        double(*rows)[BAND] = band_of(work, band);
        for (int j = 0; j < BAND && band * BAND + j < work->size; j++)
            rows[band * BAND + j][j] = 1;
        for (int k = 0; k < work->size; k++) {
            const double *v = &CELL(work->reflected, k, 0);
            double along[BAND] = {0};
            for (int i = k + 1; i < work->size; i++)
                for (int j = 0; j < BAND; j++)
                    along[j] += v[i] * rows[i][j];
            for (int i = k + 1; i < work->size; i++) {
                const double part = v[i];
                for (int j = 0; j < BAND; j++)
                    rows[i][j] -= part * along[j];
            }
        }
    }
}

CLONED_FOR("fma") static void rotate_bands(void *state, int64_t begin, int64_t end, int thread) {
    const eigen_work *work = state;
    (void)thread;
    for (int64_t band = begin; band < end; band++) {
        for (int k = 0; k < work->rotation_count; k++) {
            const rotation turn = work->rotations[k];
            double(*pair)[BAND] = band_of(work, band) + turn.row;
            for (int j = 0; j < BAND; j++) {
                const double upper = pair[0][j], lower = pair[1][j];
                pair[0][j] = turn.cosine * upper + turn.sine * lower;
                pair[1][j] = turn.cosine * lower - turn.sine * upper;
            }
        }
    }
}

static void for_each_band(eigen_work *work, range_task task) {
    const int64_t count = work->bands.rows / work->size;
    if (work->pool)
        parallel_for(work->pool, count, 1, task, work);
    else
        task(work, 0, count, 0);
}

static void apply_rotations(eigen_work *work) {
    for_each_band(work, rotate_bands);
    work->rotation_count = 0;
}

/* ---- To diagonal form ---- */

static bool is_negligible(const eigen_work *work, int row) {
    return fabs(work->beside[row]) <=
           DBL_EPSILON * (fabs(work->diagonal[row]) + fabs(work->diagonal[row + 1])) + DBL_MIN;
}

/* One implicit QR step on the rows from `first` to `last`: each rotation moves the entry that the one before
 * put outside the three diagonals a row further down. A small rotation has a positive cosine, so that one
 * step more or less, as rounding may decide, leaves the vectors' signs as they are. */
static void take_qr_step(eigen_work *work, int first, int last) {
    double *d = work->diagonal, *e = work->beside;
    const double half_gap = (d[last - 1] - d[last]) / 2, corner = e[last - 1];
    const double shift =
        d[last] - corner * (corner / (half_gap + copysign(hypot(half_gap, corner), half_gap)));
    double x = d[first] - shift, z = e[first];
    for (int k = first; k < last; k++) {
        const double length = copysign(hypot(x, z), fabs(z) > fabs(x) ? -z : x);
        const double c = length != 0 ? x / length : 1, s = length != 0 ? z / length : 0;
        const double upper = d[k], lower = d[k + 1], between = e[k];
        if (k > first)
            e[k - 1] = length;
        d[k] = c * (c * upper + s * between) + s * (c * between + s * lower);
        d[k + 1] = s * (s * upper - c * between) - c * (s * between - c * lower);
        x = e[k] = c * (c * between + s * lower) - s * (c * upper + s * between);
        z = s * e[k + 1];
        e[k + 1] *= c;
        work->rotations[work->rotation_count++] = (rotation){c, s, k};
    }
}

static void make_diagonal(eigen_work *work) {
    for (int last = work->size - 1; last > 0; last--) {
        for (int steps = 0; steps < MOST_STEPS && !is_negligible(work, last - 1); steps++) {
            int first = last - 1;
            while (first > 0 && !is_negligible(work, first - 1))
                first--;
            if (work->rotation_count > (ROTATIONS_PER_ROW - 1) * work->size)
                apply_rotations(work);
            take_qr_step(work, first, last);
        }
    }
    apply_rotations(work);
}

/* ---- The whole ---- */

typedef struct {
    matrix values;  /* rising */
    matrix vectors; /* as rows */
} eigensystem;

/* Overwrites its argument. */
static eigensystem solve_eigensystem(algebra *memory, matrix symmetric) {
    const int size = symmetric.rows;
    const eigensystem system = {zero_matrix(memory, size, 1), zero_matrix(memory, size, size)};
    const struct algebra_block *mark = memory->newest;
    eigen_work work = {memory->pool,
                       size,
                       symmetric,
                       algebra_alloc(memory, size, sizeof(double)),
                       algebra_alloc(memory, size, sizeof(double)),
                       zero_matrix(memory, (int)divide_up(size, BAND) * size, BAND),
                       .rotations = algebra_alloc(memory, ROTATIONS_PER_ROW * size, sizeof(rotation))};
    const matrix room = zero_matrix(memory, 3, size);
    size_t *order = algebra_alloc(memory, size, sizeof *order);
    if (memory->failed)
        return (eigensystem){0};
    make_tridiagonal(&work, room);
    for_each_band(&work, reflect_bands);
    make_diagonal(&work);
    gsl_sort_index(order, work.diagonal, 1, (size_t)size);
    for (int i = 0; i < size; i++) {
        CELL(system.values, i, 0) = work.diagonal[order[i]];
        for (int j = 0; j < size; j++)
            CELL(system.vectors, i, j) = band_of(&work, j / BAND)[order[i]][j % BAND];
    }
    algebra_release(memory, mark);
    return system;
}

matrix eigenvectors(algebra *memory, matrix symmetric) {
    return solve_eigensystem(memory, copy_of(memory, symmetric)).vectors;
}

/* Variances differ by many powers of ten. Reduction to tridiagonal form keeps the digits of the small ones
 * only if it meets the large ones first. */
matrix positive_part(algebra *memory, matrix symmetric) {
    const int size = symmetric.rows;
    const matrix sizes = zero_matrix(memory, size, 1), graded = zero_matrix(memory, size, size);
    size_t *order = algebra_alloc(memory, size, sizeof *order);
    if (!order)
        return (matrix){0};
    for (int i = 0; i < size; i++)
        CELL(sizes, i, 0) = -fabs(CELL(symmetric, i, i));
    gsl_sort_index(order, sizes.cells, 1, (size_t)size);
    for (int i = 0; i < size; i++)
        for (int j = 0; j < size; j++)
            CELL(graded, i, j) = CELL(symmetric, (int)order[i], (int)order[j]);
    const eigensystem system = solve_eigensystem(memory, graded);
    const matrix root = graded;
    for (int j = 0; j < system.values.rows; j++) {
        const double length = sqrt(fmax(CELL(system.values, j, 0), 0));
        for (int i = 0; i < size; i++)
            CELL(root, (int)order[i], j) = length * CELL(system.vectors, j, i);
    }
    return symmetric_product(memory, root, root);
}
