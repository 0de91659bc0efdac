/* Steps that find the leverage of each row, and of each cluster. The maths and the names are in
 * solve/minor_products.h, solve/leverage.c and solve/cluster_blocks.h. */
#ifndef FEREG_DEVICE_STEPS_LEVERAGE_H
#define FEREG_DEVICE_STEPS_LEVERAGE_H

#include "device/steps/cell_products.h"
#include "device/steps/resampling.h"
#include "device/sweep.h"

/* Adds to each cell of `left` the part of its entry of S^- c that comes from the cells of `right`. There c is
 * `on_right` times the group's inverse norm, which may be absent. */
typedef struct {
    sparse_cells left, right;
    doubles on_right, inverse_norm, inverse, solved;
    int64_t size;
} solve_cells_step;

STEP(solve_cells) {
    const int32_t group = s->left.group.at[i], end = s->right.start.at[group + 1];
    const double *row = s->inverse.at + (s->left.first + s->left.level.at[i]) * s->size + s->right.first;
    double sum = 0;
    for (int32_t cell = s->right.start.at[group]; cell < end; cell++)
        sum += row[s->right.level.at[cell]] * s->on_right.at[cell];
    s->solved.at[i] += sum * at_or_one(s->inverse_norm, group);
}

/* A row that is closer than this to a leverage of 1 is fitted exactly. */
#define LEAST_COMPLEMENT 1e-9

/* Divides each residual by 1 - h, or by its root, and makes it 0 where h is 1. */
typedef struct {
    doubles residual, of_effects, of_regressors; /* the second may be absent */
    bool takes_root;
    double error;        /* of the regressors' part, as a share of it */
    doubles root_copies; /* a row stands for mean_copies times the square of this; absent for one */
    double mean_copies;
} inflate_residuals_step;

STEP(inflate_residuals) {
    const double copies =
        s->root_copies.at ? s->mean_copies * s->root_copies.at[i] * s->root_copies.at[i] : 1;
    const double part = s->of_regressors.at[i] / copies;
    const double complement = 1 - part - (s->of_effects.at ? s->of_effects.at[i] / copies : 0);
    if (complement < LEAST_COMPLEMENT + s->error * part)
        s->residual.at[i] = 0;
    else
        s->residual.at[i] /= s->takes_root ? sqrt(complement) : complement;
}

/* ---- Clusters ---- */

/* A term of which Gram-Schmidt leaves less than this share of the squares is only rounding. */
#define ROUNDING_SHARE_LEFT 1e-16

typedef struct {
    doubles squares, before;
} invert_what_is_left_step;

STEP(invert_what_is_left) {
    s->squares.at[i] = s->squares.at[i] > ROUNDING_SHARE_LEFT * s->before.at[i] ? 1 / s->squares.at[i] : 0;
}

/* Adds a small matrix times `count` long rows to other such rows. Entry (j, k) of the matrix is at j * down +
 * k * across. */
typedef struct {
    doubles weights;
    int64_t down, across;
    doubles rows;
    int count;
    doubles sums;
    int64_t length;
} combine_rows_step;

STEP(combine_rows) {
    double sum = 0;
    for (int k = 0; k < s->count; k++)
        sum += s->weights.at[j * s->down + k * s->across] * s->rows.at[k * s->length + i];
    s->sums.at[j * s->length + i] += sum;
}

/* A sparse matrix with a row for each cluster. Its entries are by cluster, and then by rising column. */
typedef struct {
    int32_t clusters, width, entries;
    ints start; /* per cluster, and then the number of entries */
    ints cluster, column;
    doubles values;
} sparse_sums;

/* Cluster i's entries are its sums on the regressors, and then `unit` times those in each term's cells. */
typedef struct {
    sparse_sums made;
    int regressors, terms;
    double unit;
    doubles on_regressors, on_cells[MAX_TERMS];
    sparse_cells cells[MAX_TERMS];
} list_cluster_sums_step;

STEP_FUNCTION void set_entry(const sparse_sums *made, int64_t entry, int64_t cluster, int32_t column,
                             double value) {
    made->cluster.at[entry] = (int32_t)cluster;
    made->column.at[entry] = column;
    made->values.at[entry] = value;
}

STEP(list_cluster_sums) {
    int64_t entry = i * s->regressors;
    for (int k = 0; k < s->terms; k++)
        entry += s->cells[k].start.at[i];
    for (int k = 0; k < s->regressors; k++)
        set_entry(&s->made, entry++, i, k, s->on_regressors.at[(int64_t)k * s->made.clusters + i]);
    for (int k = 0; k < s->terms; k++) {
        const sparse_cells *cells = &s->cells[k];
        for (int32_t cell = cells->start.at[i]; cell < cells->start.at[i + 1]; cell++)
            set_entry(&s->made, entry++, i, s->regressors + cells->first + cells->level.at[cell],
                      s->unit * s->on_cells[k].at[cell]);
    }
    s->made.start.at[i + 1] = (int32_t)entry;
}

/* Uniform from -2 to 2. */
typedef struct {
    doubles probe;
} draw_probe_step;

STEP(draw_probe) {
    s->probe.at[i] = (double)(int64_t)random_bits(1, (uint64_t)i) * 0x1p-62;
}

typedef struct {
    doubles squares;
    double limit;
    ints is_left;
    doubles is_complete;
} judge_probe_step;

STEP(judge_probe) {
    const bool is_complete = s->squares.at[i] <= s->limit;
    s->is_left.at[i] = !is_complete;
    s->is_complete.at[i] = is_complete;
}

#define FOR_EACH_LEVERAGE_STEP(X)                                                                            \
    X(solve_cells, 32)                                                                                       \
    X(inflate_residuals, 2)                                                                                  \
    X(invert_what_is_left, 1)                                                                                \
    X(combine_rows, 4) X(list_cluster_sums, 32) X(draw_probe, 2) X(judge_probe, 1)

#endif
