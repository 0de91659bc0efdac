/* Regressions on the effects alone, with their fitted values and coefficients left on the back end. */
#include "base/error.h"
#include "solve/state.h"

#include <assert.h>

static bool wants_coefficients(const workspace *space, const effects_regression *regression) {
    bool wants = false;
    for (int i = 0; i < space->given->effect_count; i++)
        wants |= regression->coefficients[i].at != NULL;
    return wants;
}

static void set_pull(const workspace *space, const effects_regression *regression, within_column *column) {
    const absorbed_effect *effect = &space->effects[regression->effect];
    assert(regression->effect != space->structure.major &&
           space->given->effects[regression->effect].slope_count == 0);
    column->pull = zero_doubles(&column->memory, space->matrix.entries);
    RUN(space->on, restore_column, effect->levels.range, as_reals(regression->sums),
        .out = doubles_from(column->pull, effect->terms[0].first),
        .unit = column->scale / space->weights.mean);
}

static within_column *pose(workspace *space, const effects_regression *regression, bool is_float) {
    within_column *column = new_column(space, is_float);
    if (!column)
        return NULL;
    if (regression->values.at)
        store_values(space, column, regression->values, false);
    else
        engine_zero(space->on, column->values.at,
                    (size_t)space->facts.rows * (is_float ? sizeof(float) : sizeof(double)));
    if (regression->sums.at) {
        measure_column(space, column);
        set_pull(space, regression, column);
    }
    if (wants_coefficients(space, regression))
        column->solution = zero_doubles(&column->memory, space->matrix.entries);
    return column;
}

/* LSMR gives the minor terms' coefficients; the major's are the projection of what those leave. */
static void project_on_major(const workspace *space, doubles values, doubles minor, doubles coefficients) {
    const sweep_matrix *matrix = &space->matrix;
    const absorbed_effect *major = &space->effects[space->structure.major];
    const int64_t levels = major->levels.range;
    scope scratch = {space->on};
    const doubles left = zero_doubles(&scratch, matrix->rows);
    if (values.at)
        RUN(space->on, gather_doubles, matrix->rows, values, space->weights.root, .out = left);
    for (const minor_term *term = matrix->minor; term < matrix->minor + matrix->minor_count; term++)
        RUN(space->on, subtract_term, matrix->rows, term->level, doubles_from(minor, term->first),
            term->multiplier, left);
    engine_zero(space->on, coefficients.at, (size_t)parameter_count(major) * sizeof(double));
    for (int term = 0; term < major->term_count; term++)
        RUN(space->on, take_coefficients, levels,
            sum_by_level(&scratch, major->levels, left, major->terms[term].multiplier, matrix->rows),
            major->terms[term].inverse_norm, doubles_from(coefficients, term * levels));
    release_scope(&scratch);
}

static void give_coefficients(const workspace *space, const effects_regression *regression,
                              const within_column *column) {
    const doubles minor = column->solution;
    RUN(space->on, restore_column, space->matrix.entries, as_reals(minor), .out = minor,
        .unit = 1 / column->scale);
    for (int i = 0; i < space->given->effect_count; i++) {
        const absorbed_effect *effect = &space->effects[i];
        const doubles out = regression->coefficients[i];
        if (!out.at)
            continue;
        if (i == space->structure.major)
            project_on_major(space, regression->values, minor, out);
        else
            RUN(space->on, gather_doubles, parameter_count(effect),
                .raw = doubles_from(minor, effect->terms[0].first), .out = out);
        for (int term = effect->term_count - 1; term >= 0 && effect->terms[term].scale.at; term--)
            RUN(space->on, unmix_slope, effect->levels.range, out, effect->terms[term].scale,
                effect->terms[term].on_earlier, effect->levels.range, term);
        unmix_companions(space, i, minor, out);
    }
}

static void give_results(workspace *space, const effects_regression *regression, within_column *column,
                         const solve_options *options) {
    if (!column->facts.converged)
        engine_fail(
            space->on, FEREG_NOT_CONVERGED,
            "the fixed effects did not converge: after %d iterations the relative error is about %.2g; "
            "%s",
            column->facts.iterations, column->facts.error_estimate,
            advice_on_convergence(&column->facts, options));
    assert(!regression->refines_rows || !column->values.is_float);
    if (regression->refines_rows)
        refine_rows(space, column, options->max_iterations);
    if (column->solution.at)
        give_coefficients(space, regression, column);
    if (regression->fitted.at)
        RUN(space->on, restore_column, space->facts.rows, column->values, space->weights.root,
            regression->fitted, .unit = -1 / column->scale, .added = regression->values);
}

static fereg_status regress_block(workspace *space, const effects_regression *regressions, int count,
                                  const solve_options *options, fereg_error *error) {
    within_column *columns[BLOCK_COLUMNS];
    double seconds;
    for (int j = 0; j < count; j++)
        columns[j] = pose(space, &regressions[j], options->precision == FEREG_SINGLE);
    fereg_status status = engine_check(space->on, error);
    if (status == FEREG_OK)
        status = workspace_demean(space, columns, count, options, &seconds, error);
    for (int j = 0; j < count; j++) {
        if (status == FEREG_OK && columns[j])
            give_results(space, &regressions[j], columns[j], options);
        workspace_drop(space, columns[j]);
    }
    return status == FEREG_OK ? engine_check(space->on, error) : status;
}

fereg_status workspace_regress(workspace *space, const effects_regression *regressions, int count,
                               const solve_options *options, fereg_error *error) {
    assert(space->given->effect_count > 0);
    for (int first = 0; first < count; first += BLOCK_COLUMNS)
        TRY(regress_block(space, regressions + first, (int)smaller(count - first, BLOCK_COLUMNS), options,
                          error));
    return FEREG_OK;
}
