/* The products of terms, summed within groups of rows, as dense matrices on the back end. */
#ifndef FEREG_SOLVE_DUMMIES_CELLS_H
#define FEREG_SOLVE_DUMMIES_CELLS_H

#include "solve/factors.h"

/* The columns of `count` levels, from `lowest` on. In a product they have the rows or columns from `place`
 * on.
 */
typedef struct {
    device_factor levels;
    doubles multiplier; /* absent if all are 1 */
    int32_t lowest, count, place;
} term_columns;

typedef struct {
    int64_t rows;
    device_factor groups; /* absent if each row is a group */
    ints start;           /* of each group; absent unless the rows are sorted by them and serve as cells */
} row_groups;

typedef struct {
    term_columns term;
    row_groups by;
    device_factor of_row; /* each row's cell; absent if the rows are the cells */
    sparse_cells cells;
} grouped_term;

/* Its cells have no values yet. */
grouped_term group_term(scope *owner, row_groups by, term_columns term);

/* Each cell gets the sum over its rows of the multiplier times `factor`, which may be absent. */
grouped_term weigh_cells(scope *owner, grouped_term grouped, doubles factor);

/* Adds to the two terms' block of `target` the sum over the groups g of factor * by_group[g] * l_g r_g'.
 * `by_group` may be absent. If `left` is `right`, it adds a matrix whose sum with its transpose is that. */
void add_cell_products(engine *on, device_matrix target, double factor, const grouped_term *left,
                       const grouped_term *right, doubles by_group);

/* The number of copies over which that spreads its additions to a block of this size. */
int copies_of_block(const engine *on, int64_t size, int64_t cells);

#endif
