/* A workspace's rows: which are used, in what order, and with what weights. */
#include "base/error.h"
#include "solve/multigrid.h"
#include "solve/state.h"

#include <stdlib.h>
#include <string.h>

static int64_t parameters_of(const workspace *space, int effect) {
    const effect_source *shape = &space->given->effects[effect];
    return (int64_t)space->effects[effect].levels.range * (shape->has_intercept + shape->slope_count);
}

static void number_levels(workspace *space) {
    for (int i = 0; i < space->given->effect_count; i++) {
        coding *levels = &space->effects[i].levels;
        reorder_coding(&space->memory, levels, space->order, space->facts.rows);
        drop_unused(&space->memory, levels, space->facts.rows);
        space->facts.effects[i].levels = levels->range;
        if (parameters_of(space, i) > parameters_of(space, space->major))
            space->major = i;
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
    coding *groups = &space->effects[space->major].levels;
    if (is_sorted(space, groups->of_row))
        return;
    ints order = gathered(&space->memory, (ints){0}, (ints){0}, rows);
    sort_by_key(&space->memory, &groups->of_row, &order, rows, groups->range);
    for (int i = 0; i < space->given->effect_count; i++)
        if (i != space->major)
            reorder_coding(&space->memory, &space->effects[i].levels, order, rows);
    if (space->order.at)
        RUN(space->on, gather_ints, rows, space->order, order, order);
    release_array(&space->memory, space->order.at);
    space->order = order;
}

static void keep_weights(workspace *space, scope *scratch, doubles weights) {
    const int64_t rows = space->facts.rows;
    const doubles ordered = space->root_weight = new_doubles(&space->memory, rows);
    RUN(space->on, gather_doubles, rows, .raw = weights, .out = ordered, .order = space->order);
    const doubles sum = sum_by_level(scratch, (coding){.range = 1}, ordered, (doubles){0}, rows);
    space->facts.weight_sum = download_double(space->on, sum, 0);
    space->mean_weight = space->facts.weight_sum / (double)rows;
    if (!isfinite(space->mean_weight))
        engine_fail(space->on, FEREG_BAD_DATA, "the sum of the weights overflows; rescale them");
    RUN(space->on, take_roots, rows, ordered, space->mean_weight);
}

static void prepare_rows(workspace *space, scope *scratch) {
    const problem *given = space->given;
    doubles weights = {0};
    if (given->weights) {
        weights = new_doubles(scratch, given->rows);
        upload_numbers(space->on, weights, given->weights, given->rows);
    }
    for (int i = 0; i < given->effect_count; i++)
        space->effects[i].levels = upload_factor(&space->memory, &given->effects[i].factor, given->rows);
    space->order = find_kept_rows(space, weights);
    space->facts.weight_sum = (double)space->facts.rows;
    if (space->facts.rows == 0)
        return;
    number_levels(space);
    if (given->effect_count > 0)
        sort_by_major(space);
    if (given->weights)
        keep_weights(space, scratch, weights);
}

fereg_status workspace_new(engine *on, const problem *given, workspace **made, fereg_error *error) {
    workspace *space = *made = calloc(1, sizeof *space);
    if (!space)
        return FAIL_NO_MEMORY(error);
    space->on = space->memory.on = space->dependence_memory.on = on;
    space->given = given;
    space->mean_weight = 1;
    scope scratch = {on};
    prepare_rows(space, &scratch);
    release_scope(&scratch);
    if (space->facts.rows > 0 && given->effect_count > 0 && !engine_failed(on))
        build_matrix(space);
    const fereg_status status = engine_check(on, error);
    if (status != FEREG_OK) {
        workspace_free(space);
        *made = NULL;
    }
    return status;
}

void workspace_free(workspace *space) {
    if (!space)
        return;
    while (space->columns)
        workspace_drop(space, space->columns);
    hierarchy_free(space->multigrid);
    release_scope(&space->dependence_memory);
    release_scope(&space->memory);
    free(space);
}

const sample_facts *workspace_facts(const workspace *space) {
    return &space->facts;
}

fereg_status workspace_fetch_kept(workspace *space, uint8_t *kept, fereg_error *error) {
    const int64_t listed = space->order.at ? space->facts.rows : 0;
    int32_t *order = host_array(space->on, listed, sizeof *order);
    engine_download(space->on, order, space->order.at, (size_t)listed * sizeof *order);
    memset(kept, !space->order.at, (size_t)space->given->rows);
    for (int64_t row = 0; order && row < listed; row++)
        kept[order[row]] = 1;
    free(order);
    return engine_check(space->on, error);
}

fereg_status workspace_components(workspace *space, int a, int b, int64_t *count, fereg_error *error) {
    if (space->components[a][b] == 0) {
        const coding first = space->effects[a].levels, second = space->effects[b].levels;
        const bool in_order =
            first.range <= second.range; /* roots are low numbers; few of them stay cached */
        scope scratch = {space->on};
        space->components[a][b] = space->components[b][a] =
            connect_levels(&scratch, in_order ? first : second, in_order ? second : first, space->facts.rows)
                .range;
        release_scope(&scratch);
    }
    *count = space->components[a][b];
    return engine_check(space->on, error);
}

size_t workspace_take_peak_bytes(workspace *space) {
    const size_t peak = space->on->peak_used;
    space->on->peak_used = space->on->used;
    return peak;
}
