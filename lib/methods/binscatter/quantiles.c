#include "methods/binscatter/quantiles.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_ROWS = 512 };

typedef struct {
    double value, weight;
} point;

/* Some of the points, which come after `weight_before` in sorted order. */
typedef struct {
    point *begin, *end;
    double weight_before;
} point_range;

static int64_t list_points(const problem *rows, const number_source *column, const uint8_t *kept,
                           point *points) {
    int64_t count = 0;
    for (int64_t first = 0; first < rows->rows; first += BLOCK_ROWS) {
        const int64_t length = smaller(BLOCK_ROWS, rows->rows - first);
        double values[BLOCK_ROWS], weights[BLOCK_ROWS];
        column->fill(column->state, first, length, values);
        if (rows->weights)
            rows->weights->fill(rows->weights->state, first, length, weights);
        for (int64_t i = 0; i < length; i++)
            if (!kept || kept[first + i])
                points[count++] = (point){values[i], rows->weights ? weights[i] : 1};
    }
    return count;
}

/* Moves the points under a bound to the front. Gives the rest. */
static point_range split_at(point_range range, double bound) {
    point *next = range.begin;
    for (point *at = range.begin; at < range.end; at++) {
        const point moved = *at;
        if (moved.value < bound) {
            *at = *next;
            *next++ = moved;
            range.weight_before += moved.weight;
        }
    }
    return (point_range){next, range.end, range.weight_before};
}

/* Quickselect for all the ends at once: bins[k].share holds the weight at which bin k is to end. */
static void find_ends(point_range range, quantile_bin *bins, int count) {
    if (count <= 0)
        return;
    assert(range.begin < range.end);
    const uint64_t size = (uint64_t)(range.end - range.begin);
    const double pivot = range.begin[mix_bits(size) % size].value;
    const point_range tied = split_at(range, pivot), above = split_at(tied, nextafter(pivot, INFINITY));
    int low = 0;
    while (low < count && tied.begin > range.begin && bins[low].share <= tied.weight_before)
        low++;
    int high = low;
    while (high < count && (above.begin == above.end || bins[high].share <= above.weight_before))
        bins[high++].at_most = pivot;
    find_ends((point_range){range.begin, tied.begin, range.weight_before}, bins, low);
    find_ends(above, bins + high, count - high);
}

/* find_ends has left the points in the order of their bins. */
static int describe_bins(const point *at, const point *end, double total, quantile_bin *bins, int count) {
    int filled = 0;
    for (int k = 0; k < count; k++) {
        const double at_most = k == count - 1 ? INFINITY : bins[k].at_most;
        double weight = 0, sum = 0;
        for (; at < end && at->value <= at_most; at++) {
            weight += at->weight;
            sum += at->weight * at->value;
        }
        const double above = filled > 0 ? bins[filled - 1].at_most : -INFINITY;
        if (weight > 0)
            bins[filled++] = (quantile_bin){above, at_most, weight / total, sum / weight};
    }
    return filled;
}

fereg_status cut_into_bins(const problem *rows, const number_source *column, const uint8_t *kept,
                           quantile_bin *bins, int *count, fereg_error *error) {
    const size_t bytes = (size_t)rows->rows * sizeof(point);
    point *points = rows_alloc(bytes);
    if (!points)
        return FAIL_NO_MEMORY(error);
    point *end = points + list_points(rows, column, kept, points);
    double total = 0;
    for (const point *at = points; at < end; at++)
        total += isfinite(at->value) ? at->weight : NAN;
    *count = isnan(total) ? 0 : *count;
    for (int k = 0; k < *count; k++)
        bins[k].share = total * (k + 1) / *count;
    find_ends((point_range){points, end, 0}, bins, *count - 1);
    *count = describe_bins(points, end, total, bins, *count);
    rows_free(points, bytes);
    return FEREG_OK;
}

static int compare_with_bin(const void *value, const void *bin) {
    const double x = *(const double *)value;
    return (x > ((const quantile_bin *)bin)->at_most) - (x <= ((const quantile_bin *)bin)->above);
}

void average_in_bins(const problem *rows, const number_source *column, const uint8_t *kept,
                     const quantile_bin *bins, int count, const number_source *other, double *means) {
    double total = 0;
    memset(means, 0, (size_t)count * sizeof *means);
    for (int64_t first = 0; first < rows->rows; first += BLOCK_ROWS) {
        const int64_t length = smaller(BLOCK_ROWS, rows->rows - first);
        double values[BLOCK_ROWS], others[BLOCK_ROWS], weights[BLOCK_ROWS];
        column->fill(column->state, first, length, values);
        other->fill(other->state, first, length, others);
        if (rows->weights)
            rows->weights->fill(rows->weights->state, first, length, weights);
        for (int64_t i = 0; i < length; i++) {
            if (kept && !kept[first + i])
                continue;
            const quantile_bin *bin =
                bsearch(&values[i], bins, (size_t)count, sizeof *bins, compare_with_bin);
            const double weight = rows->weights ? weights[i] : 1;
            assert(bin);
            means[bin - bins] += weight * others[i];
            total += weight;
        }
    }
    for (int k = 0; k < count; k++)
        means[k] /= total * bins[k].share;
}
