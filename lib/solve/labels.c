#include "solve/labels.h"

enum { SMALL_RANGE = 1 << 12, SCOUTING_STRIDE = 509 };

/* Whether an array with an entry per code costs no more than a few with one per row. */
static bool is_modest(int64_t range, int64_t rows) {
    return range <= smaller(2 * rows + SMALL_RANGE, INT32_MAX - 1);
}

ints gathered(scope *owner, ints values, ints order, int64_t count) {
    const ints out = new_ints(owner, count);
    RUN(owner->on, gather_ints, count, values, order, out);
    return out;
}

ints flagged_rows(scope *owner, ints flags, int64_t rows, int32_t *count) {
    *count = running_total(owner->on, flags, rows);
    const ints list = new_ints(owner, *count);
    RUN(owner->on, list_flagged, rows, flags, list);
    return list;
}

ints order_by_pair(scope *owner, labels first, labels second, int64_t rows) {
    ints order = gathered(owner, (ints){0}, (ints){0}, rows);
    const labels passes[] = {second, first};
    for (int pass = second.of_row.at ? 0 : 1; pass < 2; pass++) {
        ints keys = gathered(owner, passes[pass].of_row, order, rows);
        sort_by_key(owner, &keys, &order, rows, passes[pass].range);
        release_array(owner, keys.at);
    }
    return order;
}

static labels rank_pairs(scope *owner, labels first, labels second, int64_t rows) {
    scope scratch = {owner->on};
    const ints order = order_by_pair(&scratch, first, second, rows), ranks = new_ints(&scratch, rows + 1);
    RUN(owner->on, mark_run_ends, rows, first.of_row, second.of_row, order, ranks, rows);
    const labels ranked = {zero_ints(owner, rows), running_total(owner->on, ranks, rows)};
    RUN(owner->on, scatter_ints, rows, order, ranks, ranked.of_row);
    release_scope(&scratch);
    return ranked;
}

labels pair_labels(scope *owner, labels first, labels second, int64_t rows) {
    if (!is_modest((int64_t)first.range * second.range, rows))
        return rank_pairs(owner, first, second, rows);
    const labels pairs = {new_ints(owner, rows), first.range * second.range};
    RUN(owner->on, pair_codes, rows, first.of_row, second.of_row, pairs.of_row, second.range);
    return pairs;
}

static void replace_labels(scope *owner, labels *changed, labels replacement) {
    release_array(owner, changed->of_row.at);
    *changed = replacement;
}

static void narrow_range(scope *owner, labels *changed, int64_t rows) {
    if (!is_modest(changed->range, rows))
        replace_labels(owner, changed, rank_pairs(owner, *changed, (labels){0}, rows));
}

labels upload_factor(scope *owner, const factor_source *factor, int64_t rows) {
    labels whole = {upload_codes(owner, &factor->parts[0], rows), factor->parts[0].range};
    for (int i = 1; i < factor->part_count; i++) {
        const labels part = {upload_codes(owner, &factor->parts[i], rows), factor->parts[i].range};
        replace_labels(owner, &whole, pair_labels(owner, whole, part, rows));
        release_array(owner, part.of_row.at);
    }
    narrow_range(owner, &whole, rows);
    return whole;
}

void reorder_labels(scope *owner, labels *changed, ints order, int64_t rows) {
    if (order.at)
        replace_labels(owner, changed,
                       (labels){gathered(owner, changed->of_row, order, rows), changed->range});
}

void drop_unused(scope *owner, labels *changed, int64_t rows) {
    narrow_range(owner, changed, rows);
    const ints used = zero_ints(owner, (int64_t)changed->range + 1);
    RUN(owner->on, mark_used, rows, changed->of_row, used);
    const int32_t count = running_total(owner->on, used, changed->range);
    if (count < changed->range)
        RUN(owner->on, gather_ints, rows, used, changed->of_row, changed->of_row);
    changed->range = count;
    release_array(owner, used.at);
}

ints value_by_label(scope *owner, labels of, ints values, int64_t rows) {
    const ints found = zero_ints(owner, of.range);
    RUN(owner->on, scatter_ints, rows, of.of_row, values, found);
    return found;
}

bool is_nested(engine *on, labels inner, labels outer, int64_t rows) {
    if (inner.of_row.at == outer.of_row.at || inner.range < outer.range)
        return inner.range >= outer.range;
    scope scratch = {on};
    const ints expected = value_by_label(&scratch, inner, outer.of_row, rows), found = zero_ints(&scratch, 1);
    RUN(on, find_mismatch, rows, inner.of_row, outer.of_row, expected, found);
    const bool nested = download_int(on, found, 0) == 0;
    release_scope(&scratch);
    return nested;
}

labels connect_levels(scope *owner, labels first, labels second, int64_t rows) {
    const int32_t nodes = (int32_t)smaller((int64_t)first.range + second.range, INT32_MAX);
    if (nodes == INT32_MAX)
        engine_fail(owner->on, FEREG_BAD_DATA, "two fixed effects have 2^31 levels or more between them");
    const ints parent = gathered(owner, (ints){0}, (ints){0}, nodes);
    /* A thin sample joins the large sets first, so that all rows do not race to do it. */
    RUN(owner->on, join_levels, divide_up(rows, SCOUTING_STRIDE), first.of_row, second.of_row, parent,
        first.range, SCOUTING_STRIDE);
    RUN(owner->on, join_levels, rows, first.of_row, second.of_row, parent, first.range, 1);
    labels components = {new_ints(owner, nodes), nodes};
    RUN(owner->on, find_roots, nodes, parent, components.of_row);
    release_array(owner, parent.at);
    drop_unused(owner, &components, nodes);
    return components;
}
