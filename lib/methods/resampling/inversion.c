/* The bootstrap's confidence interval is the set of null values that its test does not reject.
 *
 * Name a null value by the sample's t against it. A draw's statistic is then n(t) / sqrt(v(t)), with n linear
 * and v quadratic, so it exceeds |t| where the quartic n(t)^2 - t^2 v(t) is positive. The p-value is the
 * share of positive quartics: a step function that moves at their roots. It need not fall steadily with |t|,
 * so a search could stop at a wrong end. Instead all roots are found, and passed in order. */
#include "methods/resampling/inversion.h"

#include <math.h>
#include <stdlib.h>

/* An interval that holds so large a t has no end. */
#define ENDLESS_T 1e12

#define ROOT_ACCURACY 1e-13

enum { DEGREE = 4, DRAWS_PER_TASK = 256 };

typedef struct {
    int degree;
    double of_power[DEGREE + 1];
} polynomial;

static polynomial excess_of(const drawn_statistic *draw) {
    const double *estimate = draw->estimate, *variance = draw->variance;
    return (polynomial){DEGREE,
                        {estimate[0] * estimate[0], 2 * estimate[0] * estimate[1],
                         estimate[1] * estimate[1] - variance[0], -variance[1], -variance[2]}};
}

static bool is_positive(const polynomial *curve, double t) {
    double value = 0;
    for (int power = curve->degree; power >= 0; power--)
        value = value * t + curve->of_power[power];
    return value > 0;
}

double drawn_size(const drawn_statistic *draw, double t) {
    const double estimate = fabs(draw->estimate[0] + draw->estimate[1] * t);
    const double variance = draw->variance[0] + (draw->variance[1] + draw->variance[2] * t) * t;
    return estimate == 0 ? 0 : variance > 0 ? estimate / sqrt(variance) : INFINITY;
}

double bootstrap_p_value(const drawn_statistic *draws, int count, double t) {
    int exceeding = 0;
    for (int i = 0; i < count; i++) {
        polynomial excess = excess_of(&draws[i]);
        exceeding += is_positive(&excess, t);
    }
    return (double)exceeding / count;
}

static double bisect(const polynomial *curve, double low, double high) {
    bool starts_positive = is_positive(curve, low);
    while (high - low > ROOT_ACCURACY * (1 + fabs(low))) {
        double middle = (low + high) / 2;
        if (is_positive(curve, middle) == starts_positive)
            low = middle;
        else
            high = middle;
    }
    return (low + high) / 2;
}

/* Where the sign changes, rising: at most once between two such points of the derivative. */
static int find_roots(const polynomial *curve, double *roots) {
    polynomial slope = {.degree = curve->degree - 1};
    for (int power = 1; power <= curve->degree; power++)
        slope.of_power[power - 1] = power * curve->of_power[power];
    double ends[DEGREE + 1] = {-ENDLESS_T};
    int turns = slope.degree > 0 ? find_roots(&slope, ends + 1) : 0, count = 0;
    ends[turns + 1] = ENDLESS_T;
    for (int i = 0; i <= turns; i++)
        if (is_positive(curve, ends[i]) != is_positive(curve, ends[i + 1]))
            roots[count++] = bisect(curve, ends[i], ends[i + 1]);
    return count;
}

typedef struct {
    double t;
    int change; /* in the number of draws that exceed; 0 in an unused entry */
} crossing;

typedef struct {
    const drawn_statistic *draws;
    crossing *crossings; /* DEGREE for each draw */
} crossing_search;

static void find_crossings(void *state, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const crossing_search *search = state;
    for (int64_t i = begin; i < end; i++) {
        polynomial excess = excess_of(&search->draws[i]);
        double roots[DEGREE];
        int count = find_roots(&excess, roots), change = is_positive(&excess, -ENDLESS_T) ? -1 : 1;
        for (int j = 0; j < count; j++, change = -change)
            search->crossings[i * DEGREE + j] = (crossing){roots[j], change};
    }
}

static int compare_crossings(const void *first, const void *second) {
    const crossing *a = first, *b = second;
    return a->t != b->t ? (a->t > b->t) - (a->t < b->t) : a->change - b->change;
}

fereg_interval accepted_statistics(algebra *memory, const drawn_statistic *draws, int count,
                                   double significance) {
    fereg_interval accepted = {NAN, NAN};
    crossing *crossings = algebra_alloc(memory, count, DEGREE * sizeof *crossings);
    if (!crossings)
        return accepted;
    parallel_for(memory->pool, count, DRAWS_PER_TASK, find_crossings, &(crossing_search){draws, crossings});
    size_t used = 0;
    for (size_t i = 0; i < (size_t)count * DEGREE; i++)
        if (crossings[i].change != 0)
            crossings[used++] = crossings[i];
    qsort(crossings, used, sizeof *crossings, compare_crossings);

    double exceeding = round(bootstrap_p_value(draws, count, -ENDLESS_T) * count);
    for (size_t i = 0; i <= used; i++) {
        if (exceeding / count > significance) {
            if (isnan(accepted.low))
                accepted.low = i > 0 ? crossings[i - 1].t : -INFINITY;
            accepted.high = i < used ? crossings[i].t : INFINITY;
        }
        exceeding += i < used ? crossings[i].change : 0;
    }
    return accepted;
}
