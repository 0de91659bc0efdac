/* scale() and poly(): the polynomials in x that are orthonormal over the rows that pass the filter and have
 * an x, each repeated by its frequency weight. With q(-1) = 0 and q(0) = 1, they follow from
 *
 *   norm(k+1) q(k+1) = (x - centre(k)) q(k) - norm(k) q(k-1)
 *
 * where centre(k) is the mean of x q(k)^2, and norm(k+1) gives q(k+1) a mean square of 1. scale() is q(1)
 * with a variance of 1; R's poly() is q(k) with a sum of squares of 1. */
#include "base/error.h"
#include "base/numbers.h"
#include "frame/kinds/kinds.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A norm below these shares of the mean, or of the first norm, is rounding. */
#define LEAST_FIRST_NORM 1e-11
#define LEAST_LATER_NORM 1e-7

typedef struct {
    int degree;
    double multiple; /* of q(degree), which gives the column */
    struct {
        double centre, norm;
    } at[];
} polynomial;

/* For at most BATCH_ROWS values, a degree at a time. */
CLONED_FOR("avx2")
static void evaluate(const polynomial *of, const double *restrict x, int64_t count, double *restrict q) {
    double earlier[BATCH_ROWS] = {0};
    for (int64_t i = 0; i < count; i++)
        q[i] = 1;
    for (int k = 0; k < of->degree; k++) {
        for (int64_t i = 0; i < count; i++) {
            const double next =
                ((x[i] - of->at[k].centre) * q[i] - of->at[k].norm * earlier[i]) / of->at[k + 1].norm;
            earlier[i] = q[i];
            q[i] = next;
        }
    }
}

/* By the derivative of the recurrence. */
static double slope_at(const polynomial *of, double x) {
    double earlier = 0, value = 1, earlier_slope = 0, slope = 0;
    for (int k = 0; k < of->degree; k++) {
        const double distance = x - of->at[k].centre, norm = of->at[k].norm, next_norm = of->at[k + 1].norm;
        const double next = (distance * value - norm * earlier) / next_norm,
                     next_slope = (value + distance * slope - norm * earlier_slope) / next_norm;
        earlier = value;
        value = next;
        earlier_slope = slope;
        slope = next_slope;
    }
    return slope;
}

typedef struct {
    node base;            /* its input is x */
    int degree;           /* 0 for scale() */
    node *counts, *lower; /* the second is of one degree less, if that is 1 or more */
    const polynomial *polynomial;
} scaled_value;

typedef struct {
    double count, squares, moment; /* sums of 1, of q^2 and of (x - centre(0)) q^2 */
} moments;

typedef struct {
    const scaled_value *scaled;
    moments *by_range; /* added up in order, so that the threads leave no trace */
} measuring;

/* Rows that do not count get a count of 0, and an x that is finite. */
static inline void read_counted(const scaled_value *scaled, row_range rows, double *restrict x,
                                double *restrict counts) {
    read_numbers(scaled->base.left, rows, x);
    if (scaled->counts)
        read_numbers(scaled->counts, rows, counts);
    for (int64_t i = 0; i < rows.count; i++) {
        const double count = scaled->counts ? counts[i] : 1;
        const bool is_counted = (isfinite(x[i]) != 0) & (isfinite(count) != 0) & isgreater(count, 0);
        counts[i] = is_counted ? count : 0;
        x[i] = is_counted ? x[i] : scaled->polynomial->at[0].centre;
    }
}

/* Each place in a batch has sums of its own, so that no addition waits for the last. */
CLONED_FOR("avx2") static void measure_range(void *state, int64_t begin, int64_t end, int thread) {
    const measuring *work = state;
    const polynomial *so_far = work->scaled->polynomial;
    double count[BATCH_ROWS] = {0}, squares[BATCH_ROWS] = {0}, products[BATCH_ROWS] = {0};
    (void)thread;
    for (int64_t first = begin; first < end; first += BATCH_ROWS) {
        const row_range rows = {NULL, first, smaller(BATCH_ROWS, end - first)};
        double x[BATCH_ROWS], q[BATCH_ROWS], counts[BATCH_ROWS];
        read_counted(work->scaled, rows, x, counts);
        evaluate(so_far, x, rows.count, q);
        for (int64_t i = 0; i < rows.count; i++) {
            count[i] += counts[i];
            squares[i] += counts[i] * q[i] * q[i];
            products[i] += counts[i] * (x[i] - so_far->at[0].centre) * q[i] * q[i];
        }
    }
    moments sums = {0};
    for (int i = 0; i < BATCH_ROWS; i++)
        sums = (moments){sums.count + count[i], sums.squares + squares[i], sums.moment + products[i]};
    work->by_range[begin / ROW_GRAIN] = sums;
}

static moments measure(const frame *data, measuring *work) {
    parallel_for(data->context->pool, data->rows->rows, ROW_GRAIN, measure_range, work);
    moments total = {0};
    for (int64_t i = 0; i < divide_up(data->rows->rows, ROW_GRAIN); i++) {
        total.count += work->by_range[i].count;
        total.squares += work->by_range[i].squares;
        total.moment += work->by_range[i].moment;
    }
    return total;
}

/* One pass for each degree that the lower polynomial lacks. False if x has too few values for it. */
static bool find_recurrence(const frame *data, measuring *work, polynomial *made, int degree) {
    const scaled_value *lower = (const scaled_value *)work->scaled->lower;
    const int known = lower && lower->base.is_resolved ? degree : 0;
    if (known > 0)
        memcpy(made->at, lower->polynomial->at, (size_t)known * sizeof *made->at);
    for (int k = known; k <= degree; k++) {
        made->degree = k;
        made->at[k].norm = 1;
        const moments sums = measure(data, work);
        made->at[k].norm = sqrt(sums.squares / sums.count);
        made->at[k].centre = made->at[0].centre + sums.moment / sums.squares;
        made->multiple = work->scaled->degree > 0 ? 1 / sqrt(sums.count) : sqrt(1 - 1 / sums.count);
        const double least = k == 0   ? 0
                             : k == 1 ? LEAST_FIRST_NORM * fabs(made->at[0].centre)
                                      : LEAST_LATER_NORM * made->at[1].norm;
        if (!(made->at[k].norm > least))
            return false;
    }
    return true;
}

static fereg_status find_polynomial(frame *data, node *self, fereg_error *error) {
    scaled_value *scaled = (scaled_value *)self;
    TRY(resolve_node(data, scaled->counts, error));
    const int degree = (int)larger(scaled->degree, 1);
    polynomial *made = region_alloc(&data->memory, 1, sizeof *made + (size_t)(degree + 1) * sizeof *made->at);
    measuring work = {scaled, calloc((size_t)divide_up(data->rows->rows, ROW_GRAIN), sizeof(moments))};
    scaled->polynomial = made;
    const bool has_memory = made && work.by_range,
               is_found = has_memory && find_recurrence(data, &work, made, degree);
    free(work.by_range);
    if (!has_memory)
        return FAIL_NO_MEMORY(error);
    return is_found ? FEREG_OK
                    : FAIL(error, FEREG_BAD_DATA, "%s needs at least %d different values of %s",
                           scaled->degree > 0 ? "poly()" : "scale()", degree + 1,
                           self->left->name ? self->left->name : "its argument");
}

static void read_polynomial(const node *self, row_range rows, double *out) {
    const polynomial *found = ((const scaled_value *)self)->polynomial;
    double x[BATCH_ROWS];
    read_numbers(self->left, rows, x);
    evaluate(found, x, rows.count, out);
    for (int64_t i = 0; i < rows.count; i++)
        out[i] *= found->multiple;
}

static bool differentiate(const node *self, direction_of_change along, row_range rows, double *out) {
    const polynomial *found = ((const scaled_value *)self)->polynomial;
    double x[BATCH_ROWS];
    if (!read_slopes(self->left, along, rows, out))
        return false;
    read_numbers(self->left, rows, x);
    for (int64_t i = 0; i < rows.count; i++)
        out[i] *= found->multiple * slope_at(found, x[i]);
    return true;
}

/* Once its coefficients are found, a polynomial is a function of x in the same row. */
node *scaled_node(frame *data, node *value, int degree, node *counts) {
    static const node_kind KIND = {sizeof(scaled_value), .resolve = find_polynomial,
                                   .read_numbers = read_polynomial, .read_slopes = differentiate};
    const scaled_value wanted = {{&KIND, value, .key = key_with(counts, degree)},
                                 degree,
                                 counts,
                                 .lower = degree > 1 ? scaled_node(data, value, degree - 1, counts) : NULL};
    return intern_node(data, &wanted.base);
}

bool is_scaled(const node *value) {
    return value->kind->resolve == find_polynomial;
}
