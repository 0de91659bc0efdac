#include "solve/device_matrix.h"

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
