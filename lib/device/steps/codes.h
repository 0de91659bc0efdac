/* Steps on codes: reordering, combining and renumbering them, and joining them into sets. */
#ifndef FEREG_DEVICE_STEPS_CODES_H
#define FEREG_DEVICE_STEPS_CODES_H

#include "device/steps/step.h"

/* out = values[order]; either may be absent, and then stands for 0, 1, 2... `out` may be `order`. */
typedef struct {
    ints values, order, out;
} gather_ints_step;

STEP(gather_ints) {
    s->out.at[i] = (int32_t)source_row(s->values, source_row(s->order, i));
}

/* out[index] = value. Of several values for one index, any may stay. */
typedef struct {
    ints index, values, out;
} scatter_ints_step;

STEP(scatter_ints) {
    settle(&s->out.at[s->index.at[i]], s->values.at[i]);
}

/* Flags a row whose value is not the one that scatter_ints left for its index. */
typedef struct {
    ints index, values, expected, found;
} find_mismatch_step;

STEP(find_mismatch) {
    if (s->expected.at[s->index.at[i]] != s->values.at[i])
        settle(s->found.at, 1);
}

typedef struct {
    ints values, found;
} find_descent_step;

STEP(find_descent) {
    if (!RACY_READ(s->found.at) && s->values.at[i] > s->values.at[i + 1])
        RACY_WRITE(s->found.at, 1);
}

typedef struct {
    ints codes, used;
} mark_used_step;

STEP(mark_used) {
    settle(&s->used.at[s->codes.at[i]], 1);
}

typedef struct {
    ints first, second, out;
    int32_t second_range;
} pair_codes_step;

STEP(pair_codes) {
    s->out.at[i] = s->first.at[i] * s->second_range + s->second.at[i];
}

/* Along `order`, flags the last row of each run of equal pairs. `second` may be absent. */
typedef struct {
    ints first, second, order, ends;
    int64_t rows;
} mark_run_ends_step;

STEP(mark_run_ends) {
    const int32_t row = s->order.at[i], next = s->order.at[smaller(i + 1, s->rows - 1)];
    s->ends.at[i] = next == row || s->first.at[row] != s->first.at[next] ||
                    (s->second.at && s->second.at[row] != s->second.at[next]);
}

/* Lists the rows whose flag was set, given the flags' running total. */
typedef struct {
    ints before, rows;
} list_flagged_step;

STEP(list_flagged) {
    if (s->before.at[i + 1] > s->before.at[i])
        s->rows.at[s->before.at[i]] = (int32_t)i;
}

/* The first place from `low` on whose value is not below `bound`, or else `high`. */
STEP_FUNCTION int64_t first_not_below(const int32_t *sorted, int64_t low, int64_t high, int64_t bound) {
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (sorted[middle] < bound)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Where each of `range` values starts among sorted ones, and then their count. */
typedef struct {
    ints sorted, start;
    int64_t count;
} find_starts_step;

STEP_OVER_RANGE(find_starts) {
    int64_t low = 0;
    for (int64_t i = begin; i < end; i++) {
        int64_t high = s->count;
        for (int64_t reach = THREAD_TILE; i > begin && low + reach < high; reach *= 2)
            high = s->sorted.at[low + reach] < i ? high : low + reach;
        low = first_not_below(s->sorted.at, low, high, i);
        s->start.at[i] = (int32_t)low;
    }
}

/* ---- Disjoint sets. A parent is below its child, so even an out-of-date one is an ancestor. ---- */

STEP_FUNCTION int32_t find_root(ints parent, int32_t member) {
    for (int32_t above = RACY_READ(&parent.at[member]); above != member;) {
        const int32_t higher = RACY_READ(&parent.at[above]);
        if (higher != above)
            RACY_WRITE(&parent.at[member], higher);
        member = above;
        above = higher;
    }
    return member;
}

/* Gives a node of the joined set: its root, unless others have joined it to more since. */
STEP_FUNCTION int32_t unite(ints parent, int32_t a, int32_t b) {
    for (;;) {
        a = find_root(parent, a);
        b = find_root(parent, b);
        if (a == b)
            return a;
        const int32_t low = a < b ? a : b, high = a < b ? b : a;
        a = atomic_replace(&parent.at[high], high, low);
        if (a == high)
            return low;
        b = low;
    }
}

/* Joins the two levels of every `stride`th row; the second effect's nodes follow the first's. */
typedef struct {
    ints first, second, parent;
    int32_t first_count, stride;
} join_levels_step;

STEP_OVER_RANGE(join_levels) {
    int32_t last_b = -1, set = -1; /* `set` is some node of the set that `last_b` is in */
    for (int64_t row = begin * s->stride; row < end * s->stride; row += s->stride) {
        const int32_t a = s->first.at[row], b = s->second.at[row];
        if (b == last_b && RACY_READ(&s->parent.at[a]) == set)
            continue;
        if (row == 0 || a != s->first.at[row - 1] || b != s->second.at[row - 1]) {
            set = unite(s->parent, a, s->first_count + b);
            last_b = b;
        }
    }
}

typedef struct {
    ints parent, root;
} find_roots_step;

STEP(find_roots) {
    s->root.at[i] = find_root(s->parent, (int32_t)i);
}

#define FOR_EACH_CODE_STEP(X)                                                                                \
    X(gather_ints, 1)                                                                                        \
    X(scatter_ints, 1)                                                                                       \
    X(find_mismatch, 1)                                                                                      \
    X(find_descent, 1)                                                                                       \
    X(mark_used, 1)                                                                                          \
    X(pair_codes, 1)                                                                                         \
    X(mark_run_ends, 1)                                                                                      \
    X(list_flagged, 1)                                                                                       \
    X(find_starts, 16)                                                                                       \
    X(join_levels, 2)                                                                                        \
    X(find_roots, 1)

#endif
