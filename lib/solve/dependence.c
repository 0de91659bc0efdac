/* Which rows' errors may be correlated: clusters, and slots of time. */
#include "solve/state.h"

#include <assert.h>
#include <string.h>

static device_factor load_clusters(prepared_problem *prepared, const factor_source *factor) {
    for (int i = 0; i < prepared->given->effect_count; i++)
        if (same_factor(factor, &prepared->given->effects[i].factor))
            return prepared->structure.levels[i];
    device_factor clusters = upload_factor(&prepared->dependence_memory, factor, prepared->given->rows);
    reorder_factor(&prepared->dependence_memory, &clusters, prepared->structure.order, prepared->facts.rows);
    drop_unused(&prepared->dependence_memory, &clusters, prepared->facts.rows);
    return clusters;
}

static void set_clusters(prepared_problem *prepared, const dependence *wanted) {
    for (int way = 0; way < wanted->cluster_count; way++) {
        const device_factor clusters = prepared->cluster_sets[1 << way] =
            load_clusters(prepared, &wanted->clusters[way]);
        prepared->facts.clusters[way] = clusters.range;
        for (int i = 0; i < prepared->given->effect_count; i++)
            if (!prepared->facts.effects[i].nested)
                prepared->facts.effects[i].nested =
                    is_nested(prepared->on, prepared->structure.levels[i], clusters, prepared->facts.rows);
    }
}

static void set_periods(prepared_problem *prepared, const dependence *wanted) {
    scope scratch = {prepared->on}, *kept = &prepared->dependence_memory;
    const int64_t rows = prepared->facts.rows;
    time_slots *periods = &prepared->periods;
    const device_factor time = prepared_upload_codes(&scratch, prepared, wanted->time);
    device_factor slots = {gathered(&scratch, time.of_row, (ints){0}, rows), time.range};
    drop_unused(&scratch, &slots, rows);
    prepared->facts.periods = slots.range;
    const ints period_of_row = wanted->closes_gaps ? slots.of_row : time.of_row; /* slots keep the order */
    if (wanted->unit) {
        const device_factor unit = prepared_upload_codes(&scratch, prepared, wanted->unit);
        slots = cross_factors(&scratch, unit, slots, rows);
        drop_unused(&scratch, &slots, rows);
        periods->unit = value_by_level(kept, slots, unit.of_row, rows);
    }
    periods->time = value_by_level(kept, slots, period_of_row, rows);
    periods->slots = slots;
    adopt_array(kept, slots.of_row.at);
    release_scope(&scratch);
}

fereg_status prepared_set_dependence(prepared_problem *prepared, const dependence *wanted,
                                     fereg_error *error) {
    assert(prepared->facts.rows > 0 && wanted->cluster_count <= MAX_CLUSTER_WAYS);
    release_scope(&prepared->dependence_memory);
    prepared->dependent = *wanted;
    memset(prepared->cluster_sets, 0, sizeof prepared->cluster_sets);
    prepared->periods = (time_slots){0};
    prepared->facts.periods = 0;
    for (int i = 0; i < prepared->given->effect_count; i++)
        prepared->facts.effects[i].nested = false;
    set_clusters(prepared, wanted);
    if (wanted->time)
        set_periods(prepared, wanted);
    return engine_check(prepared->on, error);
}

device_factor prepared_periods(const prepared_problem *prepared) {
    assert(prepared->dependent.time && !prepared->dependent.unit);
    return prepared->periods.slots;
}

device_factor prepared_clusters(const prepared_problem *prepared, int way) {
    assert(way >= 0 && way < prepared->dependent.cluster_count);
    return prepared->cluster_sets[1 << way];
}
