/* Operations on factors, and the connected components of two.
 *
 * Two effects form a bipartite graph, whose nodes are their levels and whose edges are the rows. In each
 * connected component, a constant can move from one effect to the other, so each component costs the
 * effects one parameter (Abowd, Creecy and Kramarz, "Computing person and firm effects using linked
 * longitudinal employer-employee data", 2002). The components are found by a concurrent union-find: every
 * row joins the sets of its two levels, by a compare-and-swap that hangs the higher root under the lower,
 * and each search shortens the path that it takes. The steps are in device/steps/codes.h. */
#include "solve/factors.h"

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

doubles copy_doubles(scope *owner, doubles values, int64_t count) {
    const doubles copy = new_doubles(owner, count);
    if (values.at)
        engine_copy(owner->on, copy.at, values.at, (size_t)count * sizeof(double));
    else
        RUN(owner->on, fill_doubles, count, copy, 1);
    return copy;
}

ints flagged_rows(scope *owner, ints flags, int64_t rows, int32_t *count) {
    *count = running_total(owner->on, flags, rows);
    const ints list = new_ints(owner, *count);
    RUN(owner->on, list_flagged, rows, flags, list);
    return list;
}

ints order_by_pair(scope *owner, device_factor first, device_factor second, int64_t rows) {
    ints order = gathered(owner, (ints){0}, (ints){0}, rows);
    const device_factor passes[] = {second, first};
    for (int pass = second.of_row.at ? 0 : 1; pass < 2; pass++) {
        ints keys = gathered(owner, passes[pass].of_row, order, rows);
        sort_by_key(owner, &keys, &order, rows, passes[pass].range);
        release_array(owner, keys.at);
    }
    return order;
}

static device_factor rank_pairs(scope *owner, device_factor first, device_factor second, int64_t rows) {
    scope scratch = {owner->on};
    const ints order = order_by_pair(&scratch, first, second, rows), ranks = new_ints(&scratch, rows + 1);
    RUN(owner->on, mark_run_ends, rows, first.of_row, second.of_row, order, ranks, rows);
    const device_factor ranked = {zero_ints(owner, rows), running_total(owner->on, ranks, rows)};
    RUN(owner->on, scatter_ints, rows, order, ranks, ranked.of_row);
    release_scope(&scratch);
    return ranked;
}

device_factor cross_factors(scope *owner, device_factor first, device_factor second, int64_t rows) {
    if (!is_modest((int64_t)first.range * second.range, rows))
        return rank_pairs(owner, first, second, rows);
    const device_factor pairs = {new_ints(owner, rows), first.range * second.range};
    RUN(owner->on, pair_codes, rows, first.of_row, second.of_row, pairs.of_row, second.range);
    return pairs;
}

static void replace_factor(scope *owner, device_factor *changed, device_factor replacement) {
    release_array(owner, changed->of_row.at);
    *changed = replacement;
}

static void narrow_range(scope *owner, device_factor *changed, int64_t rows) {
    if (!is_modest(changed->range, rows))
        replace_factor(owner, changed, rank_pairs(owner, *changed, (device_factor){0}, rows));
}

device_factor upload_factor(scope *owner, const factor_source *factor, int64_t rows) {
    device_factor whole = {upload_codes(owner, &factor->parts[0], rows), factor->parts[0].range};
    for (int i = 1; i < factor->part_count; i++) {
        const device_factor part = {upload_codes(owner, &factor->parts[i], rows), factor->parts[i].range};
        replace_factor(owner, &whole, cross_factors(owner, whole, part, rows));
        release_array(owner, part.of_row.at);
    }
    narrow_range(owner, &whole, rows);
    return whole;
}

void reorder_factor(scope *owner, device_factor *changed, ints order, int64_t rows) {
    if (order.at)
        replace_factor(owner, changed,
                       (device_factor){gathered(owner, changed->of_row, order, rows), changed->range});
}

void keep_used(scope *owner, device_factor *changed, ints used, int64_t rows) {
    const int32_t count = running_total(owner->on, used, changed->range);
    if (count < changed->range)
        RUN(owner->on, gather_ints, rows, used, changed->of_row, changed->of_row);
    changed->range = count;
    release_array(owner, used.at);
}

void drop_unused(scope *owner, device_factor *changed, int64_t rows) {
    narrow_range(owner, changed, rows);
    const ints used = zero_ints(owner, (int64_t)changed->range + 1);
    RUN(owner->on, mark_used, rows, changed->of_row, used);
    keep_used(owner, changed, used, rows);
}

void describe_groups(scope *owner, device_factor groups, int64_t rows, ints *group_start,
                     records *thread_tiles) {
    const int64_t count = divide_up(rows, THREAD_TILE);
    *group_start = new_ints(owner, (int64_t)groups.range + 1);
    RUN(owner->on, find_starts, (int64_t)groups.range + 1, groups.of_row, *group_start, rows);
    if (!owner->on->calls.wants_thread_tiles)
        return;
    *thread_tiles = new_records(owner, count, sizeof(thread_tile_groups));
    RUN(owner->on, describe_thread_tiles, count, groups.of_row, *group_start, *thread_tiles, rows);
}

ints value_by_level(scope *owner, device_factor of, ints values, int64_t rows) {
    const ints found = zero_ints(owner, of.range);
    RUN(owner->on, scatter_ints, rows, of.of_row, values, found);
    return found;
}

doubles weighted_sum_by_level(scope *owner, device_factor levels, doubles a, doubles b, doubles root_weight,
                              int64_t rows) {
    const accumulator sums = new_accumulator(owner, levels.range, rows);
    RUN(owner->on, sum_by_level, divide_up(rows, THREAD_TILE), levels.of_row, a, b, sums, rows, root_weight);
    return fold_accumulator(owner->on, sums, levels.range);
}

doubles sum_by_level(scope *owner, device_factor levels, doubles a, doubles b, int64_t rows) {
    return weighted_sum_by_level(owner, levels, a, b, (doubles){0}, rows);
}

double sum_of_products(engine *on, doubles a, doubles b, int64_t count) {
    scope scratch = {on};
    const double sum =
        download_double(on, sum_by_level(&scratch, (device_factor){.range = 1}, a, b, count), 0);
    release_scope(&scratch);
    return sum;
}

bool is_nested(engine *on, device_factor inner, device_factor outer, int64_t rows) {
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
static ints join_rows(scope *owner, device_factor first, device_factor second, int64_t rows) {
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
static device_factor take_components(scope *owner, ints parent, int64_t nodes) {
    device_factor components = {new_ints(owner, nodes), (int32_t)smaller(nodes, INT32_MAX)};
    RUN(owner->on, find_roots, nodes, parent, components.of_row);
    release_array(owner, parent.at);
    drop_unused(owner, &components, nodes);
    return components;
}

device_factor connect_levels(scope *owner, device_factor first, device_factor second, int64_t rows) {
    return take_components(owner, join_rows(owner, first, second, rows), (int64_t)first.range + second.range);
}

/* The first rows often join all levels of `first`, as when those are years, and then the rest need no
 * pass. */
device_factor label_components(scope *owner, device_factor first, device_factor second, int64_t rows) {
    const int64_t prefix = (int64_t)PREFIX_ROWS_PER_LEVEL * first.range + SMALL_RANGE;
    if (rows > 4 * prefix) {
        const device_factor early = label_components(owner, first, second, prefix);
        if (early.range == 1)
            return early;
        release_array(owner, early.of_row.at);
    }
    return take_components(owner, join_rows(owner, first, second, rows), first.range);
}
