/* The fixed effects themselves: solved on the back end, and put in the user's terms on the host. */
#include "base/error.h"
#include "solve/state.h"

#include <stdlib.h>

/* The effects are first order in the solver's error, and ill-connected levels amplify it. */
static const double EFFECTS_TOLERANCE = 1e-11;

typedef struct {
    workspace *space;
    effect_estimates *effects;
    int32_t *order; /* NULL if there is none */
} recovery;

static void *fetch_array(engine *on, const void *source, int64_t count, size_t size) {
    void *host = host_array(on, count, size);
    engine_download(on, host, source, (size_t)count * size);
    return host;
}

/* ---- Levels ---- */

typedef struct {
    const int32_t *order, *level;
    int32_t *level_of_row;
} row_levels;

static void place_levels(void *state, int64_t begin, int64_t end, int thread) {
    const row_levels *rows = state;
    (void)thread;
    for (int64_t row = begin; row < end; row++)
        rows->level_of_row[rows->order ? rows->order[row] : row] = rows->level[row];
}

static void describe_levels(const recovery *work, int index) {
    const workspace *space = work->space;
    const coding levels = space->effects[index].levels;
    effect_estimates *effect = &work->effects[index];
    scope scratch = {space->on};
    const doubles root = space->given->weights_are_counts ? space->root_weight : (doubles){0};
    const doubles counts = sum_by_level(&scratch, levels, root, root, space->facts.rows);
    effect->levels = levels.range;
    effect->count = fetch_array(space->on, counts.at, levels.range, sizeof(double));
    effect->level_of_row = host_array(space->on, space->given->rows, sizeof(int32_t));
    effect->first_row = host_array(space->on, levels.range, sizeof(int32_t));
    effect->component = host_array(space->on, levels.range, sizeof(int32_t));
    int32_t *level = fetch_array(space->on, levels.of_row.at, space->facts.rows, sizeof *level);
    release_scope(&scratch);
    if (!engine_failed(space->on)) {
        for (int64_t row = 0; space->facts.singletons > 0 && row < space->given->rows; row++)
            effect->level_of_row[row] = -1;
        parallel_for(space->on->context->pool, space->facts.rows, 1 << 16, place_levels,
                     &(row_levels){work->order, level, effect->level_of_row});
        for (int64_t row = space->given->rows - 1; row >= 0; row--)
            if (effect->level_of_row[row] >= 0)
                effect->first_row[effect->level_of_row[row]] = (int32_t)row;
        for (int64_t i = 0; i < levels.range; i++) {
            effect->count[i] = round(effect->count[i] * (root.at ? space->mean_weight : 1));
            effect->component[i] = 1;
        }
    }
    free(level);
}

/* ---- Coefficients ---- */

/* From coefficients on orthogonalised terms to those on the variables as given. */
static void undo_orthogonalising(engine *on, const absorbed_effect *effect, double *estimates) {
    const int64_t levels = effect->levels.range;
    for (int term = effect->term_count - 1; term >= 0 && effect->terms[term].scale.at; term--) {
        double *scale = fetch_array(on, effect->terms[term].scale.at, levels, sizeof *scale);
        double *on_earlier =
            fetch_array(on, effect->terms[term].on_earlier.at, term * levels, sizeof *on_earlier);
        for (int64_t level = 0; !engine_failed(on) && level < levels; level++) {
            const double slope = estimates[term * levels + level] *= scale[level];
            for (int earlier = 0; earlier < term; earlier++)
                estimates[earlier * levels + level] -= slope * on_earlier[earlier * levels + level];
        }
        free(scale);
        free(on_earlier);
    }
}

/* LSMR gives the minor terms' coefficients; the major's are the projection of what those leave. */
static void fetch_estimates(const recovery *work, doubles target, doubles minor) {
    const workspace *space = work->space;
    const sweep_matrix *matrix = &space->matrix;
    scope scratch = {space->on};
    for (const minor_term *term = matrix->minor; term < matrix->minor + matrix->minor_count; term++)
        RUN(space->on, subtract_term, matrix->rows, term->level, doubles_from(minor, term->first),
            term->multiplier, target);
    for (int i = 0; i < space->given->effect_count; i++) {
        const absorbed_effect *effect = &space->effects[i];
        const int64_t levels = effect->levels.range, length = levels * effect->term_count;
        const doubles found =
            i == space->major ? zero_doubles(&scratch, length) : doubles_from(minor, effect->terms[0].first);
        for (int term = 0; i == space->major && term < effect->term_count; term++)
            RUN(space->on, take_coefficients, levels,
                sum_by_level(&scratch, effect->levels, target, effect->terms[term].multiplier, matrix->rows),
                effect->terms[term].inverse_norm, doubles_from(found, term * levels));
        work->effects[i].estimates = fetch_array(space->on, found.at, length, sizeof(double));
        undo_orthogonalising(space->on, effect, work->effects[i].estimates);
    }
    release_scope(&scratch);
}

static void solve_for_estimates(const recovery *work, const number_source *source, int max_iterations) {
    workspace *space = work->space;
    const int64_t rows = space->facts.rows;
    within_column column = {.memory = {space->on}};
    const doubles target = upload_weighted(&column.memory, space, source),
                  copy = new_doubles(&column.memory, rows);
    const doubles minor = zero_doubles(&column.memory, space->matrix.entries);
    RUN(space->on, gather_doubles, rows, .raw = target, .out = copy);
    column.values = as_reals(copy);
    column.facts.converged = true;
    column.loaded_norm = sqrt(
        download_double(space->on, sum_by_level(&column.memory, (coding){.range = 1}, copy, copy, rows), 0));
    solve_block(space, &(within_column *){&column}, 1,
                &(solve_options){FEREG_DOUBLE, EFFECTS_TOLERANCE, max_iterations}, minor);
    if (!column.facts.converged)
        engine_fail(
            space->on, FEREG_NOT_CONVERGED,
            "the fixed effects did not converge: after %d iterations the relative error is about %.2g; "
            "raise --max-iter",
            column.facts.iterations, column.facts.error_estimate);
    fetch_estimates(work, target, minor);
    release_scope(&column.memory);
}

/* ---- Normalising ---- */

/* In each component, moves the estimate of the later effect's first level to the base. */
static void shift_to_base(const recovery *work, int base_index, int later_index, bool numbers_base) {
    const workspace *space = work->space;
    effect_estimates *base = &work->effects[base_index], *later = &work->effects[later_index];
    scope scratch = {space->on};
    const coding joined = connect_levels(&scratch, space->effects[base_index].levels,
                                         space->effects[later_index].levels, space->facts.rows);
    int32_t *set = fetch_array(space->on, joined.of_row.at, base->levels + later->levels, sizeof *set);
    int32_t *number = host_array(space->on, joined.range, sizeof *number);
    double *shift = host_array(space->on, joined.range, sizeof *shift);
    release_scope(&scratch);
    for (int32_t row = 0, count = 0; !engine_failed(space->on) && count < joined.range; row++) {
        const int32_t level = later->level_of_row[row];
        if (level >= 0 && number[set[base->levels + level]] == 0) {
            number[set[base->levels + level]] = ++count;
            shift[set[base->levels + level]] = later->estimates[level];
        }
    }
    for (int64_t level = 0; !engine_failed(space->on) && level < later->levels; level++) {
        later->estimates[level] -= shift[set[base->levels + level]];
        later->component[level] = number[set[base->levels + level]];
    }
    for (int64_t level = 0; !engine_failed(space->on) && level < base->levels; level++) {
        base->estimates[level] += shift[set[level]];
        base->component[level] = numbers_base ? number[set[level]] : base->component[level];
    }
    free(set);
    free(number);
    free(shift);
}

fereg_status workspace_solve_effects(workspace *space, const number_source *target, int max_iterations,
                                     effect_estimates *effects, fereg_error *error) {
    const recovery work = {
        space, effects,
        space->order.at ? fetch_array(space->on, space->order.at, space->facts.rows, sizeof(int32_t)) : NULL};
    solve_for_estimates(&work, target, max_iterations);
    for (int i = 0; i < space->given->effect_count; i++)
        describe_levels(&work, i);
    for (int i = 0, base = -1, shifted = 0; i < space->given->effect_count; i++) {
        if (space->given->effects[i].has_intercept && base >= 0)
            shift_to_base(&work, base, i, shifted++ == 0);
        else if (space->given->effects[i].has_intercept)
            base = i;
    }
    free(work.order);
    return engine_check(space->on, error);
}

void effect_estimates_free(effect_estimates *effect) {
    free(effect->level_of_row);
    free(effect->first_row);
    free(effect->count);
    free(effect->component);
    free(effect->estimates);
    *effect = (effect_estimates){0};
}
