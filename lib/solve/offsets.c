/* Slopes without an intercept of their own, on a variable such as a date: county + state[[20200101 + t]].
 *
 * With m for a level's offset, the slopes s / m add up to nearly 1 over each component that their effect
 * forms with a partner that has an intercept. What is left, s / m - 1, is all that they add along that
 * direction, and it is too small for LSMR to tell from rounding. So it becomes a term of its own, the slope's
 * companion, with a level for each component. The effects span what they did. */
#include "solve/state.h"

static bool has_partner(const problem *given) {
    bool found = false;
    for (int i = 0; i < given->effect_count; i++)
        found |= given->effects[i].has_intercept;
    return found;
}

static bool find_offsets(scope *scratch, slope_offsets *work, int32_t levels) {
    engine *on = scratch->on;
    work->examples = zero_ints(scratch, levels);
    work->offsets = new_doubles(scratch, levels);
    work->squares = new_tally(scratch, levels, work->rows);
    work->found = zero_ints(scratch, 1);
    RUN(on, find_examples, work->rows, work->level, .found = work->examples);
    engine_run(on, STEP_take_offsets, work, levels, 1);
    engine_run(on, STEP_sum_departures, work, divide_up(work->rows, STRIP), 1);
    fold_tally(on, work->squares, levels);
    engine_run(on, STEP_judge_offsets, work, levels, 1);
    return download_int(on, work->found, 0) != 0;
}

static int count_terms(const workspace *space) {
    int count = space->companion_count;
    for (int i = 0; i < space->given->effect_count; i++)
        count += space->given->effects[i].has_intercept + space->given->effects[i].slope_count;
    return count;
}

/* With one component, it would be the sum of an earlier companion's levels. */
static void add_companion(workspace *space, slope_companion made, bool is_first) {
    scope *owner = &space->weighted_memory;
    const coding levels = space->structure.levels[made.effect];
    const coding joined =
        connect_levels(owner, levels, space->structure.levels[made.partner], space->facts.rows);
    if (joined.range == 1 && !is_first)
        return;
    if (count_terms(space) == MAX_TERMS) {
        engine_fail(space->on, FEREG_BAD_DATA,
                    "too many slopes have a variable that is nearly constant; subtract a constant from it, "
                    "or give its effect an intercept");
        return;
    }
    made.component = joined.of_row;
    made.levels = (coding){gathered(owner, joined.of_row, levels.of_row, space->facts.rows), joined.range};
    space->companions[space->companion_count++] = made;
}

void add_companions(workspace *space, int effect, int slope, doubles variable, doubles raw_squares) {
    if (space->given->effects[effect].has_intercept || !has_partner(space->given))
        return;
    const coding levels = space->structure.levels[effect];
    scope scratch = {space->on};
    slope_offsets work = {.level = levels.of_row,
                          .variable = variable,
                          .root_weight = space->weights.root,
                          .raw_squares = raw_squares,
                          .rows = space->facts.rows};
    if (find_offsets(&scratch, &work, levels.range)) {
        adopt_array(&space->weighted_memory, work.offsets.at);
        work.multiplier = new_doubles(&space->weighted_memory, work.rows);
        engine_run(space->on, STEP_form_companion, &work, work.rows, 1);
        for (int partner = 0, before = space->companion_count; partner < space->given->effect_count;
             partner++)
            if (space->given->effects[partner].has_intercept)
                add_companion(space,
                              (slope_companion){effect, slope, partner, work.offsets,
                                                .term.multiplier = work.multiplier},
                              space->companion_count == before);
    }
    release_scope(&scratch);
}

void unmix_companions(const workspace *space, int effect, doubles minor, doubles coefficients) {
    const int64_t levels = space->structure.levels[effect].range;
    for (const slope_companion *each = space->companions; each < space->companions + space->companion_count;
         each++) {
        const doubles found = doubles_from(minor, each->term.first);
        if (each->effect == effect)
            RUN(space->on, unmix_companion, levels, each->component, found, each->offsets,
                doubles_from(coefficients, each->slope * levels));
        if (each->partner == effect)
            RUN(space->on, unmix_companion, levels,
                {each->component.at + space->structure.levels[each->effect].range}, found,
                .coefficients = coefficients);
    }
}
