/* Carries a fit of the effects over to rows of weight 0.
 *
 * The solver's multipliers include the root of the weight, so they are 0 in a masked row. Here they are
 * formed again without it, from the same coefficients of Gram-Schmidt (absorbed_terms.c). Let U hold the
 * major terms in all rows, D the minor ones, and W the weights. U'WU is diagonal, so for any b with a value
 * in each row, the equations [U D]'W[U D] (c, x) = [U D]'b come apart into
 *
 *     A'A x = D'(b - W U (U'WU)^-1 U'b)       which LSMR solves
 *     c = (U'WU)^-1 U'(b - W D x)
 *
 * A regression of y has b = W y, and then LSMR is given y itself. Coefficients are kept as x followed by
 * c. */
#include "solve/masked_rows.h"

#include "solve/state.h"

/* ---- The terms ---- */

static void append_term(extended_effects *made, device_factor levels, doubles multiplier) {
    made->terms.at[made->terms.count++] =
        (unweighted_term){levels.of_row, multiplier, made->parameters, levels.range};
    made->parameters += levels.range;
}

static void append_effect(scope *owner, extended_effects *made, const absorbed_effect *effect) {
    const prepared_problem *fork = made->fork;
    const device_factor levels = effect->levels;
    const unweighted_term *earlier = made->terms.at + made->terms.count;
    for (int index = 0; index < effect->term_count; index++) {
        const absorbed_term *term = &effect->terms[index];
        const doubles multiplier =
            term->scale.at ? copy_doubles(owner, fork->slope_variables[term - fork->terms], fork->facts.rows)
                           : (doubles){0};
        for (int64_t before = 0; before < index; before++)
            RUN(fork->on, subtract_term, fork->facts.rows, levels.of_row,
                doubles_from(term->on_earlier, before * levels.range), earlier[before].multiplier,
                multiplier);
        if (multiplier.at)
            RUN(fork->on, gather_doubles, fork->facts.rows, term->scale, multiplier, multiplier,
                levels.of_row);
        append_term(made, levels, multiplier);
    }
}

static void append_companion(scope *owner, extended_effects *made, const slope_companion *companion) {
    const prepared_problem *fork = made->fork;
    const absorbed_effect *effect = &fork->effects[companion->effect];
    const doubles multiplier = new_doubles(owner, fork->facts.rows);
    RUN(fork->on, form_companion, fork->facts.rows, effect->levels.of_row,
        .variable = fork->slope_variables[effect->terms + companion->slope - fork->terms],
        .offsets = companion->offsets, .multiplier = multiplier);
    append_term(made, companion->levels, multiplier);
}

/* The minor terms are in the order of the sweep's matrix. */
extended_effects extend_effects(scope *owner, prepared_problem *fork) {
    extended_effects made = {fork, .parameters = 0};
    for (int i = 0; i < fork->given->effect_count; i++)
        if (i != fork->structure.major)
            append_effect(owner, &made, &fork->effects[i]);
    for (int i = 0; i < fork->companion_count; i++)
        append_companion(owner, &made, &fork->companions[i]);
    if (fork->given->effect_count > 0)
        append_effect(owner, &made, &fork->effects[fork->structure.major]);
    return made;
}

/* values -= weight * the fitted value of the minor terms, or of the major. */
static void subtract_part(const extended_effects *effects, bool is_major, doubles coefficients,
                          doubles values, doubles root_weight) {
    const sweep_matrix *matrix = &effects->fork->matrix;
    unweighted_terms part = {.count = is_major ? matrix->major_count : matrix->minor_count};
    for (int i = 0; i < part.count; i++)
        part.at[i] = effects->terms.at[(is_major ? matrix->minor_count : 0) + i];
    if (part.count > 0)
        RUN(effects->fork->on, subtract_terms, matrix->rows, part, coefficients, values, root_weight);
}

static doubles sum_by_term(scope *owner, const unweighted_term *term, doubles values, doubles root_weight,
                           int64_t rows) {
    return weighted_sum_by_level(owner, (device_factor){term->level, term->levels}, values, term->multiplier,
                                 root_weight, rows);
}

/* Adds (U'WU)^-1 U' (weight * values) to c. */
static void add_to_major(const extended_effects *effects, doubles values, doubles root_weight,
                         doubles coefficients) {
    const sweep_matrix *matrix = &effects->fork->matrix;
    scope scratch = {effects->fork->on};
    for (int i = 0; i < matrix->major_count; i++) {
        const unweighted_term *term = &effects->terms.at[matrix->minor_count + i];
        RUN(scratch.on, take_coefficients, term->levels,
            sum_by_term(&scratch, term, values, root_weight, matrix->rows), matrix->major[i].inverse_norm,
            doubles_from(coefficients, term->first));
        release_scope(&scratch);
    }
}

/* ---- Regressions ---- */

within_column *pose_values(const extended_effects *effects, doubles values) {
    within_column *column = new_column(effects->fork, false);
    if (column) {
        store_values(effects->fork, column, values, false);
        column->solution = zero_doubles(&column->memory, effects->fork->matrix.entries);
    }
    return column;
}

void subtract_fitted(const extended_effects *effects, const within_column *column, doubles values) {
    const prepared_problem *fork = effects->fork;
    scope scratch = {fork->on};
    const doubles coefficients = zero_doubles(&scratch, effects->parameters);
    RUN(fork->on, restore_column, fork->matrix.entries, as_reals(column->solution), .out = coefficients,
        .unit = 1 / column->scale);
    subtract_part(effects, false, coefficients, values, (doubles){0});
    add_to_major(effects, values, fork->weights.root, coefficients);
    subtract_part(effects, true, coefficients, values, (doubles){0});
    release_scope(&scratch);
}

/* ---- Right-hand sides that are sums over a group ---- */

static void form_right_hand_side(const extended_effects *effects, row_group rows, doubles coefficients,
                                 doubles minor_sums) {
    const prepared_problem *fork = effects->fork;
    scope scratch = {fork->on};
    const doubles b = new_doubles(&scratch, fork->facts.rows);
    RUN(fork->on, pick_group, fork->facts.rows, rows.group, rows.code, rows.weights, b,
        1 / fork->weights.mean);
    add_to_major(effects, b, (doubles){0}, coefficients);
    subtract_part(effects, true, coefficients, b, fork->weights.root);
    for (int i = 0; i < fork->matrix.minor_count; i++) {
        const unweighted_term *term = &effects->terms.at[i];
        RUN(fork->on, gather_doubles, term->levels,
            .raw = sum_by_term(&scratch, term, b, (doubles){0}, fork->facts.rows),
            .out = doubles_from(minor_sums, term->first));
    }
    release_scope(&scratch);
}

/* The column starts as zeros. Its rounding is that of the group's dummy. */
within_column *pose_group(const extended_effects *effects, row_group rows, fereg_precision precision,
                          doubles coefficients) {
    prepared_problem *fork = effects->fork;
    within_column *column = new_zero_column(fork, precision == FEREG_SINGLE);
    if (!column)
        return NULL;
    column->loaded_norm = sqrt(rows.total_weight / fork->weights.mean);
    column->solution = coefficients;
    column->right_hand_side = new_doubles(&column->memory, fork->matrix.entries);
    form_right_hand_side(effects, rows, coefficients, column->right_hand_side);
    return column;
}

void finish_group(const extended_effects *effects, doubles coefficients) {
    scope scratch = {effects->fork->on};
    const doubles left = zero_doubles(&scratch, effects->fork->facts.rows);
    subtract_part(effects, false, coefficients, left, (doubles){0});
    add_to_major(effects, left, effects->fork->weights.root, coefficients);
    release_scope(&scratch);
}

/* ---- Random combinations ---- */

/* A slope's multiplier has a norm of 1 in each level, so the root of the level's weight standardises it. */
static void subtract_random_term(const prepared_problem *prepared, device_factor levels,
                                 const absorbed_term *term, uint64_t seed, doubles values) {
    const int64_t rows = prepared->facts.rows;
    const doubles root = prepared->weights.root;
    scope scratch = {prepared->on};
    const doubles drawn = new_doubles(&scratch, levels.range);
    RUN(prepared->on, draw_coefficients, levels.range, seed,
        term->scale.at ? sum_by_level(&scratch, levels, root, root, rows) : (doubles){0}, drawn);
    RUN(prepared->on, subtract_term, rows, levels.of_row, drawn, term->multiplier, values);
    release_scope(&scratch);
}

doubles draw_effects(scope *owner, const prepared_problem *prepared, uint64_t seed) {
    const doubles values = zero_doubles(owner, prepared->facts.rows);
    for (int i = 0; i < prepared->given->effect_count; i++) {
        const absorbed_effect *effect = &prepared->effects[i];
        for (int term = 0; term < effect->term_count; term++)
            subtract_random_term(prepared, effect->levels, &effect->terms[term], seed = mix_bits(seed + 1),
                                 values);
    }
    if (prepared->weights.root.at)
        RUN(prepared->on, restore_column, prepared->facts.rows, as_reals(values), prepared->weights.root,
            values, .unit = 1);
    return values;
}
