/* The fixed effects themselves: solved on the back end, and put in the user's terms on the host. */
#include "base/error.h"
#include "solve/state.h"

#include <stdlib.h>

/* The effects are first order in the solver's error, and ill-connected levels amplify it. */
static const double EFFECTS_TOLERANCE = 1e-11;

typedef struct {
    prepared_problem *prepared;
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
    const prepared_problem *prepared = work->prepared;
    const device_factor levels = prepared->structure.levels[index];
    effect_estimates *effect = &work->effects[index];
    scope scratch = {prepared->on};
    const doubles root = prepared->given->weights_are_counts ? prepared->given_weights.root : (doubles){0};
    const doubles counts = sum_by_level(&scratch, levels, root, root, prepared->facts.rows);
    effect->levels = levels.range;
    effect->count = fetch_array(prepared->on, counts.at, levels.range, sizeof(double));
    effect->level_of_row = host_array(prepared->on, prepared->given->rows, sizeof(int32_t));
    effect->first_row = host_array(prepared->on, levels.range, sizeof(int32_t));
    effect->component = host_array(prepared->on, levels.range, sizeof(int32_t));
    int32_t *level = fetch_array(prepared->on, levels.of_row.at, prepared->facts.rows, sizeof *level);
    release_scope(&scratch);
    if (!engine_failed(prepared->on)) {
        for (int64_t row = 0; prepared->facts.rows < prepared->given->rows && row < prepared->given->rows;
             row++)
            effect->level_of_row[row] = -1;
        parallel_for(prepared->on->context->pool, prepared->facts.rows, 1 << 16, place_levels,
                     &(row_levels){work->order, level, effect->level_of_row});
        for (int64_t row = prepared->given->rows - 1; row >= 0; row--)
            if (effect->level_of_row[row] >= 0)
                effect->first_row[effect->level_of_row[row]] = (int32_t)row;
        for (int64_t i = 0; i < levels.range; i++) {
            effect->count[i] = round(effect->count[i] * (root.at ? prepared->given_weights.mean : 1));
            effect->component[i] = 1;
        }
    }
    free(level);
}

/* ---- Coefficients ---- */

static fereg_status solve_for_estimates(prepared_problem *prepared, const number_source *source,
                                        int max_iterations, effect_estimates *effects, fereg_error *error) {
    scope scratch = {prepared->on};
    effects_regression regression = {.values = prepared_upload(&scratch, prepared, source),
                                     .refines_rows = true};
    for (int i = 0; i < prepared->given->effect_count; i++)
        regression.coefficients[i] = new_doubles(&scratch, parameter_count(&prepared->effects[i]));
    const fereg_status status = prepared_regress(
        prepared, &regression, 1, &(solve_options){FEREG_DOUBLE, EFFECTS_TOLERANCE, max_iterations}, error);
    for (int i = 0; status == FEREG_OK && i < prepared->given->effect_count; i++)
        effects[i].estimates = fetch_array(prepared->on, regression.coefficients[i].at,
                                           parameter_count(&prepared->effects[i]), sizeof(double));
    release_scope(&scratch);
    return status;
}

/* ---- Normalising ---- */

/* In each component, moves the estimate of the later effect's first level to the base. */
static void shift_to_base(const recovery *work, int base_index, int later_index, bool numbers_base) {
    const prepared_problem *prepared = work->prepared;
    effect_estimates *base = &work->effects[base_index], *later = &work->effects[later_index];
    scope scratch = {prepared->on};
    const device_factor joined =
        connect_levels(&scratch, prepared->structure.levels[base_index],
                       prepared->structure.levels[later_index], prepared->facts.rows);
    int32_t *set = fetch_array(prepared->on, joined.of_row.at, base->levels + later->levels, sizeof *set);
    int32_t *number = host_array(prepared->on, joined.range, sizeof *number);
    double *shift = host_array(prepared->on, joined.range, sizeof *shift);
    release_scope(&scratch);
    for (int32_t row = 0, count = 0; !engine_failed(prepared->on) && count < joined.range; row++) {
        const int32_t level = later->level_of_row[row];
        if (level >= 0 && number[set[base->levels + level]] == 0) {
            number[set[base->levels + level]] = ++count;
            shift[set[base->levels + level]] = later->estimates[level];
        }
    }
    for (int64_t level = 0; !engine_failed(prepared->on) && level < later->levels; level++) {
        later->estimates[level] -= shift[set[base->levels + level]];
        later->component[level] = number[set[base->levels + level]];
    }
    for (int64_t level = 0; !engine_failed(prepared->on) && level < base->levels; level++) {
        base->estimates[level] += shift[set[level]];
        base->component[level] = numbers_base ? number[set[level]] : base->component[level];
    }
    free(set);
    free(number);
    free(shift);
}

fereg_status prepared_solve_effects(prepared_problem *prepared, const number_source *target,
                                    int max_iterations, effect_estimates *effects, fereg_error *error) {
    TRY(solve_for_estimates(prepared, target, max_iterations, effects, error));
    const recovery work = {
        prepared, effects,
        prepared->structure.order.at
            ? fetch_array(prepared->on, prepared->structure.order.at, prepared->facts.rows, sizeof(int32_t))
            : NULL};
    for (int i = 0; i < prepared->given->effect_count; i++)
        describe_levels(&work, i);
    for (int i = 0, base = -1, shifted = 0; i < prepared->given->effect_count; i++) {
        if (prepared->given->effects[i].has_intercept && base >= 0)
            shift_to_base(&work, base, i, shifted++ == 0);
        else if (prepared->given->effects[i].has_intercept)
            base = i;
    }
    free(work.order);
    return engine_check(prepared->on, error);
}

void effect_estimates_free(effect_estimates *effect) {
    free(effect->level_of_row);
    free(effect->first_row);
    free(effect->count);
    free(effect->component);
    free(effect->estimates);
    *effect = (effect_estimates){0};
}
