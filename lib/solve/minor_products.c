#include "solve/minor_products.h"

#include "stats/basis.h"

#include <stdlib.h>

/* A level must keep this share of its sum of squares to add to the rank. */
#define INDEPENDENT_SHARE 1e-9

void add_minor_term(minor_columns *columns, minor_term term) {
    term.first = (int32_t)columns->size;
    columns->terms[columns->count++] = term;
    columns->size += term.count;
}

exact_effect major_effect(const sweep_matrix *swept) {
    exact_effect major = {{swept->group, swept->groups}, .count = swept->major_count};
    memcpy(major.terms, swept->major, sizeof major.terms);
    return major;
}

static minor_cells cross_with_groups(scope *owner, device_factor groups, const minor_term *term,
                                     int64_t rows) {
    device_factor of_row = cross_factors(owner, groups, (device_factor){term->level, term->count}, rows);
    drop_unused(owner, &of_row, rows);
    const term_cells cells = {value_by_level(owner, of_row, groups.of_row, rows),
                              value_by_level(owner, of_row, term->level, rows),
                              .start = new_ints(owner, (int64_t)groups.range + 1)};
    RUN(owner->on, find_starts, (int64_t)groups.range + 1, cells.group, cells.start, of_row.range);
    return (minor_cells){of_row, cells};
}

/* The terms of one effect have the same cells. */
void find_cells(scope *owner, const minor_columns *columns, device_factor groups, minor_cells *made) {
    for (int k = 0; k < columns->count; k++) {
        const minor_term *term = &columns->terms[k];
        made[k] = k > 0 && term->level.at == term[-1].level.at
                      ? made[k - 1]
                      : cross_with_groups(owner, groups, term, columns->rows);
        made[k].cells.first = term->first;
    }
}

void sum_cells(scope *owner, const minor_columns *columns, const exact_effect *effect, exact_cells *made) {
    find_cells(owner, columns, effect->groups, made->minor);
    for (int k = 0; k < columns->count; k++)
        for (int t = 0; t < effect->count; t++)
            made->products[k][t] = sum_by_level(owner, made->minor[k].of_row, effect->terms[t].multiplier,
                                                columns->terms[k].multiplier, columns->rows);
}

static void subtract_effect(engine *on, const minor_columns *columns, const exact_effect *effect,
                            const exact_cells *cells, accumulator sums) {
    for (int k = 0; k < columns->count; k++)
        for (int l = k; l < columns->count; l++)
            for (int t = 0; t < effect->count; t++)
                RUN(on, subtract_cell_products, cells->minor[k].of_row.range, cells->minor[k].cells,
                    cells->minor[l].cells, cells->products[k][t], cells->products[l][t],
                    effect->terms[t].inverse_norm, sums, columns->size);
}

/* Writes the upper triangle of S, and the diagonal of D'D, on the host. */
static void sum_products(engine *on, const minor_columns *columns, const exact_effect *effects,
                         const exact_cells *cells, int count, double *products, double *squares) {
    scope scratch = {on};
    const int64_t size = columns->size;
    const accumulator sums = new_accumulator(&scratch, size * size, columns->rows);
    for (int k = 0; k < columns->count; k++) {
        const minor_term *term = &columns->terms[k];
        const doubles own = sum_by_level(&scratch, (device_factor){term->level, term->count},
                                         term->multiplier, term->multiplier, columns->rows);
        engine_download(on, squares + term->first, own.at, (size_t)term->count * sizeof *squares);
        for (int l = k + 1; l < columns->count; l++)
            RUN(on, add_term_products, columns->rows, *term, columns->terms[l], sums, size);
    }
    for (int i = 0; i < count; i++)
        subtract_effect(on, columns, &effects[i], &cells[i], sums);
    engine_download(on, products, fold_accumulator(on, sums, size * size).at,
                    (size_t)(size * size) * sizeof *products);
    for (int64_t i = 0; i < size; i++)
        products[i * size + i] += squares[i];
    release_scope(&scratch);
}

/* ---- A generalised inverse ---- */

static int by_rising_squares(const void *first, const void *second, void *state) {
    const int a = *(const int *)first, b = *(const int *)second;
    const double *squares = state;
    return squares[a] != squares[b] ? (squares[a] > squares[b]) - (squares[a] < squares[b]) : a - b;
}

/* Of levels that are collinear, the heaviest comes last and is left out, since the rounding that is left of
 * it is the smallest share of its own size. */
static basis find_independent(algebra *memory, matrix products, const double *squares) {
    const column_list order = all_columns(memory, products.rows);
    double *least = algebra_alloc(memory, products.rows, sizeof *least);
    double *noise = algebra_alloc(memory, products.rows, sizeof *noise);
    if (memory->failed)
        return (basis){0};
    for (int i = 0; i < products.rows; i++) {
        least[i] = INDEPENDENT_SHARE * squares[i];
        noise[i] = SUM_ROUNDING * squares[i];
        for (int j = 0; j < i; j++)
            CELL(products, i, j) = CELL(products, j, i);
    }
    qsort_r(order.at, (size_t)order.count, sizeof *order.at, by_rising_squares, (void *)squares);
    return find_basis(memory, products, order, (rank_rule){least, noise});
}

static void invert_in_place(algebra *memory, matrix products, const double *squares) {
    const basis spanned = find_independent(memory, products, squares);
    const matrix found = product(memory, transposed(memory, spanned.recipe), spanned.recipe);
    scale_matrix(products, 0);
    for (int i = 0; spanned.kept.at && i < found.rows; i++)
        for (int j = 0; j < found.columns; j++)
            CELL(products, spanned.kept.at[i], spanned.kept.at[j]) = CELL(found, i, j);
}

doubles invert_minor_products(scope *owner, const minor_columns *columns, const exact_effect *effects,
                              const exact_cells *cells, int count) {
    engine *on = owner->on;
    const int size = (int)columns->size;
    algebra memory = {.pool = on->context->pool};
    const matrix products = zero_matrix(&memory, size, size), squares = zero_matrix(&memory, 1, size);
    if (!memory.failed)
        sum_products(on, columns, effects, cells, count, products.cells, squares.cells);
    if (!engine_failed(on))
        invert_in_place(&memory, products, squares.cells);
    if (memory.failed)
        engine_fail(on, FEREG_NO_MEMORY, "out of memory for the leverages");
    const doubles inverse = upload_array(owner, products.cells, (int64_t)size * size);
    algebra_release(&memory, NULL);
    return inverse;
}
