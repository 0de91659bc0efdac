/* Drops singletons: the rows that are alone in a level of some effect. The effect fits such a row exactly,
 * so it says nothing about the coefficients, but it would count as an observation and make clustered
 * errors too small (Correia, "Singletons, cluster-robust standard errors and fixed effects: a bad mix",
 * 2015). A row with a frequency weight above 1 stands for several, and is not alone.
 *
 * To drop one row may leave another alone in a level of another effect. With levels as nodes and rows as
 * hyperedges, what is left in the end is the 2-core, which does not depend on the order of removal. So all
 * levels are counted, and each thread that drops a row goes on along the chain of singletons that this
 * makes. The levels are counted again until no singleton is left. */
#include "solve/state.h"

/* Counts the rows in the levels of every effect, and tells whether any has a singleton. */
static bool count_all_levels(prepared_problem *prepared, const peel_singletons_step *peel, doubles counts,
                             ints found) {
    engine_zero(prepared->on, found.at, sizeof *found.at);
    for (int i = 0; i < peel->effects; i++) {
        const int32_t range = prepared->structure.levels[i].range;
        engine_zero(prepared->on, peel->counters[i].at, (size_t)range * sizeof(uint64_t));
        RUN(prepared->on, count_level_rows, prepared->facts.rows, peel->codes[i], peel->dropped, counts,
            peel->counters[i]);
        RUN(prepared->on, find_singleton, range, peel->counters[i], found);
    }
    return download_int(prepared->on, found, 0) != 0;
}

ints find_kept_rows(prepared_problem *prepared, doubles weights, ints dropped, ints *used) {
    const problem *given = prepared->given;
    const int64_t rows = prepared->facts.rows;
    int32_t kept_count = (int32_t)rows;
    ints kept = {0};
    scope scratch = {prepared->on};
    peel_singletons_step peel = {.effects = given->keep_singletons ? 0 : given->effect_count,
                                 .dropped = dropped};
    for (int i = 0; i < peel.effects; i++) {
        peel.codes[i] = prepared->structure.levels[i].of_row;
        peel.counters[i] = new_records(&scratch, prepared->structure.levels[i].range, sizeof(uint64_t));
    }
    const ints found = new_ints(&scratch, 1);
    while (count_all_levels(prepared, &peel, given->weights_are_counts ? weights : (doubles){0}, found)) {
        if (!peel.dropped.at)
            peel.dropped = zero_ints(&scratch, rows + 1);
        for (peel.start = 0; peel.start < peel.effects; peel.start++)
            engine_run(prepared->on, STEP_peel_singletons, &peel,
                       prepared->structure.levels[peel.start].range, 1);
    }
    for (int i = 0; i < peel.effects; i++) {
        const int32_t range = prepared->structure.levels[i].range;
        used[i] = new_ints(&prepared->memory, (int64_t)range + 1);
        RUN(prepared->on, flag_counted, range, peel.counters[i], used[i]);
    }
    if (peel.dropped.at) {
        RUN(prepared->on, invert_flags, rows, peel.dropped);
        kept = flagged_rows(&prepared->memory, peel.dropped, rows, &kept_count);
    }
    release_scope(&scratch);
    prepared->facts.rows = kept_count;
    prepared->facts.singletons = given->rows - kept_count;
    return kept;
}
