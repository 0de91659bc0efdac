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

static void test_shape(algebra *memory, int rows, int depth, int columns) {
    const matrix left = random_block(memory, rows, depth, 1), right = random_block(memory, depth, columns, 2);
    const matrix sum = random_block(memory, rows, columns, 3),
                 expected = random_block(memory, rows, columns, 3);
    add_product(memory, left, right, sum);
    for (int i = 0; i < rows; i++)
        for (int k = 0; k < depth; k++)
            for (int j = 0; j < columns; j++)
                CELL(expected, i, j) += CELL(left, i, k) * CELL(right, k, j);
    int wrong = 0;
    for (int i = -1; i <= rows; i++)
        for (int j = -1; j <= columns; j++)
            wrong += CELL(sum, i, j) != CELL(expected, i, j);
    CHECK(wrong == 0);
    algebra_release(memory, NULL);
}

int main(void) {
    static const int shapes[][3] = {{3, 4, 5},     {64, 64, 64},  {1, 600, 517},
                                    {601, 515, 1}, {263, 9, 270}, {31, 513, 23}};
    algebra memory = {.pool = pool_new(4)};
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        test_shape(&memory, shapes[i][0], shapes[i][1], shapes[i][2]);
    pool_free(memory.pool);
    return finish_checks();
}
