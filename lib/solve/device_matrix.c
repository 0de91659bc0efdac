#include "solve/device_matrix.h"

/* The back end multiplies a pair of blocks of rows at a time. With so many rows, and such short ones, that is
 * more calls than work, and the host does better. */
enum { MANY_ROWS = 64, SHORT_ROW = 1 << 13 };

device_matrix zero_device_matrix(scope *owner, int32_t rows, int32_t columns) {
    return as_device_matrix(zero_doubles(owner, (int64_t)rows * columns), rows, columns);
}

device_matrix copy_device_matrix(scope *owner, device_matrix source) {
    const device_matrix copy = zero_device_matrix(owner, source.rows, source.columns);
    add_device_matrix(owner->on, copy, source);
    return copy;
}

device_matrix device_block(device_matrix whole, int32_t row, int32_t column, int32_t rows, int32_t columns) {
    return (device_matrix){doubles_from(whole.cells, row * whole.down + column * whole.across), rows, columns,
                           whole.down, whole.across};
}

device_matrix device_diagonal(device_matrix square) {
    return (device_matrix){square.cells, square.rows, 1, square.down + square.across, 1};
}

device_matrix transposed_view(device_matrix whole) {
    return (device_matrix){whole.cells, whole.columns, whole.rows, whole.across, whole.down};
}

void add_device_matrix(engine *on, device_matrix target, device_matrix source) {
    RUN_2D(on, add_matrix, source.rows, source.columns, target, source);
}

void add_device_product(engine *on, device_matrix target, double factor, device_matrix left,
                        device_matrix right) {
    const int together = on->calls.device == FEREG_DEVICE_CPU ? BLOCK_COLUMNS : 1;
    if (left.columns > 0)
        RUN_2D(on, multiply_matrices, left.rows, (int)divide_up(right.columns, together), target, left, right,
               factor);
}

static column_block block_of_rows(device_matrix whole, int first) {
    column_block block = {.count = (int)smaller(whole.rows - first, BLOCK_COLUMNS)};
    for (int j = 0; j < block.count; j++)
        block.columns[j] = as_reals(doubles_from(whole.cells, (first + j) * whole.down));
    return block;
}

void add_row_products(engine *on, doubles sums, device_matrix left, device_matrix right, doubles factor) {
    for (int a = 0; a < left.rows; a += BLOCK_COLUMNS)
        for (int b = a; b < left.rows; b += BLOCK_COLUMNS)
            engine_gram(on, &(gram_pass){left.columns, block_of_rows(left, a), block_of_rows(right, b),
                                         a == b && left.cells.at == right.cells.at, factor,
                                         doubles_from(sums, (int64_t)a * left.rows + b), left.rows});
}

matrix row_products(algebra *memory, engine *on, device_matrix left, device_matrix right, doubles factor) {
    if (left.rows > MANY_ROWS && left.columns <= SHORT_ROW && !factor.at) {
        const matrix own = download_matrix(memory, on, left);
        return symmetric_product(memory, own,
                                 right.cells.at == left.cells.at ? own : download_matrix(memory, on, right));
    }
    scope scratch = {on};
    const device_matrix sums = zero_device_matrix(&scratch, left.rows, left.rows);
    add_row_products(on, sums.cells, left, right, factor);
    const matrix products = download_matrix(memory, on, sums);
    mirror_upper(memory->pool, products);
    release_scope(&scratch);
    return products;
}

matrix download_matrix(algebra *memory, engine *on, device_matrix source) {
    scope scratch = {on};
    if (source.down != source.columns || source.across != 1)
        source = copy_device_matrix(&scratch, source);
    const matrix copy = zero_matrix(memory, source.rows, source.columns);
    engine_download(on, copy.cells, source.cells.at,
                    (size_t)copy.rows * (size_t)copy.columns * sizeof(double));
    release_scope(&scratch);
    return copy;
}

void end_algebra(engine *on, algebra *memory) {
    if (memory->failed)
        engine_fail(on, FEREG_NO_MEMORY, "out of memory");
    algebra_release(memory, NULL);
}
