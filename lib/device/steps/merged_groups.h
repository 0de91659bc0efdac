/* Steps that merge the groups with the same levels; solve/precondition/merged_groups.c has the maths. */
#ifndef FEREG_DEVICE_STEPS_MERGED_GROUPS_H
#define FEREG_DEVICE_STEPS_MERGED_GROUPS_H

#include "device/steps/codes.h"
#include "device/sweep.h"

/* A longer group would hold up a GPU's thread, and is not merged. A group that has only one level of a term
 * leaves its rounding there, times the number of its copies, so it merges only within a block of groups. */
enum { LONGEST_MERGED_GROUP = 256, STAYERS_BLOCK = 4096 };

typedef struct {
    sweep_matrix matrix;
    ints low, high; /* the hash; `low` is not negative */
} hash_groups_step;

STEP(hash_groups) {
    const int64_t begin = s->matrix.group_start.at[i], end = s->matrix.group_start.at[i + 1];
    const bool is_long = end - begin > LONGEST_MERGED_GROUP;
    uint64_t hash = mix_bits((uint64_t)(is_long ? -i - 1 : end - begin));
    for (int which = 0; !is_long && which < s->matrix.minor_count; which++) {
        const int32_t *level = s->matrix.minor[which].level.at;
        uint64_t of_levels = hash;
        int32_t differences = 0;
        for (int64_t row = begin; row < end; row++) {
            of_levels = (of_levels ^ of_levels >> 29 ^ (uint32_t)level[row]) * 0xbf58476d1ce4e5b9ULL;
            differences |= level[row] ^ level[begin];
        }
        hash = mix_bits(differences ? of_levels : hash + (uint64_t)i / STAYERS_BLOCK);
    }
    s->low.at[i] = (int32_t)(hash & INT32_MAX);
    s->high.at[i] = (int32_t)(hash >> 32);
}

/* The groups that are kept. */
typedef struct {
    int32_t count, rows;
    ints source_row, copies;
    ints start; /* their lengths, and then the running total */
} group_list;

/* `last` has the places in `by_hash` where runs of equal groups end, and `order` is of those runs. */
typedef struct {
    ints group_start, by_hash, last, order;
    group_list list;
} list_groups_step;

STEP(list_groups) {
    const int32_t run = s->order.at[i], *bounds = s->group_start.at + s->by_hash.at[s->last.at[run]];
    s->list.source_row.at[i] = bounds[0];
    s->list.start.at[i] = bounds[1] - bounds[0];
    s->list.copies.at[i] = s->last.at[run] - (run > 0 ? s->last.at[run - 1] : -1);
}

/* Row i of the merged matrix, or of its padding. */
typedef struct {
    group_list list;
    ints group;
    major_term intercept;
    int terms;
    ints from[MAX_TERMS], to[MAX_TERMS]; /* each minor term's levels */
} copy_groups_step;

STEP_OVER_RANGE(copy_groups) {
    const int32_t *start = s->list.start.at;
    int64_t group = first_not_below(start, 0, s->list.count, begin + 1) - 1;
    for (int64_t row = begin; row < end; row++) {
        const bool is_row = row < s->list.rows;
        group += is_row && row == start[group + 1];
        const double copies = s->list.copies.at[group];
        s->group.at[row] = is_row ? (int32_t)group : 0;
        s->intercept.multiplier.at[row] = is_row ? sqrt(copies) : 0;
        if (row == start[group])
            s->intercept.inverse_norm.at[group] = 1 / (copies * (double)(start[group + 1] - row));
        for (int which = 0; which < s->terms; which++)
            s->to[which].at[row] =
                is_row ? s->from[which].at[s->list.source_row.at[group] + row - start[group]] : 0;
    }
}

#define FOR_EACH_MERGED_GROUP_STEP(X)                                                                        \
    X(hash_groups, 16)                                                                                       \
    X(list_groups, 2)                                                                                        \
    X(copy_groups, 2)

#endif
