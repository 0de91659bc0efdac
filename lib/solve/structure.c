/* A sample's structure: which rows are used, in what order, and their levels. */
#include "solve/state.h"

#include <assert.h>

static int64_t parameters_of(const prepared_problem *prepared, int effect) {
    const effect_source *shape = &prepared->given->effects[effect];
    return (int64_t)prepared->structure.levels[effect].range * absorbed_term_count(shape);
}

static void number_levels(prepared_problem *prepared, const ints *used) {
    for (int i = 0; i < prepared->given->effect_count; i++) {
        device_factor *levels = &prepared->structure.levels[i];
        reorder_factor(&prepared->memory, levels, prepared->structure.order, prepared->facts.rows);
        if (used[i].at)
            keep_used(&prepared->memory, levels, used[i], prepared->facts.rows);
        else
            drop_unused(&prepared->memory, levels, prepared->facts.rows);
        prepared->facts.effects[i].levels = levels->range;
        if (parameters_of(prepared, i) > parameters_of(prepared, prepared->structure.major))
            prepared->structure.major = i;
    }
}

static bool is_sorted(prepared_problem *prepared, ints values) {
    const ints found = zero_ints(&prepared->memory, 1);
    RUN(prepared->on, find_descent, prepared->facts.rows - 1, values, found);
    const bool sorted = download_int(prepared->on, found, 0) == 0;
    release_array(&prepared->memory, found.at);
    return sorted;
}

static void sort_by_major(prepared_problem *prepared) {
    const int64_t rows = prepared->facts.rows;
    device_factor *groups = &prepared->structure.levels[prepared->structure.major];
    if (is_sorted(prepared, groups->of_row))
        return;
    ints order = gathered(&prepared->memory, (ints){0}, (ints){0}, rows);
    sort_by_key(&prepared->memory, &groups->of_row, &order, rows, groups->range);
    for (int i = 0; i < prepared->given->effect_count; i++)
        if (i != prepared->structure.major)
            reorder_factor(&prepared->memory, &prepared->structure.levels[i], order, rows);
    if (prepared->structure.order.at)
        RUN(prepared->on, gather_ints, rows, prepared->structure.order, order, order);
    release_array(&prepared->memory, prepared->structure.order.at);
    prepared->structure.order = order;
}

void build_structure(prepared_problem *prepared, doubles weights, ints dropped) {
    ints used[MAX_ABSORBED_TERMS] = {0};
    prepared->structure.order = find_kept_rows(prepared, weights, dropped, used);
    if (prepared->facts.rows == 0 || prepared->given->effect_count == 0)
        return;
    number_levels(prepared, used);
    sort_by_major(prepared);
    sample_structure *made = &prepared->structure;
    describe_groups(&prepared->memory, made->levels[made->major], prepared->facts.rows, &made->group_start,
                    &made->thread_tiles);
}

ints prepared_order(const prepared_problem *prepared) {
    return prepared->structure.order;
}

int prepared_major_effect(const prepared_problem *prepared) {
    return prepared->structure.major;
}

device_factor prepared_levels(const prepared_problem *prepared, int effect) {
    assert(effect >= 0 && effect < prepared->given->effect_count);
    return prepared->structure.levels[effect];
}

/* `raw` is the owner's, and in the problem's order. */
static doubles put_in_order(scope *owner, const prepared_problem *prepared, doubles raw) {
    if (!prepared->structure.order.at)
        return raw;
    const doubles ordered = new_doubles(owner, prepared->facts.rows);
    RUN(prepared->on, gather_doubles, prepared->facts.rows, .raw = raw, .out = ordered,
        .order = prepared->structure.order);
    release_array(owner, raw.at);
    return ordered;
}

doubles prepared_upload(scope *owner, const prepared_problem *prepared, const number_source *source) {
    const int64_t rows = prepared->given->rows;
    if (prepared->structure.order.at)
        return put_in_order(owner, prepared, borrow_numbers(owner, source, rows, (doubles){0}));
    const doubles raw = new_doubles(owner, rows);
    upload_numbers(prepared->on, raw, source, rows);
    return raw;
}

device_factor prepared_upload_codes(scope *owner, const prepared_problem *prepared,
                                    const code_source *source) {
    device_factor codes = {upload_codes(owner, source, prepared->given->rows), source->range};
    reorder_factor(owner, &codes, prepared->structure.order, prepared->facts.rows);
    return codes;
}

doubles prepared_carry(scope *owner, const prepared_problem *subset, const prepared_problem *from,
                       doubles values) {
    if (!from->structure.order.at)
        return put_in_order(owner, subset, values);
    const doubles raw = new_doubles(owner, from->given->rows);
    RUN(from->on, restore_column, from->facts.rows, as_reals(values), .out = raw,
        .order = from->structure.order, .unit = 1);
    release_array(owner, values.at);
    return put_in_order(owner, subset, raw);
}

fereg_status prepared_fetch_kept(prepared_problem *prepared, uint8_t *kept, fereg_error *error) {
    scope scratch = {prepared->on};
    const records flags = new_records(&scratch, prepared->given->rows, sizeof *kept);
    engine_zero(prepared->on, flags.at, (size_t)prepared->given->rows);
    RUN(prepared->on, flag_kept, prepared->facts.rows, prepared->structure.order, flags);
    engine_download(prepared->on, kept, flags.at, (size_t)prepared->given->rows);
    release_scope(&scratch);
    return engine_check(prepared->on, error);
}
