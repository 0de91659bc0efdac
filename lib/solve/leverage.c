/* A row's leverage is its entry on the diagonal of the projection on all columns of the model. That is the
 * sum of three orthogonal projections: on the major terms, on what they leave of the minor terms D, and on
 * the demeaned regressors. The names are those of minor_products.h.
 *
 * Let major term t have the multiplier m_t in the row, and let d be the row of D. Then the effects' part is
 *
 *     the sum of m_t^2 / n_t  +  r' S^- r,     r = d - the sum of m_t c_t
 *
 * and any generalised inverse serves. S^- c_t is needed only in the cells of the row's group, so
 *
 *     r' S^- r = d' S^- d  -  2 the sum of m_t d' S^- c_t  +  the sum of m_t m_u c_t' S^- c_u
 *
 * reads a few numbers for each row. */
#include "solve/leverage.h"

#include "base/error.h"
#include "solve/state.h"

#include <assert.h>

/* The error of the regressors' part of a leverage may be this many times that of their columns. */
enum { ERROR_MARGIN = 10 };

typedef struct {
    scope memory;
    exact_effect major;
    minor_columns minor; /* without the companions, which add nothing to their span */
    exact_cells cells;
    doubles leverage;
} leverage_work;

/* The parts of r' S^- r that have S^- c_t, at the cells of minor term k. */
static void add_through_cells(const leverage_work *work, doubles inverse, int k, int t) {
    const exact_cells *cells = &work->cells;
    const grouped_term *own = &cells->minor.of[k];
    const major_term *major = work->major.terms;
    const device_factor groups = work->major.groups;
    scope scratch = {work->memory.on};
    const doubles solved = zero_doubles(&scratch, own->of_row.range);
    for (int l = 0; l < work->minor.count; l++)
        RUN(scratch.on, solve_cells, own->of_row.range, own->cells, cells->minor.of[l].cells,
            cells->products[l][t], major[t].inverse_norm, inverse, solved, work->minor.size);
    RUN(scratch.on, add_looked_up, work->minor.rows, work->leverage, -2, major[t].multiplier,
        work->minor.terms[k].multiplier, solved, .column = own->of_row.of_row);
    for (int u = 0; u < work->major.count; u++) {
        const doubles by_group = sum_by_level(&scratch, (device_factor){own->cells.group, groups.range},
                                              cells->products[k][u], solved, own->of_row.range);
        RUN(scratch.on, gather_doubles, groups.range, by_group, major[u].inverse_norm, .out = by_group);
        RUN(scratch.on, add_looked_up, work->minor.rows, work->leverage, 1, major[t].multiplier,
            major[u].multiplier, by_group, .column = groups.of_row);
    }
    release_scope(&scratch);
}

static void add_minor_part(leverage_work *work) {
    const minor_term *minor = work->minor.terms;
    const int64_t size = work->minor.size;
    sum_cells(&work->memory, &work->minor, &work->major, &work->cells);
    const doubles inverse = invert_minor_products(&work->memory, &work->minor, &work->major, &work->cells, 1);
    for (int k = 0; k < work->minor.count; k++) {
        for (int l = k; l < work->minor.count; l++)
            RUN(work->memory.on, add_looked_up, work->minor.rows, work->leverage, l == k ? 1 : 2,
                minor[k].multiplier, minor[l].multiplier,
                doubles_from(inverse, minor[k].first * size + minor[l].first), minor[l].level, minor[k].level,
                size);
        for (int t = 0; t < work->major.count; t++)
            add_through_cells(work, inverse, k, t);
    }
}

fereg_status prepared_find_leverage(prepared_problem *prepared, fereg_error *error) {
    if (prepared->leverage.at || prepared->given->effect_count == 0)
        return FEREG_OK;
    const sweep_matrix *swept = &prepared->matrix;
    leverage_work work = {.memory = {prepared->on},
                          .major = major_effect(swept),
                          .minor.rows = swept->rows,
                          .leverage = zero_doubles(&prepared->weighted_memory, swept->rows)};
    for (int k = 0; k < swept->minor_count - prepared->companion_count; k++)
        add_minor_term(&work.minor, swept->minor[k]);
    for (const major_term *term = swept->major; term < swept->major + swept->major_count; term++)
        RUN(prepared->on, add_looked_up, swept->rows, work.leverage, 1, term->multiplier, term->multiplier,
            term->inverse_norm, .column = swept->group);
    if (work.minor.count > 0 && !engine_failed(prepared->on))
        add_minor_part(&work);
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
        RUN(prepared->on, add_looked_up, prepared->facts.rows, leverage, prepared->weights.mean, values,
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
