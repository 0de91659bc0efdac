/* Regressions on the effects alone, with their fitted values and coefficients left on the back end. */
#include "base/error.h"
#include "solve/state.h"

#include <assert.h>

static bool wants_coefficients(const prepared_problem *prepared, const effects_regression *regression) {
    bool wants = false;
    for (int i = 0; i < prepared->given->effect_count; i++)
        wants |= regression->coefficients[i].at != NULL;
    return wants;
}

static void set_right_hand_side(const prepared_problem *prepared, const effects_regression *regression,
                                within_column *column) {
    const absorbed_effect *effect = &prepared->effects[regression->effect];
    assert(regression->effect != prepared->structure.major &&
           prepared->given->effects[regression->effect].slope_count == 0);
    column->right_hand_side = zero_doubles(&column->memory, prepared->matrix.entries);
    RUN(prepared->on, restore_column, effect->levels.range, as_reals(regression->sums),
        .out = doubles_from(column->right_hand_side, effect->terms[0].first),
        .unit = column->scale / prepared->weights.mean);
}

static within_column *pose(prepared_problem *prepared, const effects_regression *regression, bool is_float) {
    within_column *column =
        regression->values.at ? new_column(prepared, is_float) : new_zero_column(prepared, is_float);
    if (!column)
        return NULL;
    if (regression->values.at)
        store_values(prepared, column, regression->values, false);
    if (regression->sums.at) {
        measure_column(prepared, column);
        set_right_hand_side(prepared, regression, column);
    }
    if (wants_coefficients(prepared, regression))
        column->solution = zero_doubles(&column->memory, prepared->matrix.entries);
    return column;
}

/* LSMR gives the minor terms' coefficients; the major's are the projection of what those leave. */
static void project_on_major(const prepared_problem *prepared, doubles values, doubles minor,
                             doubles coefficients) {
    const sweep_matrix *matrix = &prepared->matrix;
    const absorbed_effect *major = &prepared->effects[prepared->structure.major];
    const int64_t levels = major->levels.range;
    scope scratch = {prepared->on};
    const doubles left = zero_doubles(&scratch, matrix->rows);
    if (values.at)
        RUN(prepared->on, gather_doubles, matrix->rows, values, prepared->weights.root, .out = left);
    for (const minor_term *term = matrix->minor; term < matrix->minor + matrix->minor_count; term++)
        RUN(prepared->on, subtract_term, matrix->rows, term->level, doubles_from(minor, term->first),
            term->multiplier, left);
    engine_zero(prepared->on, coefficients.at, (size_t)parameter_count(major) * sizeof(double));
    for (int term = 0; term < major->term_count; term++)
        RUN(prepared->on, take_coefficients, levels,
            sum_by_level(&scratch, major->levels, left, major->terms[term].multiplier, matrix->rows),
            major->terms[term].inverse_norm, doubles_from(coefficients, term * levels));
    release_scope(&scratch);
}

static void give_coefficients(const prepared_problem *prepared, const effects_regression *regression,
                              const within_column *column) {
    const doubles minor = column->solution;
    RUN(prepared->on, restore_column, prepared->matrix.entries, as_reals(minor), .out = minor,
        .unit = 1 / column->scale);
    for (int i = 0; i < prepared->given->effect_count; i++) {
        const absorbed_effect *effect = &prepared->effects[i];
        const doubles out = regression->coefficients[i];
        if (!out.at)
            continue;
        if (i == prepared->structure.major)
            project_on_major(prepared, regression->values, minor, out);
        else
            RUN(prepared->on, gather_doubles, parameter_count(effect),
                .raw = doubles_from(minor, effect->terms[0].first), .out = out);
        for (int term = effect->term_count - 1; term >= 0 && effect->terms[term].scale.at; term--)
            RUN(prepared->on, unmix_slope, effect->levels.range, out, effect->terms[term].scale,
                effect->terms[term].on_earlier, effect->levels.range, term);
        unmix_companions(prepared, i, minor, out);
    }
}

static void give_results(prepared_problem *prepared, const effects_regression *regression,
                         within_column *column, const solve_options *options) {
    if (!column->facts.converged)
        engine_fail(
            prepared->on, FEREG_NOT_CONVERGED,
            "the fixed effects did not converge: after %d iterations the relative error is about %.2g; "
            "%s",
            column->facts.iterations, column->facts.error_estimate,
            advice_on_convergence(&column->facts, options));
    assert(!regression->refines_rows || !column->values.is_float);
    if (regression->refines_rows)
        refine_rows(prepared, column, options->max_iterations);
    if (column->solution.at)
        give_coefficients(prepared, regression, column);
    if (regression->fitted.at)
        RUN(prepared->on, restore_column, prepared->facts.rows, column->values, prepared->weights.root,
            regression->fitted, .unit = -1 / column->scale, .added = regression->values);
}

static fereg_status regress_block(prepared_problem *prepared, const effects_regression *regressions,
                                  int count, const solve_options *options, fereg_error *error) {
    within_column *columns[BLOCK_COLUMNS];
    double seconds;
    for (int j = 0; j < count; j++)
        columns[j] = pose(prepared, &regressions[j], options->precision == FEREG_SINGLE);
    fereg_status status = engine_check(prepared->on, error);
    if (status == FEREG_OK)
        status = prepared_demean(prepared, columns, count, options, &seconds, error);
    for (int j = 0; j < count; j++) {
        if (status == FEREG_OK && columns[j])
            give_results(prepared, &regressions[j], columns[j], options);
        prepared_drop(prepared, columns[j]);
    }
    return status == FEREG_OK ? engine_check(prepared->on, error) : status;
}

fereg_status prepared_regress(prepared_problem *prepared, const effects_regression *regressions, int count,
                              const solve_options *options, fereg_error *error) {
    assert(prepared->given->effect_count > 0);
    for (int first = 0; first < count; first += BLOCK_COLUMNS)
        TRY(regress_block(prepared, regressions + first, (int)smaller(count - first, BLOCK_COLUMNS), options,
                          error));
    return FEREG_OK;
}
