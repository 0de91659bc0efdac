/* Steps on dummies that keep no rows; solve/dummies/dummies.h has the algebra. */
#ifndef FEREG_DEVICE_STEPS_DUMMIES_H
#define FEREG_DEVICE_STEPS_DUMMIES_H

#include "device/steps/cell_products.h"
#include "device/sweep.h"

enum { RUN_ROWS = 64, RUN_ENTRIES = 256 }; /* of an item */

/* A term's solutions, code by code. */
typedef struct {
    doubles values;
    int64_t entries; /* of each */
} dummy_solutions;

/* Column j of `vectors` is `sign` times that of the dummy codes[j], with `pending` added to its solution. */
typedef struct {
    dummy_solutions solutions;
    doubles pending, vectors; /* the first may be absent */
    int stride;
    double sign;
    int32_t codes[BLOCK_COLUMNS];
} spell_dummies_step;

STEP(spell_dummies) {
    const int64_t entries = s->solutions.entries, at = i * s->stride + j;
    const double value =
        i < entries
            ? -(s->solutions.values.at[s->codes[j] * entries + i] + (s->pending.at ? s->pending.at[at] : 0))
            : (double)(i - entries == s->codes[j]);
    s->vectors.at[at] = s->sign * value;
}

/* The first column of `vectors` is minus the sum of weights[code] times the dummies in [begin, end). */
typedef struct {
    dummy_solutions solutions;
    doubles weights, vectors;
    int stride;
    int32_t begin, end;
} mix_dummies_step;

STEP(mix_dummies) {
    const int64_t entries = s->solutions.entries;
    double sum = i < entries ? 0 : -s->weights.at[i - entries];
    for (int32_t code = s->begin; i < entries && code < s->end; code++)
        sum += s->weights.at[code] * s->solutions.values.at[code * entries + i];
    s->vectors.at[i * s->stride] = sum;
}

/* products[code * size + column] += the dummy's vector times that column of `images`. An item is a code and a
 * run of entries. */
typedef struct {
    dummy_solutions solutions;
    doubles images, products;
    int64_t runs, size;
    int stride, count;
} multiply_dummies_step;

STEP(multiply_dummies) {
    const int64_t entries = s->solutions.entries, code = i / s->runs, begin = i % s->runs * RUN_ENTRIES;
    const int count = (int)smaller(COLUMNS_TOGETHER, s->count - j);
    double sums[COLUMNS_TOGETHER] = {0};
    for (int k = 0; begin == 0 && k < count; k++)
        sums[k] = s->images.at[(entries + code) * s->stride + j + k];
    for (int64_t entry = begin; entry < smaller(begin + RUN_ENTRIES, entries); entry++)
        for (int k = 0; k < count; k++)
            sums[k] -=
                s->solutions.values.at[code * entries + entry] * s->images.at[entry * s->stride + j + k];
    for (int k = 0; k < count; k++)
        atomic_add_double(&s->products.at[code * s->size + j + k], sums[k]);
}

/* Multiplies a column by factor * factor or, if there are scores, makes it factor * its cluster's score. */
typedef struct {
    doubles column, factor, scores;
    ints cluster;
} broadcast_scores_step;

STEP(broadcast_scores) {
    const double factor = s->factor.at[i];
    s->column.at[i] = factor * (s->scores.at ? s->scores.at[s->cluster.at[i]] : factor * s->column.at[i]);
}

/* ---- Scores, from rows that are formed as they are needed. An item is a run of rows. ---- */

/* Both arrays have BLOCK_COLUMNS values for each of their entries. */
typedef struct {
    sweep_matrix matrix;
    doubles vectors;
    doubles means; /* the coefficients on the major effect, by group and term; zero at first */
} dummy_rows;

STEP_FUNCTION void add_multiple_of(double *sums, double factor, const double *values) {
    for (int k = 0; k < COLUMNS_TOGETHER; k++)
        sums[k] += factor * values[k];
}

STEP_FUNCTION void gather_row(const dummy_rows *block, int64_t row, int j, double *values) {
    for (int index = 0; index < block->matrix.minor_count; index++) {
        const minor_term *minor = &block->matrix.minor[index];
        const int64_t entry = minor->first + minor->level.at[row];
        add_multiple_of(values, at_or_one(minor->multiplier, row),
                        block->vectors.at + entry * BLOCK_COLUMNS + j);
    }
}

STEP_FUNCTION double *means_of(const dummy_rows *block, int64_t group, int which, int j) {
    return block->means.at + (group * block->matrix.major_count + which) * BLOCK_COLUMNS + j;
}

typedef struct {
    dummy_rows block;
    int term;
} find_dummy_means_step;

STEP(find_dummy_means) {
    const sweep_matrix *swept = &s->block.matrix;
    const major_term major = swept->major[s->term];
    const int64_t begin = i * RUN_ROWS, end = smaller(begin + RUN_ROWS, swept->rows);
    double sums[COLUMNS_TOGETHER] = {0};
    for (int64_t row = begin; row < end; row++) {
        double values[COLUMNS_TOGETHER] = {0};
        gather_row(&s->block, row, j, values);
        add_multiple_of(sums, at_or_one(major.multiplier, row), values);
        const int32_t group = swept->group.at[row];
        if (row + 1 < end && swept->group.at[row + 1] == group)
            continue;
        const bool is_whole =
            swept->group_start.at[group] >= begin && swept->group_start.at[group + 1] <= end;
        double *means = means_of(&s->block, group, s->term, j);
        for (int k = 0; k < COLUMNS_TOGETHER; k++) {
            if (is_whole)
                means[k] = sums[k] * major.inverse_norm.at[group];
            else
                atomic_add_double(means + k, sums[k] * major.inverse_norm.at[group]);
            sums[k] = 0;
        }
    }
}

/* As sum_scores. */
typedef struct {
    dummy_rows block;
    doubles residual;
    ints cluster;
    accumulator scores;
    int64_t stride, first_column;
    int count;
} score_dummies_step;

STEP(score_dummies) {
    const sweep_matrix *swept = &s->block.matrix;
    const int64_t end = smaller((i + 1) * RUN_ROWS, swept->rows);
    double sums[COLUMNS_TOGETHER] = {0};
    for (int64_t row = i * RUN_ROWS; row < end; row++) {
        double values[COLUMNS_TOGETHER] = {0};
        gather_row(&s->block, row, j, values);
        for (int which = 0; which < swept->major_count; which++)
            add_multiple_of(values, -at_or_one(swept->major[which].multiplier, row),
                            means_of(&s->block, swept->group.at[row], which, j));
        add_multiple_of(sums, s->residual.at[row], values);
        const int32_t cluster = s->cluster.at[row];
        if (row + 1 < end && s->cluster.at[row + 1] == cluster)
            continue;
        for (int k = 0; k < COLUMNS_TOGETHER; k++) {
            if (j + k < s->count)
                accumulate(s->scores, (s->first_column + j + k) * s->stride + cluster, sums[k], worker);
            sums[k] = 0;
        }
    }
}

#define FOR_EACH_DUMMY_STEP(X)                                                                               \
    X(spell_dummies, 2)                                                                                      \
    X(mix_dummies, 64)                                                                                       \
    X(multiply_dummies, 256)                                                                                 \
    X(broadcast_scores, 1)                                                                                   \
    X(find_dummy_means, 512)                                                                                 \
    X(score_dummies, 512)

#endif
