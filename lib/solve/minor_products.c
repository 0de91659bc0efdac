#include "solve/minor_products.h"

#include "solve/device_matrix.h"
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

grouped_terms find_cells(scope *owner, const minor_columns *columns, device_factor groups) {
    return group_terms(owner, (row_groups){columns->rows, .groups = groups}, columns->terms, columns->count);
}

void sum_cells(scope *owner, const minor_columns *columns, const exact_effect *effect, exact_cells *made) {
    made->minor = find_cells(owner, columns, effect->groups);
    for (int k = 0; k < columns->count; k++)
        for (int t = 0; t < effect->count; t++)
            made->products[k][t] = weigh_cells(owner, made->minor.of[k], effect->terms[t].multiplier).cells.a;
}

static void subtract_effect(engine *on, const exact_effect *effect, const exact_cells *cells,
                            device_matrix half) {
    grouped_terms weighed = cells->minor;
    for (int t = 0; t < effect->count; t++) {
        for (int k = 0; k < weighed.count; k++)
            weighed.of[k].cells.a = cells->products[k][t];
        add_half_products(on, half, -1, &weighed, effect->terms[t].inverse_norm);
    }
}

/* S, on the host. */
static matrix sum_products(algebra *memory, engine *on, const minor_columns *columns,
                           const exact_effect *effects, const exact_cells *cells, int count) {
    scope scratch = {on};
    const int32_t size = (int32_t)columns->size;
    const device_matrix sums = zero_device_matrix(&scratch, size, size);
    for (int i = 0; i < count; i++)
        subtract_effect(on, &effects[i], &cells[i], sums);
    const grouped_terms rows =
        weigh_terms(&scratch, find_cells(&scratch, columns, (device_factor){0}), (doubles){0});
    add_half_products(on, sums, 1, &rows, (doubles){0});
    RUN_2D(on, add_transpose, size, size, sums);
    const matrix products = download_matrix(memory, on, sums);
    release_scope(&scratch);
    return products;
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
    }
    qsort_r(order.at, (size_t)order.count, sizeof *order.at, by_rising_squares, (void *)squares);
    return find_basis(memory, products, order, (rank_rule){least, noise});
}

static void invert_in_place(algebra *memory, matrix products, const double *squares) {
    const basis spanned = find_independent(memory, products, squares);
    const matrix found = inverse_products(memory, spanned);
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
    const matrix products = sum_products(&memory, on, columns, effects, cells, count),
                 squares = zero_matrix(&memory, 1, size);
    sum_level_squares(on, columns->terms, columns->count, columns->rows, squares.cells);
    if (!engine_failed(on))
        invert_in_place(&memory, products, squares.cells);
    const doubles inverse =
        memory.failed ? (doubles){0} : upload_array(owner, products.cells, (int64_t)size * size);
    end_algebra(on, &memory);
    return inverse;
}
