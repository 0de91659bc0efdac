/* Merges the groups that add the same to A'A, so that an iteration reads fewer rows.
 *
 * A'A is a sum over the major effect's groups, and without weights or slopes a group's part depends only on
 * its rows' levels. So c groups with the same levels can give way to one whose rows have the weight c. An
 * effect that has only one level in a group, such as the firm of a worker who never moves, is projected out
 * of it, and which level that is does not matter. A panel is ill-connected because few workers move, so most
 * of its groups then differ only in their years, and little is left but the movers.
 *
 * Equal groups are found by sorting a 63-bit hash of their levels. Restarts read all the rows, so the
 * residual and the gradient that confirms it never depend on the hash. The steps are in
 * device/steps/merged_groups.h. */
#include "solve/precondition/merged_groups.h"

/* Of the rows. A sweep with weights takes longer for each. */
static const double MOST_SHARE_LEFT = 0.6;

/* Lists one group of each kind, in the order of the largest term's levels: a thread then keeps to a small
 * part of the level vectors. */
static group_list list_distinct_groups(scope *owner, const sweep_matrix *whole) {
    engine *on = owner->on;
    const ints low = new_ints(owner, whole->groups), high = new_ints(owner, whole->groups),
               ends = new_ints(owner, (int64_t)whole->groups + 1);
    RUN(on, hash_groups, whole->groups, *whole, low, high);
    const ints by_hash =
        order_by_pair(owner, (device_factor){low, INT32_MAX}, (device_factor){0}, whole->groups);
    RUN(on, mark_run_ends, whole->groups, low, high, by_hash, ends, whole->groups);

    group_list list = {0};
    const ints last = flagged_rows(owner, ends, whole->groups, &list.count);
    const minor_term *largest = &whole->minor[largest_minor(whole)];
    const ints levels = gathered(owner, by_hash, last, list.count);
    RUN(on, gather_ints, list.count, whole->group_start, levels, levels);
    RUN(on, gather_ints, list.count, largest->level, levels, levels);
    const ints by_level =
        order_by_pair(owner, (device_factor){levels, largest->count}, (device_factor){0}, list.count);

    list.source_row = new_ints(owner, list.count);
    list.copies = new_ints(owner, list.count);
    list.start = new_ints(owner, (int64_t)list.count + 1);
    RUN(on, list_groups, list.count, whole->group_start, by_hash, last, by_level, list);
    list.rows = running_total(on, list.start, list.count);
    return list;
}

static sweep_matrix copy_groups(scope *owner, const sweep_matrix *whole, group_list list) {
    engine *on = owner->on;
    const doubles root = new_doubles(owner, list.rows);
    sweep_matrix made = *whole;
    made.rows = list.rows;
    made.groups = list.count;
    made.group = new_ints(owner, list.rows);
    made.major[0] = (major_term){root, new_doubles(owner, list.count)};
    const int64_t padded = divide_up(list.rows, THREAD_TILE) * THREAD_TILE;
    copy_groups_step step = {list, made.group, made.major[0], made.minor_count, {{0}}, {{0}}};
    for (int i = 0; i < made.minor_count; i++) {
        step.from[i] = whole->minor[i].level;
        step.to[i] = made.minor[i].level = new_ints(owner, list.rows);
        made.minor[i].multiplier = root;
    }
    engine_run(on, STEP_copy_groups, &step, padded, 1);
    describe_groups(owner, (device_factor){made.group, made.groups}, made.rows, &made.group_start,
                    &made.thread_tiles);
    return made;
}

merged_groups merge_groups(scope *owner, const sweep_matrix *whole) {
    merged_groups merged = {.matrix = *whole};
    if (has_multipliers(whole))
        return merged;
    scope scratch = {owner->on};
    const group_list list = list_distinct_groups(&scratch, whole);
    if (list.rows > 0 && list.rows <= MOST_SHARE_LEFT * (double)whole->rows) {
        merged = (merged_groups){copy_groups(owner, whole, list), list.copies};
        adopt_array(owner, list.copies.at);
    }
    release_scope(&scratch);
    return merged;
}
