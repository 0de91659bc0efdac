/* What the solver is given. Rows are numbered from 0 within the sample: the input rows that pass the filter,
 * have no missing value and have a positive weight. Values are pulled range by range, from many threads at
 * once, straight into the back end's buffers, so an expression or a dummy never takes host memory. */
#ifndef FEREG_FRAME_PROBLEM_H
#define FEREG_FRAME_PROBLEM_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Finite numbers. */
typedef struct {
    void (*fill)(const void *state, int64_t first, int64_t count, double *out);
    const void *state;
} number_source;

static inline void copy_from_array(const void *state, int64_t first, int64_t count, double *out) {
    memcpy(out, (const double *)state + first, (size_t)count * sizeof *out);
}

/* Reads an array with a value per row. */
static inline number_source array_source(const double *values) {
    const number_source source = {copy_from_array, values};
    return source;
}

/* Codes in [0, range). Some may be unused. */
typedef struct {
    void (*fill)(const void *state, int64_t first, int64_t count, int32_t *out);
    const void *state;
    int32_t range;
} code_source;

/* The `fill` of an array with a code per row. */
static inline void copy_codes(const void *state, int64_t first, int64_t count, int32_t *out) {
    memcpy(out, (const int32_t *)state + first, (size_t)count * sizeof *out);
}

/* A column that is `multiplier` in the rows whose code is `code`, and 0 in the others. The dummies of one
 * term share `codes` and `multiplier`, and have the codes 0, 1, ... in their order; rows that are in none of
 * them have the last code, range - 1. */
typedef struct {
    const code_source *codes; /* NULL if the column is no dummy */
    int32_t code;
    const number_source *multiplier; /* NULL for 1 */
} dummy_source;

/* Each combination of the parts' codes is a level. The same column gives the same `state` within a sample,
 * which is how the solver sees that a cluster is one of its effects. */
typedef struct {
    int part_count;
    const code_source *parts;
} factor_source;

static inline bool same_numbers(const number_source *a, const number_source *b) {
    return a->fill == b->fill && a->state == b->state;
}

static inline bool same_codes(const code_source *a, const code_source *b) {
    return a && b ? a->fill == b->fill && a->state == b->state : a == b;
}

static inline bool same_factor(const factor_source *a, const factor_source *b) {
    bool same = a->part_count == b->part_count;
    for (int i = 0; same && i < a->part_count; i++)
        same = same_codes(&a->parts[i], &b->parts[i]);
    return same;
}

typedef struct {
    factor_source factor;
    bool has_intercept;
    int slope_count;
    const number_source *slopes;
    const int *slope_keys; /* for each, an effect within whose levels it is known to be constant, or -1 */
} effect_source;

static inline int absorbed_term_count(const effect_source *effect) {
    return effect->has_intercept + effect->slope_count;
}

typedef struct {
    int64_t rows; /* 1 to INT32_MAX */
    int effect_count;
    const effect_source *effects;
    bool has_constant;            /* an intercept, or an effect with one: columns may be centred */
    const number_source *weights; /* NULL if none */
    bool weights_are_counts;      /* then a row of weight 2 or more is no singleton */
    bool keep_singletons;
    /* The sum of the offset() terms, or NULL. A linear model's outcome column has it subtracted already. */
    const number_source *offset;
} problem;

/* Which rows' errors may be correlated. All zero: none. */
typedef struct {
    int cluster_count;
    const factor_source *clusters;
    /* For Driscoll-Kraay, `time` alone; for Newey-West, `unit` too. Codes one apart are one period apart. */
    const code_source *time, *unit;
    bool closes_gaps; /* instead, the times of the rows that are kept are consecutive */
} dependence;

#endif
