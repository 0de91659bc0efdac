/* Products of matrices against three plain loops. The cells are small integers, so all sums are exact. */
#include "base/numbers.h"
#include "check.h"
#include "stats/matrix.h"

/* A view with a margin on every side, so that its stride is not its width. */
static matrix random_block(algebra *memory, int rows, int columns, uint64_t seed) {
    const matrix whole = zero_matrix(memory, rows + 2, columns + 3);
    for (int i = 0; i < whole.rows * whole.columns; i++)
        whole.cells[i] = (double)(mix_bits(seed << 32 | (uint64_t)i) % 19) - 9;
    return block_of(whole, 1, 1, rows, columns);
}

static matrix plain_product(algebra *memory, matrix left, matrix right) {
    const matrix result = zero_matrix(memory, left.rows, right.columns);
    for (int i = 0; i < left.rows; i++)
        for (int k = 0; k < left.columns; k++)
            for (int j = 0; j < right.columns; j++)
                CELL(result, i, j) += CELL(left, i, k) * CELL(right, k, j);
    return result;
}

static void test_shape(algebra *memory, int rows, int depth, int columns) {
    const matrix left = random_block(memory, rows, depth, 1), right = random_block(memory, depth, columns, 2);
    const matrix sum = random_block(memory, rows, columns, 3),
                 expected = random_block(memory, rows, columns, 3);
    add_product(memory, left, right, sum);
    add_multiple(expected, 1, plain_product(memory, left, right));
    int wrong = 0;
    for (int i = -1; i <= rows; i++)
        for (int j = -1; j <= columns; j++)
            wrong += CELL(sum, i, j) != CELL(expected, i, j);
    CHECK(wrong == 0);
    algebra_release(memory, NULL);
}

/* Only the cells from `below` under the diagonal to `above` over it stay. */
static matrix banded(matrix source, int below, int above) {
    for (int i = 0; i < source.rows; i++)
        for (int j = 0; j < source.columns; j++)
            CELL(source, i, j) *= i - j <= below && j - i <= above;
    return source;
}

/* The result times a vector is compared with three products of a matrix and a vector. */
static void test_sandwich(algebra *memory, matrix outer, int band) {
    const matrix middle = banded(random_block(memory, outer.columns, outer.columns, 5), band, band);
    add_multiple(middle, 1, transposed(memory, middle));
    const matrix vector = random_block(memory, outer.rows, 1, 6);
    const matrix found = plain_product(memory, sandwich(memory, outer, middle), vector);
    const matrix inner = plain_product(memory, transposed(memory, outer), vector);
    add_multiple(found, -1, plain_product(memory, outer, plain_product(memory, middle, inner)));
    CHECK(found.rows == outer.rows && sum_of_squares(found) == 0);
    algebra_release(memory, NULL);
}

int main(void) {
    static const int shapes[][3] = {{3, 4, 5},     {64, 64, 64},  {1, 600, 517},
                                    {601, 515, 1}, {263, 9, 270}, {31, 513, 23}};
    algebra memory = {.pool = pool_new(4)};
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        test_shape(&memory, shapes[i][0], shapes[i][1], shapes[i][2]);
    /* The rows and columns of the outer factor, its bands below and above, and the middle's band. */
    static const int sandwiches[][5] = {
        {7, 5, 9, 9, 9},         {1, 300, 0, 300, 300},   {300, 2, 300, 2, 2},   {270, 270, 270, 270, 270},
        {270, 290, 270, 0, 290}, {290, 270, 0, 270, 270}, {530, 530, 0, 530, 0}, {530, 530, 1, 1, 3}};
    for (size_t i = 0; i < COUNT_OF(sandwiches); i++) {
        const int *shape = sandwiches[i];
        test_sandwich(&memory, banded(random_block(&memory, shape[0], shape[1], 4), shape[2], shape[3]),
                      shape[4]);
    }
    pool_free(memory.pool);
    return finish_checks();
}
