/* The products of terms, summed within groups of rows, as dense matrices on the back end. */
#ifndef FEREG_SOLVE_CELLS_H
#define FEREG_SOLVE_CELLS_H

#include "solve/factors.h"

typedef struct {
    int64_t rows;
    device_factor groups; /* absent if each row is a group */
    ints start;           /* of each group; absent unless the rows are sorted by them and serve as cells */
} row_groups;

typedef struct {
    minor_term term;
    int32_t columns; /* that it has in a product: those of its levels from `cells.lowest` on */
    row_groups by;
    device_factor of_row; /* each row's cell; absent if the rows are the cells */
    sparse_cells cells;
} grouped_term;

typedef struct {
    int count;
    grouped_term of[MAX_TERMS];
} grouped_terms;

/* With columns for all levels, and no values in the cells yet. */
grouped_term group_term(scope *owner, row_groups by, minor_term term);
grouped_terms group_terms(scope *owner, row_groups by, const minor_term *terms, int count);

/* Each cell gets the sum over its rows of the multiplier times `factor`, which may be absent. */
grouped_term weigh_cells(scope *owner, grouped_term grouped, doubles factor);
grouped_terms weigh_terms(scope *owner, grouped_terms all, doubles factor);

/* Adds to the two terms' block of `target` the sum over the groups g of factor * by_group[g] * l_g r_g'.
 * `by_group` may be absent, and must be if each row is a group. If `left` is `right`, it adds a matrix whose
 * sum with its transpose is that. */
void add_cell_products(engine *on, device_matrix target, double factor, const grouped_term *left,
                       const grouped_term *right, doubles by_group);

/* The same for all pairs of the terms. Adding its transpose then completes `half`. */
void add_half_products(engine *on, device_matrix half, double factor, const grouped_terms *all,
                       doubles by_group);

/* Writes each level's sum of squares at its place, on the host. */
void sum_level_squares(engine *on, const minor_term *terms, int count, int64_t rows, double *squares);

/* The number of copies over which add_cell_products spreads its additions to a block of this size. */
int copies_of_block(const engine *on, int64_t size, int64_t cells);

#endif
