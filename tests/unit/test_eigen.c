/* Eigenvectors against their definition, and positive parts against matrices that are built from theirs. */
#include "base/numbers.h"
#include "check.h"
#include "stats/eigen.h"

static double noise(uint64_t seed) {
    return (double)(mix_bits(seed) % 2001) / 1000 - 1;
}

/* Entries over `width` from the diagonal are zero, and those of row i are scaled by decay^i. */
static matrix random_symmetric(algebra *memory, int size, int width, double decay) {
    const matrix made = zero_matrix(memory, size, size);
    for (int i = 0; i < size; i++)
        for (int j = i; j < size && j <= i + width; j++)
            CELL(made, i, j) = CELL(made, j, i) =
                noise((uint64_t)i * (uint64_t)size + (uint64_t)j) * pow(decay, i + j);
    return made;
}

static void test_definition(algebra *memory, matrix symmetric) {
    const matrix vectors = eigenvectors(memory, symmetric), values = sandwich(memory, vectors, symmetric);
    const matrix overlaps = symmetric_product(memory, vectors, vectors);
    add_multiple(overlaps, -1, scaled_identity(memory, symmetric.rows, 1));
    CHECK(vectors.rows == symmetric.rows && sum_of_squares(overlaps) < 1e-24);
    const double bound = 1e-13 * sqrt(sum_of_squares(symmetric));
    int wrong = 0;
    for (int i = 0; i < values.rows; i++)
        for (int j = 0; j < i; j++)
            wrong += !(fabs(CELL(values, i, j)) <= bound && CELL(values, j, j) <= CELL(values, i, i) + bound);
    CHECK(wrong == 0);
}

/* The eigenvalues of the second differences are 2 - 2 cos(k pi / (n + 1)), with sines for vectors. */
static void test_positive_part(algebra *memory, int size) {
    const matrix shifted = scaled_identity(memory, size, 0.5), expected = zero_matrix(memory, size, size);
    for (int i = 1; i < size; i++)
        CELL(shifted, i, i - 1) = CELL(shifted, i - 1, i) = -1;
    for (int k = 1; k <= size; k++) {
        const double angle = k * M_PI / (size + 1), value = fmax(0.5 - 2 * cos(angle), 0);
        for (int i = 0; i < size; i++)
            for (int j = 0; j < size; j++)
                CELL(expected, i, j) += value * sin((i + 1) * angle) * sin((j + 1) * angle) * 2 / (size + 1);
    }
    add_multiple(expected, -1, positive_part(memory, shifted));
    CHECK(sum_of_squares(expected) < 1e-24);
}

/* A positive matrix is its own positive part, to the digits of each entry's own size. */
static void test_small_variances(algebra *memory, int size) {
    const matrix root = random_symmetric(memory, size, size, 1);
    add_multiple(root, 1, scaled_identity(memory, size, size));
    for (int i = 0; i < size; i++)
        scale_matrix(row_of(root, i), pow(10, -(i * 7 % size)));
    const matrix given = symmetric_product(memory, root, root), found = positive_part(memory, given);
    for (int i = 0; i < size; i++)
        CHECK_NEAR(CELL(found, i, i) / CELL(given, i, i), 1, 1e-10);
}

int main(void) {
    algebra memory = {.pool = pool_new(3)};
    static const int shapes[][2] = {{1, 0}, {2, 1}, {3, 2}, {9, 0}, {32, 1}, {33, 33}, {70, 4}, {270, 270}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        test_definition(&memory, random_symmetric(&memory, shapes[i][0], shapes[i][1], 1));
    test_definition(&memory, random_symmetric(&memory, 60, 60, 0.01));
    test_definition(&memory, zero_matrix(&memory, 5, 5));
    const matrix thin = block_of(random_symmetric(&memory, 90, 90, 1), 0, 0, 90, 3);
    test_definition(&memory, symmetric_product(&memory, thin, thin));
    test_positive_part(&memory, 50);
    test_small_variances(&memory, 12);
    algebra_release(&memory, NULL);
    pool_free(memory.pool);
    return finish_checks();
}
