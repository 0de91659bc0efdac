/* A sample's structure: which rows are used, in what order, and their levels. */
#include "solve/state.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static int64_t parameters_of(const workspace *space, int effect) {
    const effect_source *shape = &space->given->effects[effect];
    return (int64_t)space->structure.levels[effect].range * (shape->has_intercept + shape->slope_count);
}

static void number_levels(workspace *space) {
    for (int i = 0; i < space->given->effect_count; i++) {
        coding *levels = &space->structure.levels[i];
        reorder_coding(&space->memory, levels, space->structure.order, space->facts.rows);
        drop_unused(&space->memory, levels, space->facts.rows);
        space->facts.effects[i].levels = levels->range;
        if (parameters_of(space, i) > parameters_of(space, space->structure.major))
            space->structure.major = i;
    }
}

static bool is_sorted(workspace *space, ints values) {
    const ints found = zero_ints(&space->memory, 1);
    RUN(space->on, find_descent, space->facts.rows - 1, values, found);
    const bool sorted = download_int(space->on, found, 0) == 0;
    release_array(&space->memory, found.at);
    return sorted;
}

static void sort_by_major(workspace *space) {
    const int64_t rows = space->facts.rows;
    coding *groups = &space->structure.levels[space->structure.major];
    if (is_sorted(space, groups->of_row))
        return;
    ints order = gathered(&space->memory, (ints){0}, (ints){0}, rows);
    sort_by_key(&space->memory, &groups->of_row, &order, rows, groups->range);
    for (int i = 0; i < space->given->effect_count; i++)
        if (i != space->structure.major)
            reorder_coding(&space->memory, &space->structure.levels[i], order, rows);
    if (space->structure.order.at)
        RUN(space->on, gather_ints, rows, space->structure.order, order, order);
    release_array(&space->memory, space->structure.order.at);
    space->structure.order = order;
}

void describe_groups(scope *owner, coding groups, int64_t rows, ints *group_start, records *strips) {
    const int64_t count = divide_up(rows, STRIP);
    *group_start = new_ints(owner, (int64_t)groups.range + 1);
    RUN(owner->on, find_starts, (int64_t)groups.range + 1, groups.of_row, *group_start, rows);
    if (!owner->on->calls.wants_strips)
        return;
    *strips = new_records(owner, count, sizeof(strip_groups));
    RUN(owner->on, describe_strips, count, groups.of_row, *group_start, *strips, rows);
}

void build_structure(workspace *space, doubles weights, ints dropped) {
    const problem *given = space->given;
    for (int i = 0; i < given->effect_count; i++)
        space->structure.levels[i] = upload_factor(&space->memory, &given->effects[i].factor, given->rows);
    space->structure.order = find_kept_rows(space, weights, dropped);
    if (space->facts.rows == 0 || given->effect_count == 0)
        return;
    number_levels(space);
    sort_by_major(space);
    sample_structure *made = &space->structure;
    describe_groups(&space->memory, made->levels[made->major], space->facts.rows, &made->group_start,
                    &made->strips);
}

ints workspace_order(const workspace *space) {
    return space->structure.order;
}

int workspace_major_effect(const workspace *space) {
    return space->structure.major;
}

coding workspace_levels(const workspace *space, int effect) {
    assert(effect >= 0 && effect < space->given->effect_count);
    return space->structure.levels[effect];
}

doubles workspace_upload(scope *owner, const workspace *space, const number_source *source) {
    const doubles raw = new_doubles(owner, space->given->rows);
    upload_numbers(space->on, raw, source, space->given->rows);
    if (!space->structure.order.at)
        return raw;
    const doubles ordered = new_doubles(owner, space->facts.rows);
    RUN(space->on, gather_doubles, space->facts.rows, .raw = raw, .out = ordered,
        .order = space->structure.order);
    release_array(owner, raw.at);
    return ordered;
}

fereg_status workspace_fetch_kept(workspace *space, uint8_t *kept, fereg_error *error) {
    const int64_t listed = space->structure.order.at ? space->facts.rows : 0;
    int32_t *order = host_array(space->on, listed, sizeof *order);
    engine_download(space->on, order, space->structure.order.at, (size_t)listed * sizeof *order);
    memset(kept, !space->structure.order.at, (size_t)space->given->rows);
    for (int64_t row = 0; order && row < listed; row++)
        kept[order[row]] = 1;
    free(order);
    return engine_check(space->on, error);
}

fereg_status workspace_components(workspace *space, int a, int b, int64_t *count, fereg_error *error) {
    if (space->structure.components[a][b] == 0) {
        const coding first = workspace_levels(space, a), second = workspace_levels(space, b);
        const bool in_order =
            first.range <= second.range; /* roots are low numbers; few of them stay cached */
        scope scratch = {space->on};
        space->structure.components[a][b] = space->structure.components[b][a] =
            connect_levels(&scratch, in_order ? first : second, in_order ? second : first, space->facts.rows)
                .range;
        release_scope(&scratch);
    }
    *count = space->structure.components[a][b];
    return engine_check(space->on, error);
}
