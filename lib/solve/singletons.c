/* Drops the rows that are alone in a level, until none is left. */
#include "solve/state.h"

/* Fills in the census of every effect, and tells whether any has a singleton. */
static bool take_censuses(workspace *space, const peel_singletons_step *peel, doubles counts, ints found) {
    engine_zero(space->on, found.at, sizeof *found.at);
    for (int i = 0; i < peel->effects; i++) {
        const int32_t range = space->structure.levels[i].range;
        engine_zero(space->on, peel->census[i].at, (size_t)range * sizeof(uint64_t));
        RUN(space->on, take_census, space->given->rows, peel->codes[i], peel->dropped, counts,
            peel->census[i]);
        RUN(space->on, find_singleton, range, peel->census[i], found);
    }
    return download_int(space->on, found, 0) != 0;
}

ints find_kept_rows(workspace *space, doubles weights, ints dropped) {
    const problem *given = space->given;
    int32_t kept_count = (int32_t)given->rows;
    ints kept = {0};
    scope scratch = {space->on};
    peel_singletons_step peel = {.effects = given->keep_singletons ? 0 : given->effect_count,
                                 .dropped = dropped};
    for (int i = 0; i < peel.effects; i++) {
        peel.codes[i] = space->structure.levels[i].of_row;
        peel.census[i] = new_records(&scratch, space->structure.levels[i].range, sizeof(uint64_t));
    }
    const ints found = new_ints(&scratch, 1);
    while (take_censuses(space, &peel, given->weights_are_counts ? weights : (doubles){0}, found)) {
        if (!peel.dropped.at)
            peel.dropped = zero_ints(&scratch, given->rows + 1);
        for (peel.start = 0; peel.start < peel.effects; peel.start++)
            engine_run(space->on, STEP_peel_singletons, &peel, space->structure.levels[peel.start].range, 1);
    }
    if (peel.dropped.at) {
        RUN(space->on, invert_flags, given->rows, peel.dropped);
        kept = flagged_rows(&space->memory, peel.dropped, given->rows, &kept_count);
    }
    release_scope(&scratch);
    space->facts.rows = kept_count;
    space->facts.singletons = given->rows - kept_count;
    return kept;
}
