/* Steps that form the dense products of terms, and do algebra on them; see solve/cells.c. */
#ifndef FEREG_DEVICE_STEPS_CELL_PRODUCTS_H
#define FEREG_DEVICE_STEPS_CELL_PRODUCTS_H

#include "device/steps/step.h"

/* Where the lanes do not share out a block's columns, an item takes them all, and the width is 1. */
enum { COLUMNS_TOGETHER = STEP_LANES > 1 ? 1 : BLOCK_COLUMNS };

/* A view of a matrix on the back end. `across` is 1, except in a transposed view. */
typedef struct {
    doubles cells;
    int32_t rows, columns;
    int64_t down, across;
} device_matrix;

STEP_FUNCTION double *matrix_entry(const device_matrix *of, int64_t row, int64_t column) {
    return of->cells.at + row * of->down + column * of->across;
}

/* A sparse matrix with a row for each group and a column for each level. Cells in one place add up. */
typedef struct {
    int64_t count;
    ints group;     /* per cell, rising */
    ints level;     /* per cell; a `right` without groups may lack them, and they are then 0 */
    doubles a, b;   /* the cell's value is their product; an absent one is all 1 */
    ints start;     /* per group, and then `count`; absent if each cell is a group */
    int32_t first;  /* the place of the first column among those of all terms */
    int32_t lowest; /* the level of the first column */
} sparse_cells;

/* Adds factor * left' diag(by_group) right to the sums, leaving out the levels beyond their rows and columns.
 * An item is a range of the cells of `left`, and of those the ones in one slice of the rows. The lanes share
 * out the cells of `right`. */
typedef struct {
    sparse_cells left, right;
    doubles by_group; /* may be absent, and is if each cell is a group */
    double factor;
    bool is_half; /* the two are alike, and only the sum of the result and its transpose matters */
    accumulator sums;
    uint32_t rows, columns;
    int64_t down, span;
    int slice_bits, lanes;
} multiply_cells_step;

STEP_FUNCTION double cell_value(const sparse_cells *cells, int64_t cell) {
    return at_or_one(cells->a, cell) * at_or_one(cells->b, cell);
}

STEP_FUNCTION uint32_t cell_column(const sparse_cells *cells, int64_t cell) {
    return (uint32_t)(cells->level.at[cell] - cells->lowest);
}

/* Only a GPU's items share their sums. */
STEP_FUNCTION void pair_with_cell(const multiply_cells_step *s, double *sums, uint32_t column, int64_t other,
                                  double factor) {
    if (column >= s->columns)
        return;
    if (STEP_LANES > 1)
        atomic_add_double(sums + column, factor * cell_value(&s->right, other));
    else
        sums[column] += factor * cell_value(&s->right, other);
}

STEP_FUNCTION void pair_with_group(const multiply_cells_step *s, double *sums, int64_t cell, int lane) {
    const int64_t group = s->left.group.at[cell];
    const double factor = s->factor * cell_value(&s->left, cell) * at_or_one(s->by_group, group);
    if (factor == 0)
        return;
    if (lane == 0 && s->is_half)
        pair_with_cell(s, sums, cell_column(&s->right, cell), cell, factor / 2);
    const int64_t begin = s->is_half ? cell + 1 : s->right.start.at[group],
                  end = s->right.start.at[group + 1];
    const int lanes = STEP_LANES > 1 ? s->lanes : 1;
    for (int64_t other = begin + lane; other < end; other += lanes)
        pair_with_cell(s, sums, cell_column(&s->right, other), other, factor);
}

STEP_FUNCTION void pair_with_itself(const multiply_cells_step *s, double *sums, int64_t cell) {
    pair_with_cell(s, sums, s->right.level.at ? cell_column(&s->right, cell) : 0, cell,
                   (s->is_half ? s->factor / 2 : s->factor) * cell_value(&s->left, cell));
}

STEP_FUNCTION void multiply_range(const multiply_cells_step *s, int64_t item, int lane, bool has_groups) {
    const int64_t range = item >> s->slice_bits, end = smaller((range + 1) * s->span, s->left.count);
    const uint32_t slices = (1U << s->slice_bits) - 1;
    double *copy = s->sums.sums.at + (range & (s->sums.copies - 1)) * s->sums.stride;
    for (int64_t cell = range * s->span; cell < end; cell++) {
        const uint32_t row = cell_column(&s->left, cell);
        if (((row ^ (uint32_t)item) & slices) != 0 || row >= s->rows)
            continue;
        if (has_groups)
            pair_with_group(s, copy + row * s->down, cell, lane);
        else
            pair_with_itself(s, copy + row * s->down, cell);
    }
}

/* A constant argument gives each case a loop of its own. */
STEP(multiply_cells) {
    if (s->right.start.at)
        multiply_range(s, i, j, true);
    else
        multiply_range(s, i, j, false);
}

/* target += source */
typedef struct {
    device_matrix target, source;
} add_matrix_step;

STEP(add_matrix) {
    *matrix_entry(&s->target, i, j) += *matrix_entry(&s->source, i, j);
}

typedef struct {
    device_matrix square;
} add_transpose_step;

STEP(add_transpose) {
    if (j >= i)
        *matrix_entry(&s->square, i, j) = *matrix_entry(&s->square, j, i) += *matrix_entry(&s->square, i, j);
}

/* target += factor left right, where only `left` may be a transposed view. An item is a row of the target
 * and COLUMNS_TOGETHER of its columns. */
typedef struct {
    device_matrix target, left, right;
    double factor;
} multiply_matrices_step;

STEP_FUNCTION void multiply_row(const multiply_matrices_step *s, int64_t row, int first, int count) {
    double sums[COLUMNS_TOGETHER] = {0};
    for (int64_t inner = 0; inner < s->left.columns; inner++) {
        const double left = *matrix_entry(&s->left, row, inner),
                     *right = matrix_entry(&s->right, inner, first);
        for (int k = 0; k < count; k++)
            sums[k] += left * right[k];
    }
    for (int k = 0; k < count; k++)
        *matrix_entry(&s->target, row, first + k) += s->factor * sums[k];
}

/* A constant count keeps the sums in registers. */
STEP_OVER_RANGE(multiply_matrices) {
    const int first = j * COLUMNS_TOGETHER, left_over = s->right.columns - first;
    for (int64_t row = begin; row < end; row++) {
        if (left_over >= COLUMNS_TOGETHER)
            multiply_row(s, row, first, COLUMNS_TOGETHER);
        else
            multiply_row(s, row, first, left_over);
    }
}

#define FOR_EACH_CELL_PRODUCT_STEP(X)                                                                        \
    X(multiply_cells, 1 << 14)                                                                               \
    X(add_matrix, 1)                                                                                         \
    X(add_transpose, 2)                                                                                      \
    X(multiply_matrices, 256)

#endif
