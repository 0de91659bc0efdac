/* Which rows' errors may be correlated: clusters, and cells of time. */
#include "solve/state.h"

#include <string.h>

static labels load_clusters(workspace *space, const factor_source *factor) {
    for (int i = 0; i < space->given->effect_count; i++)
        if (same_factor(factor, &space->given->effects[i].factor))
            return space->effects[i].levels;
    labels clusters = upload_factor(&space->dependence_memory, factor, space->given->rows);
    reorder_labels(&space->dependence_memory, &clusters, space->order, space->facts.rows);
    drop_unused(&space->dependence_memory, &clusters, space->facts.rows);
    return clusters;
}

static void set_clusters(workspace *space, const dependence *wanted) {
    space->cluster_ways = wanted->cluster_count;
    for (int way = 0; way < wanted->cluster_count; way++) {
        const labels clusters = space->cluster_sets[1 << way] = load_clusters(space, &wanted->clusters[way]);
        space->facts.clusters[way] = clusters.range;
        for (int i = 0; i < space->given->effect_count; i++)
            if (!space->facts.effects[i].nested)
                space->facts.effects[i].nested =
                    is_nested(space->on, space->effects[i].levels, clusters, space->facts.rows);
    }
}

static labels load_codes(scope *owner, const workspace *space, const code_source *source) {
    labels codes = {upload_codes(owner, source, space->given->rows), source->range};
    reorder_labels(owner, &codes, space->order, space->facts.rows);
    return codes;
}

static void set_periods(workspace *space, const dependence *wanted) {
    scope scratch = {space->on}, *kept = &space->dependence_memory;
    const int64_t rows = space->facts.rows;
    time_cells *periods = &space->periods;
    const labels time = load_codes(&scratch, space, wanted->time);
    labels cells = {gathered(&scratch, time.of_row, (ints){0}, rows), time.range};
    drop_unused(&scratch, &cells, rows);
    space->facts.periods = cells.range;
    if (wanted->unit) {
        const labels unit = load_codes(&scratch, space, wanted->unit);
        cells = pair_labels(&scratch, unit, cells, rows);
        drop_unused(&scratch, &cells, rows);
        periods->unit = value_by_label(kept, cells, unit.of_row, rows);
    }
    periods->time = value_by_label(kept, cells, time.of_row, rows);
    periods->cells = cells;
    adopt_array(kept, cells.of_row.at);
    release_scope(&scratch);
}

fereg_status workspace_set_dependence(workspace *space, const dependence *wanted, fereg_error *error) {
    release_scope(&space->dependence_memory);
    memset(space->cluster_sets, 0, sizeof space->cluster_sets);
    space->periods = (time_cells){0};
    space->facts.periods = 0;
    for (int i = 0; i < space->given->effect_count; i++)
        space->facts.effects[i].nested = false;
    set_clusters(space, wanted);
    if (wanted->time)
        set_periods(space, wanted);
    return engine_check(space->on, error);
}
