/* A row's leverage is its entry on the diagonal of the projection on all columns of the model. That is the
 * sum of three orthogonal projections (see device/sweep.h for the words): on the major terms, on what they
 * leave of the minor terms D, and on the demeaned regressors. All rows here carry the roots of their weights.
 *
 * Major term t has the multiplier m_t, and in the row's group the squared norm n_t. Let c_t be the
 * coefficients of D's columns on it in that group, and d the row of D. Then the effects' part is
 *
 *     the sum of m_t^2 / n_t  +  r' S^- r,     r = d - the sum of m_t c_t,     S = D'D - the sum of n_t c_t
 * c_t'
 *
 * where the last sum is over all groups too, and any generalised inverse serves. c_t is zero outside the
 * group's *cells*, the levels that its rows have. So S^- c_t is needed only in those, and
 *
 *     r' S^- r = d' S^- d  -  2 the sum of m_t d' S^- c_t  +  the sum of m_t m_u c_t' S^- c_u
 *
 * reads a few numbers for each row. A group costs the square of its number of cells. */
#include "solve/leverage.h"

#include "base/error.h"
#include "solve/state.h"

#include <assert.h>
#include <stdlib.h>

/* The error of the regressors' part of a leverage may be this many times that of their columns. */
enum { ERROR_MARGIN = 10 };

typedef struct {
    device_factor of_row; /* each row's cell */
    term_cells cells;     /* without `on_major`, which is one of the next */
    doubles on_major[MAX_TERMS];
} minor_cells;

typedef struct {
    scope memory;
    const sweep_matrix *swept;
    int count;    /* of the minor terms, without the companions, which add nothing to their span */
    int64_t size; /* of S */
    minor_cells minor[MAX_TERMS];
    doubles leverage;
} leverage_work;

static term_cells cells_on(const leverage_work *work, int minor, int major) {
    term_cells cells = work->minor[minor].cells;
    cells.on_major = work->minor[minor].on_major[major];
    return cells;
}

static void find_cells(leverage_work *work, const minor_term *term, minor_cells *made) {
    const sweep_matrix *swept = work->swept;
    scope *memory = &work->memory;
    made->of_row = cross_factors(memory, (device_factor){swept->group, swept->groups},
                                 (device_factor){term->level, term->count}, swept->rows);
    drop_unused(memory, &made->of_row, swept->rows);
    made->cells = (term_cells){value_by_level(memory, made->of_row, swept->group, swept->rows),
                               value_by_level(memory, made->of_row, term->level, swept->rows),
                               .start = new_ints(memory, (int64_t)swept->groups + 1)};
    RUN(memory->on, find_starts, (int64_t)swept->groups + 1, made->cells.group, made->cells.start,
        made->of_row.range);
}

/* The terms of one effect have the same cells. */
static void sum_cells(leverage_work *work) {
    const sweep_matrix *swept = work->swept;
    for (int k = 0; k < work->count; k++) {
        const minor_term *term = &swept->minor[k];
        minor_cells *made = &work->minor[k];
        if (k > 0 && term->level.at == term[-1].level.at)
            *made = made[-1];
        else
            find_cells(work, term, made);
        made->cells.first = term->first;
        for (int t = 0; t < swept->major_count; t++)
            made->on_major[t] = sum_by_level(&work->memory, made->of_row, swept->major[t].multiplier,
                                             term->multiplier, swept->rows);
    }
}

/* Writes the upper triangle of S, and the diagonal of D'D, on the host. */
static void sum_products(const leverage_work *work, double *products, double *squares) {
    const sweep_matrix *swept = work->swept;
    scope scratch = {work->memory.on};
    const int64_t size = work->size;
    const accumulator sums = new_accumulator(&scratch, size * size, swept->rows);
    for (int k = 0; k < work->count; k++) {
        const minor_term *term = &swept->minor[k];
        const doubles own = sum_by_level(&scratch, (device_factor){term->level, term->count},
                                         term->multiplier, term->multiplier, swept->rows);
        engine_download(scratch.on, squares + term->first, own.at, (size_t)term->count * sizeof *squares);
        for (int l = k; l < work->count; l++) {
            if (l > k)
                RUN(scratch.on, add_term_products, swept->rows, *term, swept->minor[l], sums, size);
            for (int t = 0; t < swept->major_count; t++)
                RUN(scratch.on, subtract_cell_products, work->minor[k].of_row.range, cells_on(work, k, t),
                    cells_on(work, l, t), swept->major[t].inverse_norm, sums, size);
        }
    }
    engine_download(scratch.on, products, fold_accumulator(scratch.on, sums, size * size).at,
                    (size_t)(size * size) * sizeof *products);
    for (int64_t i = 0; i < size; i++)
        products[i * size + i] += squares[i];
    release_scope(&scratch);
}

static doubles find_inverse(leverage_work *work, products_inverter *invert, void *state) {
    engine *on = work->memory.on;
    const int64_t cells = work->size * work->size;
    double *products = host_array(on, cells + work->size, sizeof *products);
    if (!products)
        return (doubles){0};
    sum_products(work, products, products + cells);
    if (!engine_failed(on) && !invert(state, products, products + cells, (int)work->size))
        engine_fail(on, FEREG_NO_MEMORY, "out of memory for the leverages");
    const doubles inverse = upload_array(&work->memory, products, cells);
    free(products);
    return inverse;
}

/* The parts of r' S^- r that have S^- c_t, at the cells of minor term k. */
static void add_through_cells(const leverage_work *work, doubles inverse, int k, int t) {
    const sweep_matrix *swept = work->swept;
    const minor_cells *own = &work->minor[k];
    const major_term *major = swept->major;
    scope scratch = {work->memory.on};
    const doubles solved = zero_doubles(&scratch, own->of_row.range);
    for (int l = 0; l < work->count; l++)
        RUN(scratch.on, solve_cells, own->of_row.range, own->cells, cells_on(work, l, t),
            major[t].inverse_norm, inverse, solved, work->size);
    RUN(scratch.on, add_leverage, swept->rows, work->leverage, -2, major[t].multiplier,
        swept->minor[k].multiplier, solved, .column = own->of_row.of_row);
    for (int u = 0; u < swept->major_count; u++) {
        const doubles by_group = sum_by_level(&scratch, (device_factor){own->cells.group, swept->groups},
                                              own->on_major[u], solved, own->of_row.range);
        RUN(scratch.on, gather_doubles, swept->groups, by_group, major[u].inverse_norm, .out = by_group);
        RUN(scratch.on, add_leverage, swept->rows, work->leverage, 1, major[t].multiplier,
            major[u].multiplier, by_group, .column = swept->group);
    }
    release_scope(&scratch);
}

static void add_minor_part(leverage_work *work, products_inverter *invert, void *state) {
    const minor_term *minor = work->swept->minor;
    work->size = minor[work->count - 1].first + minor[work->count - 1].count;
    sum_cells(work);
    const doubles inverse = find_inverse(work, invert, state);
    for (int k = 0; k < work->count; k++) {
        for (int l = k; l < work->count; l++)
            RUN(work->memory.on, add_leverage, work->swept->rows, work->leverage, l == k ? 1 : 2,
                minor[k].multiplier, minor[l].multiplier,
                doubles_from(inverse, minor[k].first * work->size + minor[l].first), minor[l].level,
                minor[k].level, work->size);
        for (int t = 0; t < work->swept->major_count; t++)
            add_through_cells(work, inverse, k, t);
    }
}

fereg_status prepared_find_leverage(prepared_problem *prepared, products_inverter *invert, void *state,
                                    fereg_error *error) {
    if (prepared->leverage.at || prepared->given->effect_count == 0)
        return FEREG_OK;
    const sweep_matrix *swept = &prepared->matrix;
    leverage_work work = {.memory = {prepared->on},
                          .swept = swept,
                          .count = swept->minor_count - prepared->companion_count,
                          .leverage = zero_doubles(&prepared->weighted_memory, swept->rows)};
    for (const major_term *term = swept->major; term < swept->major + swept->major_count; term++)
        RUN(prepared->on, add_leverage, swept->rows, work.leverage, 1, term->multiplier, term->multiplier,
            term->inverse_norm, .column = swept->group);
    if (work.count > 0 && !engine_failed(prepared->on))
        add_minor_part(&work, invert, state);
    release_scope(&work.memory);
    TRY(engine_check(prepared->on, error));
    prepared->leverage = work.leverage;
    return FEREG_OK;
}

/* A stored row has the root of its weight over the mean weight. */
static fereg_status add_regressors(prepared_problem *prepared, regressor_basis regressors, doubles leverage,
                                   fereg_error *error) {
    for (int i = 0; i < regressors.count; i++) {
        within_column *vector;
        double squares;
        TRY(prepared_combine(prepared, regressors.columns, regressors.recipe + (int64_t)i * regressors.stride,
                             i + 1, &vector, &squares, error));
        const doubles values = {vector->values.at};
        RUN(prepared->on, add_leverage, prepared->facts.rows, leverage, prepared->weights.mean, values,
            .b = values);
        prepared_drop(prepared, vector);
    }
    return FEREG_OK;
}

fereg_status prepared_inflate_residual(prepared_problem *prepared, regressor_basis regressors,
                                       bool takes_root, fereg_error *error) {
    assert(prepared->residual && (prepared->leverage.at || prepared->given->effect_count == 0));
    scope scratch = {prepared->on};
    const doubles of_regressors = zero_doubles(&scratch, prepared->facts.rows);
    const row_weights copies = prepared->given->weights_are_counts ? prepared->weights : (row_weights){0};
    if (add_regressors(prepared, regressors, of_regressors, error) == FEREG_OK)
        RUN(prepared->on, inflate_residuals, prepared->facts.rows, {prepared->residual->values.at},
            prepared->leverage, of_regressors, takes_root, ERROR_MARGIN * regressors.error, copies.root,
            copies.mean);
    release_scope(&scratch);
    return engine_check(prepared->on, error);
}
