#include "solve/coding.h"

enum { SMALL_RANGE = 1 << 12, SCOUTING_STRIDE = 509, PREFIX_ROWS_PER_LEVEL = 32 };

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

ints order_by_pair(scope *owner, coding first, coding second, int64_t rows) {
    ints order = gathered(owner, (ints){0}, (ints){0}, rows);
    const coding passes[] = {second, first};
    for (int pass = second.of_row.at ? 0 : 1; pass < 2; pass++) {
        ints keys = gathered(owner, passes[pass].of_row, order, rows);
        sort_by_key(owner, &keys, &order, rows, passes[pass].range);
        release_array(owner, keys.at);
    }
    return order;
}

static coding rank_pairs(scope *owner, coding first, coding second, int64_t rows) {
    scope scratch = {owner->on};
    const ints order = order_by_pair(&scratch, first, second, rows), ranks = new_ints(&scratch, rows + 1);
    RUN(owner->on, mark_run_ends, rows, first.of_row, second.of_row, order, ranks, rows);
    const coding ranked = {zero_ints(owner, rows), running_total(owner->on, ranks, rows)};
    RUN(owner->on, scatter_ints, rows, order, ranks, ranked.of_row);
    release_scope(&scratch);
    return ranked;
}

coding cross_codings(scope *owner, coding first, coding second, int64_t rows) {
    if (!is_modest((int64_t)first.range * second.range, rows))
        return rank_pairs(owner, first, second, rows);
    const coding pairs = {new_ints(owner, rows), first.range * second.range};
    RUN(owner->on, pair_codes, rows, first.of_row, second.of_row, pairs.of_row, second.range);
    return pairs;
}

static void replace_coding(scope *owner, coding *changed, coding replacement) {
    release_array(owner, changed->of_row.at);
    *changed = replacement;
}

static void narrow_range(scope *owner, coding *changed, int64_t rows) {
    if (!is_modest(changed->range, rows))
        replace_coding(owner, changed, rank_pairs(owner, *changed, (coding){0}, rows));
}

coding upload_factor(scope *owner, const factor_source *factor, int64_t rows) {
    coding whole = {upload_codes(owner, &factor->parts[0], rows), factor->parts[0].range};
    for (int i = 1; i < factor->part_count; i++) {
        const coding part = {upload_codes(owner, &factor->parts[i], rows), factor->parts[i].range};
        replace_coding(owner, &whole, cross_codings(owner, whole, part, rows));
        release_array(owner, part.of_row.at);
    }
    narrow_range(owner, &whole, rows);
    return whole;
}

void reorder_coding(scope *owner, coding *changed, ints order, int64_t rows) {
    if (order.at)
        replace_coding(owner, changed,
                       (coding){gathered(owner, changed->of_row, order, rows), changed->range});
}

void keep_used(scope *owner, coding *changed, ints used, int64_t rows) {
    const int32_t count = running_total(owner->on, used, changed->range);
    if (count < changed->range)
        RUN(owner->on, gather_ints, rows, used, changed->of_row, changed->of_row);
    changed->range = count;
    release_array(owner, used.at);
}

void drop_unused(scope *owner, coding *changed, int64_t rows) {
    narrow_range(owner, changed, rows);
    const ints used = zero_ints(owner, (int64_t)changed->range + 1);
    RUN(owner->on, mark_used, rows, changed->of_row, used);
    keep_used(owner, changed, used, rows);
}

ints value_by_level(scope *owner, coding of, ints values, int64_t rows) {
    const ints found = zero_ints(owner, of.range);
    RUN(owner->on, scatter_ints, rows, of.of_row, values, found);
    return found;
}

doubles sum_by_level(scope *owner, coding levels, doubles a, doubles b, int64_t rows) {
    const tally sums = new_tally(owner, levels.range, rows);
    RUN(owner->on, sum_by_level, divide_up(rows, STRIP), levels.of_row, a, b, sums, .rows = rows);
    return fold_tally(owner->on, sums, levels.range);
}

double sum_of_products(engine *on, doubles a, doubles b, int64_t count) {
    scope scratch = {on};
    const double sum = download_double(on, sum_by_level(&scratch, (coding){.range = 1}, a, b, count), 0);
    release_scope(&scratch);
    return sum;
}

bool is_nested(engine *on, coding inner, coding outer, int64_t rows) {
    if (inner.of_row.at == outer.of_row.at || inner.range < outer.range)
        return inner.range >= outer.range;
    scope scratch = {on};
    const ints expected = value_by_level(&scratch, inner, outer.of_row, rows), found = zero_ints(&scratch, 1);
    RUN(on, find_mismatch, rows, inner.of_row, outer.of_row, expected, found);
    const bool nested = download_int(on, found, 0) == 0;
    release_scope(&scratch);
    return nested;
}

/* The parents of the two effects' levels, once the first `rows` have joined them. */
static ints join_rows(scope *owner, coding first, coding second, int64_t rows) {
    const int32_t nodes = (int32_t)smaller((int64_t)first.range + second.range, INT32_MAX);
    if (nodes == INT32_MAX)
        engine_fail(owner->on, FEREG_BAD_DATA, "two fixed effects have 2^31 levels or more between them");
    const ints parent = gathered(owner, (ints){0}, (ints){0}, nodes);
    /* A thin sample joins the large sets first, so that all rows do not race to do it. */
    RUN(owner->on, join_levels, divide_up(rows, SCOUTING_STRIDE), first.of_row, second.of_row, parent,
        first.range, SCOUTING_STRIDE);
    RUN(owner->on, join_levels, rows, first.of_row, second.of_row, parent, first.range, 1);
    return parent;
}

/* Of the first `nodes` nodes. A root is the lowest node of its set, and so among them. */
static coding take_components(scope *owner, ints parent, int64_t nodes) {
    coding components = {new_ints(owner, nodes), (int32_t)smaller(nodes, INT32_MAX)};
    RUN(owner->on, find_roots, nodes, parent, components.of_row);
    release_array(owner, parent.at);
    drop_unused(owner, &components, nodes);
    return components;
}

coding connect_levels(scope *owner, coding first, coding second, int64_t rows) {
    return take_components(owner, join_rows(owner, first, second, rows), (int64_t)first.range + second.range);
}

/* The first rows often join all levels of `first`, as when those are years, and then the rest need no pass.
 */
coding label_components(scope *owner, coding first, coding second, int64_t rows) {
    const int64_t prefix = (int64_t)PREFIX_ROWS_PER_LEVEL * first.range + SMALL_RANGE;
    if (rows > 4 * prefix) {
        const coding early = label_components(owner, first, second, prefix);
        if (early.range == 1)
            return early;
        release_array(owner, early.of_row.at);
    }
    return take_components(owner, join_rows(owner, first, second, rows), first.range);
}
