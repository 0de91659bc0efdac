/* Steps that store columns, combine them and sum their scores. */
#ifndef FEREG_DEVICE_STEPS_COLUMNS_H
#define FEREG_DEVICE_STEPS_COLUMNS_H

#include "device/steps/step.h"

/* A column is stored as (x - shift) * scale * root of the weight, where the weights' mean is 1. */
enum { MOMENT_MEAN, MOMENT_SHIFT, MOMENT_SCALE, MOMENT_CENTRED_SQUARES, MOMENT_STORED_SQUARES, MOMENTS };

typedef struct {
    reals distances;
    doubles values;
    double origin;
} widen_floats_step;

STEP(widen_floats) {
    s->values.at[i] = s->origin + real_at(s->distances, i);
}

/* Puts the rows in order, and sums their distances from the first, which are exact zeros in a constant
 * column. `ordered` is `raw` where there is no order. */
typedef struct {
    doubles raw, ordered, root_weight;
    ints order;
    accumulator sums; /* signed, absolute */
    int64_t rows;
} sum_distances_step;

STEP(sum_distances) {
    const double first = s->raw.at[source_row(s->order, 0)];
    double signed_sum = 0, absolute_sum = 0;
    WALK_BATCHES(start, i, s->rows) {
        double values[WALK_BATCH];
        for (int k = 0; k < WALK_BATCH; k++) {
            const int64_t row = row_in_batch(start, k, s->rows);
            const double root = at_or_one(s->root_weight, row) * is_in_batch(start, k, s->rows);
            if (s->order.at)
                READ_SOON(s->raw.at + s->order.at[smaller(row + (int64_t)2 * WALK_ROWS, s->rows - 1)]);
            values[k] = s->raw.at[source_row(s->order, row)];
            signed_sum += root * root * (values[k] - first);
            absolute_sum += root * root * fabs(values[k] - first);
        }
        for (int k = 0; s->order.at && k < WALK_BATCH; k++)
            if (is_in_batch(start, k, s->rows))
                s->ordered.at[start + (int64_t)k * STEP_LANES] = values[k];
    }
    accumulate_together(s->sums, 0, signed_sum, worker);
    accumulate_together(s->sums, 1, absolute_sum, worker);
}

/* The scale is a power of two, so it rounds nothing. */
typedef struct {
    doubles ordered, sums, moments;
    int64_t rows;
    double shift; /* NaN for the mean */
} choose_scale_step;

STEP(choose_scale) {
    const double mean = s->ordered.at[i] + s->sums.at[0] / (double)s->rows;
    const double shift = isnan(s->shift) ? mean : s->shift;
    const double size = s->sums.at[1] / (double)s->rows + fabs(mean - shift);
    s->moments.at[MOMENT_MEAN] = mean;
    s->moments.at[MOMENT_SHIFT] = shift;
    s->moments.at[MOMENT_SCALE] = size > 1e-300 && size < 1e300 ? ldexp(1.0, -ilogb(size)) : 1;
}

typedef struct {
    doubles ordered, root_weight, moments;
    reals stored;
    accumulator sums; /* centred, stored */
    int64_t rows;
} store_column_step;

STEP(store_column) {
    const double mean = s->moments.at[MOMENT_MEAN], shift = s->moments.at[MOMENT_SHIFT];
    const double scale = s->moments.at[MOMENT_SCALE];
    double centred_squares = 0, stored_squares = 0;
    WALK_BATCHES(first, i, s->rows) {
        double stored[WALK_BATCH];
        for (int k = 0; k < WALK_BATCH; k++) {
            const int64_t row = row_in_batch(first, k, s->rows);
            const bool is_row = is_in_batch(first, k, s->rows);
            const double factor = scale * at_or_one(s->root_weight, row),
                         value = is_row ? s->ordered.at[row] : 0;
            const double centred = is_row ? (value - mean) * factor : 0;
            stored[k] = is_row ? (value - shift) * factor : 0;
            centred_squares += centred * centred;
            stored_squares += stored[k] * stored[k];
        }
        for (int k = 0; k < WALK_BATCH; k++)
            if (is_in_batch(first, k, s->rows))
                set_real(s->stored, first + (int64_t)k * STEP_LANES, stored[k]);
    }
    accumulate_together(s->sums, 0, centred_squares, worker);
    accumulate_together(s->sums, 1, stored_squares, worker);
}

/* A masked row has lost its value. */
STEP_FUNCTION double unweighted(reals stored, doubles root_weight, int64_t row) {
    const double root = at_or_one(root_weight, row);
    return root > 0 ? real_at(stored, row) / root : 0;
}

/* out[order] = stored * unit / root of the weight + added, which may be absent, or be `out`. */
typedef struct {
    reals stored;
    doubles root_weight, out;
    ints order;
    double unit;
    doubles added;
} restore_column_step;

STEP(restore_column) {
    const double added = s->added.at ? s->added.at[i] : 0;
    s->out.at[source_row(s->order, i)] = unweighted(s->stored, s->root_weight, i) * s->unit + added;
}

typedef struct {
    reals from, to;
    doubles old_root, new_root;
} reweigh_column_step;

STEP(reweigh_column) {
    set_real(s->to, i, unweighted(s->from, s->old_root, i) * at_or_one(s->new_root, i));
}

typedef struct {
    reals stored;
    doubles change, root_weight;
    double scale;
} add_to_column_step;

STEP(add_to_column) {
    set_real(s->stored, i, real_at(s->stored, i) + s->change.at[i] * s->scale * at_or_one(s->root_weight, i));
}

typedef struct {
    doubles a, b, root_weight, largest;
} find_largest_gap_step;

STEP(find_largest_gap) {
    const double root = s->root_weight.at[i],
                 gap = root > 0 ? fabs(at_or_one(s->a, i) - (s->b.at ? s->b.at[i] : 0)) / root : 0;
    raise_to(s->largest.at, gap);
}

typedef struct {
    column_block block;
    double weights[BLOCK_COLUMNS];
    bool adds; /* to what `out` holds */
    doubles out;
    accumulator squares;
    int64_t rows;
} combine_columns_step;

STEP(combine_columns) {
    double squares = 0;
    WALK_BATCHES(first, i, s->rows) {
        double sums[WALK_BATCH];
        for (int k = 0; k < WALK_BATCH; k++)
            sums[k] =
                s->adds && is_in_batch(first, k, s->rows) ? s->out.at[row_in_batch(first, k, s->rows)] : 0;
        for (int column = 0; column < s->block.count; column++)
            for (int k = 0; k < WALK_BATCH; k++)
                sums[k] +=
                    s->weights[column] * real_at(s->block.columns[column], row_in_batch(first, k, s->rows));
        for (int k = 0; k < WALK_BATCH; k++) {
            if (is_in_batch(first, k, s->rows)) {
                s->out.at[first + (int64_t)k * STEP_LANES] = sums[k];
                squares += sums[k] * sums[k];
            }
        }
    }
    accumulate_together(s->squares, 0, squares, worker);
}

/* Adds residual * column j to each row's cluster, a thread tile at a time. */
typedef struct {
    column_block block;
    doubles residual;
    ints cluster;
    accumulator scores; /* column by column, `stride` apart */
    int64_t rows, stride, first_column;
    bool are_sorted; /* the clusters; then a range shares only its first and last with others */
} sum_scores_step;

STEP_FUNCTION void load_scores(const sum_scores_step *s, reals column, int64_t first, double *products,
                               int32_t *clusters) {
    const bool is_whole = first + THREAD_TILE <= s->rows;
    for (int r = 0; is_whole && r < THREAD_TILE; r++) {
        products[r] = s->residual.at[first + r] * real_at(column, first + r);
        clusters[r] = s->cluster.at[first + r];
    }
    for (int r = 0; !is_whole && r < THREAD_TILE; r++) {
        const int64_t row = smaller(first + r, s->rows - 1);
        products[r] = first + r < s->rows ? s->residual.at[row] * real_at(column, row) : 0;
        clusters[r] = s->cluster.at[row];
    }
}

STEP_OVER_RANGE(sum_scores) {
    const int64_t offset = (s->first_column + j) * s->stride;
    accumulator scores = s->scores;
    double sum = 0;
    for (int64_t i = begin; i < end; i++) {
        double products[THREAD_TILE];
        int32_t clusters[THREAD_TILE + 1];
        load_scores(s, s->block.columns[j], i * THREAD_TILE, products, clusters);
        clusters[THREAD_TILE] = i + 1 < end ? s->cluster.at[(i + 1) * THREAD_TILE] : -1;
        for (int r = 0; r < THREAD_TILE; r++) {
            sum += products[r];
            if (clusters[r + 1] == clusters[r])
                continue;
            accumulate(i + 1 < end ? scores : s->scores, offset + clusters[r], sum, worker);
            scores.is_shared = scores.is_shared && !s->are_sorted;
            sum = 0;
        }
    }
}

/* A slot's score plus the Bartlett-weighted scores of its unit's other slots, which lie around it. */
typedef struct {
    doubles scores, smoothed;
    ints time, unit; /* per slot; `unit` may be absent */
    int64_t slots, stride;
    int lag;
} smooth_scores_step;

STEP(smooth_scores) {
    const double *scores = s->scores.at + j * s->stride;
    double sum = scores[i];
    for (int way = -1; way <= 1; way += 2) {
        for (int64_t slot = i + way; slot >= 0 && slot < s->slots; slot += way) {
            const int32_t gap = way * (s->time.at[slot] - s->time.at[i]);
            if (gap > s->lag || (s->unit.at && s->unit.at[slot] != s->unit.at[i]))
                break;
            sum += (1 - gap / (s->lag + 1.0)) * scores[slot];
        }
    }
    s->smoothed.at[j * s->stride + i] = sum;
}

#define FOR_EACH_COLUMN_STEP(X)                                                                              \
    X(widen_floats, 1)                                                                                       \
    X(sum_distances, 32)                                                                                     \
    X(choose_scale, 1)                                                                                       \
    X(store_column, 32)                                                                                      \
    X(restore_column, 1)                                                                                     \
    X(reweigh_column, 1)                                                                                     \
    X(add_to_column, 1)                                                                                      \
    X(find_largest_gap, 1)                                                                                   \
    X(combine_columns, 64)                                                                                   \
    X(sum_scores, 8)                                                                                         \
    X(smooth_scores, 1)

#endif
