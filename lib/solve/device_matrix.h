/* Dense matrices on the back end, for algebra whose operands or results should stay there. */
#ifndef FEREG_SOLVE_DEVICE_MATRIX_H
#define FEREG_SOLVE_DEVICE_MATRIX_H

#include "device/calls.h"
#include "stats/matrix.h"

static inline device_matrix as_device_matrix(doubles cells, int32_t rows, int32_t columns) {
    return (device_matrix){cells, rows, columns, columns, 1};
}

device_matrix zero_device_matrix(scope *owner, int32_t rows, int32_t columns);
device_matrix copy_device_matrix(scope *owner, device_matrix source);

/* These three are views. The diagonal is a column. */
device_matrix device_block(device_matrix whole, int32_t row, int32_t column, int32_t rows, int32_t columns);
device_matrix device_diagonal(device_matrix square);
device_matrix transposed_view(device_matrix whole);

/* target += source, in the top left corner of `target`. */
void add_device_matrix(engine *on, device_matrix target, device_matrix source);

/* target += factor left right. Only `left` may be a transposed view. */
void add_device_product(engine *on, device_matrix target, double factor, device_matrix left,
                        device_matrix right);

/* left diag(factor^2) right', for long rows whose products are known to be symmetric. `factor` may be absent.
 * The first adds it to a contiguous square, and is sure to reach only the upper triangle. */
void add_row_products(engine *on, doubles sums, device_matrix left, device_matrix right, doubles factor);
matrix row_products(algebra *memory, engine *on, device_matrix left, device_matrix right, doubles factor);

matrix download_matrix(algebra *memory, engine *on, device_matrix source);

/* Frees all of the algebra, and leaves its failure with the engine. */
void end_algebra(engine *on, algebra *memory);

#endif
