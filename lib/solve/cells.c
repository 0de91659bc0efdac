/* A *cell* of a term is a group of rows and a level that some of them have. Let l_g and r_g hold the sums of
 * two terms over their cells in group g. The sum of l_g r_g' over the groups is a product of two sparse
 * matrices, and takes one addition for each pair of cells in a group (Gustavson, "Two fast algorithms for
 * sparse matrices", ACM Transactions on Mathematical Software 4(3), 1978).
 *
 * Nothing requires that a group's cells differ in their levels. So where the groups are short and the rows
 * are sorted by them, each row serves as a cell, and nothing has to be sorted or stored. */
#include "solve/cells.h"

#include "solve/device_matrix.h"

enum {
    MOST_COPIES = 256,
    CELLS_PER_SUM = 4, /* of all copies, at the least, which bounds their memory */
    PAIRS_WORTH_A_THREAD = 1 << 15,
    FEWEST_LANES = 8,
    CELLS_PER_LANE = 8
};

/* ---- Cells ---- */

grouped_term group_term(scope *owner, row_groups by, minor_term term) {
    grouped_term made = {term, term.count, by,
                         .cells = {by.rows, by.groups.of_row, term.level, .start = by.start, term.first}};
    if (by.start.at || !by.groups.of_row.at)
        return made;
    made.of_row = cross_factors(owner, by.groups, (device_factor){term.level, term.count}, by.rows);
    drop_unused(owner, &made.of_row, by.rows);
    made.cells.count = made.of_row.range;
    made.cells.group = value_by_level(owner, made.of_row, by.groups.of_row, by.rows);
    made.cells.level = value_by_level(owner, made.of_row, term.level, by.rows);
    made.cells.start = new_ints(owner, (int64_t)by.groups.range + 1);
    RUN(owner->on, find_starts, (int64_t)by.groups.range + 1, made.cells.group, made.cells.start,
        made.of_row.range);
    return made;
}

/* The terms of one effect have the same cells. */
grouped_terms group_terms(scope *owner, row_groups by, const minor_term *terms, int count) {
    grouped_terms all = {.count = count};
    for (int k = 0; k < count; k++) {
        const bool is_alike = k > 0 && terms[k].level.at == terms[k - 1].level.at;
        all.of[k] = is_alike ? all.of[k - 1] : group_term(owner, by, terms[k]);
        all.of[k].term = terms[k];
        all.of[k].cells.first = terms[k].first;
    }
    return all;
}

grouped_term weigh_cells(scope *owner, grouped_term grouped, doubles factor) {
    const doubles multiplier = grouped.term.multiplier;
    const bool are_merged = grouped.of_row.of_row.at;
    grouped.cells.a =
        are_merged ? sum_by_level(owner, grouped.of_row, multiplier, factor, grouped.by.rows) : multiplier;
    grouped.cells.b = are_merged ? (doubles){0} : factor;
    return grouped;
}

grouped_terms weigh_terms(scope *owner, grouped_terms all, doubles factor) {
    for (int k = 0; k < all.count; k++)
        all.of[k] = weigh_cells(owner, all.of[k], factor);
    return all;
}

/* ---- Products ---- */

/* Rounding grows with the additions to each sum, so even one thread takes many copies of a small block. */
int copies_of_block(const engine *on, int64_t size, int64_t cells) {
    accumulator shape = {.copies = 1};
    if (on->calls.device != FEREG_DEVICE_CPU)
        on->calls.shape_accumulator(on, size, cells, &shape);
    while (on->calls.device == FEREG_DEVICE_CPU && shape.copies < MOST_COPIES &&
           size * shape.copies * 2 * CELLS_PER_SUM <= cells)
        shape.copies *= 2;
    return shape.copies;
}

/* On a GPU, an item is a cell. On the CPU it has one copy of the sums, or a slice of that copy's rows, to
 * itself. So no addition is atomic there, and the result does not depend on the number of threads. */
static void share_out(const engine *on, int64_t cells_per_group, multiply_cells_step *step) {
    if (on->calls.device != FEREG_DEVICE_CPU) {
        step->lanes = step->right.start.at ? (int)larger(cells_per_group / CELLS_PER_LANE, FEWEST_LANES) : 1;
        return;
    }
    step->span = divide_up(step->left.count, step->sums.copies);
    while (step->sums.copies << step->slice_bits < pool_threads(on->context->pool) &&
           step->span * cells_per_group >> step->slice_bits > PAIRS_WORTH_A_THREAD)
        step->slice_bits++;
}

void add_cell_products(engine *on, device_matrix target, double factor, const grouped_term *left,
                       const grouped_term *right, doubles by_group) {
    if (engine_failed(on))
        return;
    target = device_block(target, left->cells.first, right->cells.first, left->columns, right->columns);
    multiply_cells_step step = {left->cells, right->cells, by_group, factor, .is_half = left == right,
                                .span = 1,   .lanes = 1};
    if (left == right && !left->cells.start.at) { /* only the diagonal is reached */
        target = device_diagonal(target);
        step.right.level = (ints){0};
    }
    scope scratch = {on};
    const int64_t size = (int64_t)target.rows * target.columns;
    const int copies = copies_of_block(on, size, left->cells.count);
    const device_matrix sums =
        copies > 1 ? as_device_matrix(zero_doubles(&scratch, size * copies), target.rows, target.columns)
                   : target;
    step.sums = (accumulator){sums.cells, size, copies, false};
    step.rows = (uint32_t)sums.rows;
    step.columns = (uint32_t)sums.columns;
    step.down = sums.down;
    share_out(on, right->cells.start.at ? right->cells.count / right->by.groups.range : 1, &step);
    engine_run(on, STEP_multiply_cells, &step, divide_up(step.left.count, step.span) << step.slice_bits,
               step.lanes);
    fold_accumulator(on, step.sums, size);
    if (copies > 1)
        add_device_matrix(on, target, sums);
    release_scope(&scratch);
}

void add_half_products(engine *on, device_matrix half, double factor, const grouped_terms *all,
                       doubles by_group) {
    for (int k = 0; k < all->count; k++)
        for (int l = 0; l <= k; l++)
            add_cell_products(on, half, factor, &all->of[k], &all->of[l], by_group);
}

void sum_level_squares(engine *on, const minor_term *terms, int count, int64_t rows, double *squares) {
    scope scratch = {on};
    for (const minor_term *term = terms; squares && term < terms + count; term++) {
        const doubles own = sum_by_level(&scratch, (device_factor){term->level, term->count},
                                         term->multiplier, term->multiplier, rows);
        engine_download(on, squares + term->first, own.at, (size_t)term->count * sizeof *squares);
    }
    release_scope(&scratch);
}
