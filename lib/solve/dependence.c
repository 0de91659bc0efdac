/* Which rows' errors may be correlated: clusters, and slots of time. */
#include "solve/state.h"

#include <assert.h>
#include <string.h>

static coding load_clusters(workspace *space, const factor_source *factor) {
    for (int i = 0; i < space->given->effect_count; i++)
        if (same_factor(factor, &space->given->effects[i].factor))
            return space->structure.levels[i];
    coding clusters = upload_factor(&space->dependence_memory, factor, space->given->rows);
    reorder_coding(&space->dependence_memory, &clusters, space->structure.order, space->facts.rows);
    drop_unused(&space->dependence_memory, &clusters, space->facts.rows);
    return clusters;
}

static void set_clusters(workspace *space, const dependence *wanted) {
    for (int way = 0; way < wanted->cluster_count; way++) {
        const coding clusters = space->cluster_sets[1 << way] = load_clusters(space, &wanted->clusters[way]);
        space->facts.clusters[way] = clusters.range;
        for (int i = 0; i < space->given->effect_count; i++)
            if (!space->facts.effects[i].nested)
                space->facts.effects[i].nested =
                    is_nested(space->on, space->structure.levels[i], clusters, space->facts.rows);
    }
}

static coding load_codes(scope *owner, const workspace *space, const code_source *source) {
    coding codes = {upload_codes(owner, source, space->given->rows), source->range};
    reorder_coding(owner, &codes, space->structure.order, space->facts.rows);
    return codes;
}

static void set_periods(workspace *space, const dependence *wanted) {
    scope scratch = {space->on}, *kept = &space->dependence_memory;
    const int64_t rows = space->facts.rows;
    time_slots *periods = &space->periods;
    const coding time = load_codes(&scratch, space, wanted->time);
    coding slots = {gathered(&scratch, time.of_row, (ints){0}, rows), time.range};
    drop_unused(&scratch, &slots, rows);
    space->facts.periods = slots.range;
    const ints period_of_row = wanted->closes_gaps ? slots.of_row : time.of_row; /* slots keep the order */
    if (wanted->unit) {
        const coding unit = load_codes(&scratch, space, wanted->unit);
        slots = cross_codings(&scratch, unit, slots, rows);
        drop_unused(&scratch, &slots, rows);
        periods->unit = value_by_level(kept, slots, unit.of_row, rows);
    }
    periods->time = value_by_level(kept, slots, period_of_row, rows);
    periods->slots = slots;
    adopt_array(kept, slots.of_row.at);
    release_scope(&scratch);
}

fereg_status workspace_set_dependence(workspace *space, const dependence *wanted, fereg_error *error) {
    assert(space->facts.rows > 0 && wanted->cluster_count <= MAX_CLUSTER_WAYS);
    release_scope(&space->dependence_memory);
    space->dependent = *wanted;
    memset(space->cluster_sets, 0, sizeof space->cluster_sets);
    space->periods = (time_slots){0};
    space->facts.periods = 0;
    for (int i = 0; i < space->given->effect_count; i++)
        space->facts.effects[i].nested = false;
    set_clusters(space, wanted);
    if (wanted->time)
        set_periods(space, wanted);
    return engine_check(space->on, error);
}

coding workspace_clusters(const workspace *space, int way) {
    assert(way >= 0 && way < space->dependent.cluster_count);
    return space->cluster_sets[1 << way];
}
