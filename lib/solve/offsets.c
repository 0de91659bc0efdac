/* Slopes without an intercept of their own, on a variable such as a date: county + state[[20200101 + t]].
 *
 * Such a slope cannot be centred, because that would change what the effects span. Let s be its variable,
 * and m a level's offset: a typical value of s there. The terms s / m add up to nearly 1 over each
 * connected component that their effect forms with a *partner*, an effect that has an intercept and so
 * spans that 1 already. What is left, s / m - 1, is all that the slopes add along that direction, and it
 * is too small for LSMR to tell from rounding. So it becomes a term of its own, the slope's *companion*,
 * with a level for each component. The effects span what they did before. */
#include "solve/state.h"

static bool find_offsets(scope *scratch, slope_offsets *work, int32_t levels) {
    engine *on = scratch->on;
    work->examples = zero_ints(scratch, levels);
    work->offsets = new_doubles(scratch, levels);
    work->squares = new_accumulator(scratch, levels, work->rows);
    work->found = zero_ints(scratch, 1);
    RUN(on, find_examples, work->rows, work->level, .found = work->examples);
    engine_run(on, STEP_take_offsets, work, levels, 1);
    engine_run(on, STEP_sum_departures, work, divide_up(work->rows, THREAD_TILE), 1);
    fold_accumulator(on, work->squares, levels);
    engine_run(on, STEP_judge_offsets, work, levels, 1);
    return download_int(on, work->found, 0) != 0;
}

static int count_terms(const prepared_problem *prepared) {
    int count = prepared->companion_count;
    for (int i = 0; i < prepared->given->effect_count; i++)
        count += absorbed_term_count(&prepared->given->effects[i]);
    return count;
}

/* With one component, it would be the sum of an earlier companion's levels. */
static void add_companion(prepared_problem *prepared, slope_companion made, bool is_first) {
    scope *owner = &prepared->weighted_memory;
    const device_factor levels = prepared->structure.levels[made.effect];
    const device_factor joined =
        connect_levels(owner, levels, prepared->structure.levels[made.partner], prepared->facts.rows);
    if (joined.range == 1 && !is_first)
        return;
    if (count_terms(prepared) == MAX_TERMS) {
        engine_fail(prepared->on, FEREG_BAD_DATA,
                    "too many slopes have a variable that is nearly constant; subtract a constant from it, "
                    "or give its effect an intercept");
        return;
    }
    made.component = joined.of_row;
    made.levels =
        (device_factor){gathered(owner, joined.of_row, levels.of_row, prepared->facts.rows), joined.range};
    prepared->companions[prepared->companion_count++] = made;
}

void add_companions(prepared_problem *prepared, int effect, int slope, doubles variable,
                    doubles raw_squares) {
    if (prepared->given->effects[effect].has_intercept || !absorbs_constant(prepared->given))
        return;
    const device_factor levels = prepared->structure.levels[effect];
    scope scratch = {prepared->on};
    slope_offsets work = {.level = levels.of_row,
                          .variable = variable,
                          .root_weight = prepared->weights.root,
                          .raw_squares = raw_squares,
                          .rows = prepared->facts.rows};
    if (find_offsets(&scratch, &work, levels.range)) {
        adopt_array(&prepared->weighted_memory, work.offsets.at);
        work.multiplier = new_doubles(&prepared->weighted_memory, work.rows);
        engine_run(prepared->on, STEP_form_companion, &work, work.rows, 1);
        for (int partner = 0, before = prepared->companion_count; partner < prepared->given->effect_count;
             partner++)
            if (prepared->given->effects[partner].has_intercept)
                add_companion(prepared,
                              (slope_companion){effect, slope, partner, work.offsets,
                                                .term.multiplier = work.multiplier},
                              prepared->companion_count == before);
    }
    release_scope(&scratch);
}

void unmix_companions(const prepared_problem *prepared, int effect, doubles minor, doubles coefficients) {
    const int64_t levels = prepared->structure.levels[effect].range;
    for (const slope_companion *each = prepared->companions;
         each < prepared->companions + prepared->companion_count; each++) {
        const doubles found = doubles_from(minor, each->term.first);
        if (each->effect == effect)
            RUN(prepared->on, unmix_companion, levels, each->component, found, each->offsets,
                doubles_from(coefficients, each->slope * levels));
        if (each->partner == effect)
            RUN(prepared->on, unmix_companion, levels,
                {each->component.at + prepared->structure.levels[each->effect].range}, found,
                .coefficients = coefficients);
    }
}
