/* The values are gathered by a counting sort on the slices. With many of those it has two stages, so that its
 * counters stay in the cache: all rows go to buckets of neighbouring slices, and then each bucket is sorted
 * apart. Both keep the order of the file, and the slices' bounds come from fixed rows, so the number of
 * threads leaves no trace in any sum.
 *
 * Quantiles are exact. Within a slice, Hoare's selection goes on only into the parts that hold a wanted rank,
 * so a few quantiles take linear time. */
#include "frame/groups.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <float.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SLICES = 128, MOST_BUCKETS = 2048, SAMPLE_ROWS = 1024, SHORT_RUN = 12, TASKS = 1024 };

static int64_t slice_count(const grouped_values *gathered) {
    return gathered->groups * gathered->slices;
}

static int64_t group_size(const grouped_values *gathered, int64_t group) {
    return gathered->starts[(group + 1) * gathered->slices] - gathered->starts[group * gathered->slices];
}

static void for_each_slice(const grouped_values *gathered, range_task task, void *state) {
    const int64_t count = slice_count(gathered);
    const bool is_small = gathered->starts[count] + count < ROW_GRAIN;
    parallel_for(gathered->pool, count, is_small ? count : divide_up(count, TASKS), task, state);
}

static void sort_run(double *values, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        const double moved = values[i];
        int64_t place = i;
        for (; place > 0 && values[place - 1] > moved; place--)
            values[place] = values[place - 1];
        values[place] = moved;
    }
}

/* ---- Gathering ---- */

typedef struct {
    grouping_request asked;
    grouped_values *made;
    double bounds[MOST_SLICES]; /* the least value of each slice */
    int shift;                  /* from a slice to its bucket */
    int64_t share, buckets;
    int32_t *places;   /* for each share of the rows, and each bucket */
    int32_t *slice_of; /* for each of the values, if a bucket has several slices */
    const int32_t *bucket_ends;
    atomic_bool lacks_memory;
} gathering;

/* The bounds are quantiles of a sample. They decide only how evenly the work is shared. */
static void choose_slices(gathering *work, int64_t rows) {
    grouped_values *made = work->made;
    if (rows <= ROW_GRAIN || 2 * made->groups > MOST_SLICES)
        return;
    int32_t sampled[SAMPLE_ROWS];
    double values[SAMPLE_ROWS];
    for (int i = 0; i < SAMPLE_ROWS; i++)
        sampled[i] = (int32_t)(mix_bits((uint64_t)i) % (uint64_t)rows);
    read_numbers(work->asked.value, (row_range){sampled, 0, SAMPLE_ROWS}, values);
    int64_t known = 0;
    for (int i = 0; i < SAMPLE_ROWS; i++)
        if (!isnan(values[i]))
            values[known++] = values[i];
    sort_run(values, known);
    while (known > 0 && 2 * slice_count(made) <= MOST_SLICES)
        made->slices *= 2;
    for (int64_t i = 1; i < made->slices; i++)
        work->bounds[i] = values[i * known / made->slices];
}

/* A row that takes no part has the slice -1. */
static void read_batch(const gathering *work, row_range rows, double *values, int32_t *slices) {
    const int32_t per_group = (int32_t)work->made->slices;
    int32_t within[BATCH_ROWS] = {0};
    double passes[BATCH_ROWS];
    read_numbers(work->asked.value, rows, values);
    if (work->asked.by)
        read_codes(work->asked.by, rows, slices);
    else
        memset(slices, 0, BATCH_ROWS * sizeof *slices);
    for (int32_t step = per_group / 2; step > 0; step /= 2)
        for (int64_t i = 0; i < rows.count; i++)
            within[i] += step * (values[i] >= work->bounds[within[i] + step]);
    for (int64_t i = 0; i < rows.count; i++)
        slices[i] = slices[i] < 0 || isnan(values[i]) ? -1 : slices[i] * per_group + within[i];
    if (!work->asked.filter)
        return;
    read_numbers(work->asked.filter, rows, passes);
    for (int64_t i = 0; i < rows.count; i++)
        slices[i] = islessgreater(passes[i], 0) ? slices[i] : -1;
}

/* Counts a share's rows by bucket or, once there is room for the values, moves them there. */
static void fill_buckets(void *state, int64_t begin, int64_t end, int thread) {
    const gathering *work = state;
    const int shift = work->shift;
    double *gathered = work->made->values;
    int32_t *shared = work->places + begin / work->share * work->buckets, places[MOST_BUCKETS];
    (void)thread;
    memcpy(places, shared, (size_t)work->buckets * sizeof *places);
    for (int64_t first = begin; first < end; first += BATCH_ROWS) {
        const int64_t count = smaller(BATCH_ROWS, end - first);
        double values[BATCH_ROWS];
        int32_t slices[BATCH_ROWS];
        read_batch(work, (row_range){NULL, first, count}, values, slices);
        for (int64_t i = 0; i < count; i++) {
            if (slices[i] < 0)
                continue;
            const int32_t place = places[slices[i] >> shift]++;
            if (gathered)
                gathered[place] = values[i];
            if (gathered && shift > 0)
                work->slice_of[place] = slices[i];
        }
    }
    memcpy(shared, places, (size_t)work->buckets * sizeof *places);
}

/* Turns the counts into the places where they begin, and gives their total. */
static int32_t place_shares(const gathering *work, int64_t shares) {
    int32_t total = 0;
    for (int64_t bucket = 0; bucket < work->buckets; bucket++) {
        for (int64_t share = 0; share < shares; share++) {
            int32_t *place = &work->places[share * work->buckets + bucket];
            total += *place;
            *place = total - *place;
        }
    }
    return total;
}

/* Each slice is filled from its end, which leaves its start behind. */
static void sort_bucket(void *state, int64_t first_slice, int64_t end_slice, int thread) {
    gathering *work = state;
    const int64_t bucket = first_slice >> work->shift;
    const int32_t first = bucket > 0 ? work->bucket_ends[bucket - 1] : 0,
                  count = work->bucket_ends[bucket] - first;
    int32_t *starts = work->made->starts;
    double *unsorted = malloc((size_t)larger(count, 1) * sizeof *unsorted);
    (void)thread;
    if (!unsorted) {
        work->lacks_memory = true;
        return;
    }
    memcpy(unsorted, work->made->values + first, (size_t)count * sizeof *unsorted);
    starts[first_slice] = first;
    for (int32_t i = 0; i < count; i++)
        starts[work->slice_of[first + i]]++;
    for (int64_t slice = first_slice + 1; slice < end_slice; slice++)
        starts[slice] += starts[slice - 1];
    for (int32_t i = count - 1; i >= 0; i--)
        work->made->values[--starts[work->slice_of[first + i]]] = unsorted[i];
    free(unsorted);
}

static bool sort_by_slices(gathering *work, int64_t rows, int64_t shares) {
    grouped_values *made = work->made;
    parallel_for(made->pool, rows, work->share, fill_buckets, work);
    const size_t room = (size_t)(made->starts[slice_count(made)] = place_shares(work, shares)) + 1;
    made->values = rows_alloc(room * sizeof *made->values);
    if (!made->values || (work->shift > 0 && !(work->slice_of = rows_alloc(room * sizeof(int32_t)))))
        return false;
    parallel_for(made->pool, rows, work->share, fill_buckets, work);
    work->bucket_ends = work->places + (shares - 1) * work->buckets;
    if (work->shift == 0)
        memcpy(made->starts + 1, work->bucket_ends, (size_t)work->buckets * sizeof *made->starts);
    else
        parallel_for(made->pool, slice_count(made), (int64_t)1 << work->shift, sort_bucket, work);
    rows_free(work->slice_of, room * sizeof(int32_t));
    return !work->lacks_memory;
}

static size_t bytes_of_starts(const grouped_values *gathered) {
    return (size_t)(slice_count(gathered) + 1) * sizeof *gathered->starts;
}

bool gather_groups(const frame *data, grouping_request asked, grouped_values *made) {
    const int64_t rows = data->rows->rows;
    *made = (grouped_values){data->context->pool, asked.by ? larger(asked.by->range, 1) : 1, .slices = 1};
    gathering work = {asked, made,
                      .share = larger(ROW_GRAIN, divide_up(rows, 4 * (int64_t)pool_threads(made->pool)))};
    choose_slices(&work, rows);
    while ((work.buckets = divide_up(slice_count(made), (int64_t)1 << work.shift)) > MOST_BUCKETS)
        work.shift++;
    const int64_t shares = divide_up(rows, work.share);
    work.places = calloc((size_t)(shares * work.buckets), sizeof *work.places);
    made->starts = rows_alloc_zeros(bytes_of_starts(made));
    const bool fits = work.places && made->starts && sort_by_slices(&work, rows, shares);
    free(work.places);
    return fits;
}

void free_groups(grouped_values *gathered) {
    if (gathered->values)
        rows_free(gathered->values,
                  ((size_t)gathered->starts[slice_count(gathered)] + 1) * sizeof *gathered->values);
    rows_free(gathered->starts, bytes_of_starts(gathered));
}

/* ---- Sums and extremes ---- */

/* Of some values. The mean of equal ones is exactly their value, and their squares are exactly 0. */
typedef struct {
    double count, minimum, maximum;
    long double sum, mean, squares; /* the last are of the distances from the mean */
} moments;

static moments moments_of(const double *values, int64_t count, statistic_kind wanted) {
    moments of = {(double)count, INFINITY, -INFINITY, .sum = 0};
    for (int64_t i = 0; wanted != STATISTIC_COUNT && i < count; i++) {
        of.minimum = values[i] < of.minimum ? values[i] : of.minimum;
        of.maximum = values[i] > of.maximum ? values[i] : of.maximum;
        of.sum += isinf(values[i]) ? 0 : values[i];
    }
    of.mean = count == 0 ? 0 : of.minimum == of.maximum ? of.minimum : of.sum / of.count;
    for (int64_t i = 0; wanted == STATISTIC_SD && i < count; i++)
        of.squares += (values[i] - of.mean) * (values[i] - of.mean);
    return of;
}

/* The updating formula of Chan, Golub and LeVeque. */
static void add_moments(moments *to, const moments *added) {
    if (added->count == 0)
        return;
    const long double gap = added->mean - to->mean,
                      share = (long double)added->count / (to->count + added->count);
    to->squares += added->squares + gap * gap * to->count * share;
    to->mean += gap * share;
    to->sum += added->sum;
    to->count += added->count;
    to->minimum = fmin(to->minimum, added->minimum);
    to->maximum = fmax(to->maximum, added->maximum);
}

/* Infinite values are kept out of the sums, as they slow long doubles a hundredfold. */
static double summary_of(const moments *of, statistic_kind wanted) {
    if (wanted == STATISTIC_COUNT)
        return of->count;
    if (of->count == 0)
        return wanted == STATISTIC_SUM ? 0 : NAN;
    if (wanted == STATISTIC_MINIMUM || wanted == STATISTIC_MAXIMUM)
        return wanted == STATISTIC_MINIMUM ? of->minimum : of->maximum;
    if (isinf(of->minimum) || isinf(of->maximum))
        return wanted == STATISTIC_SD ? NAN : of->minimum + of->maximum;
    if (wanted == STATISTIC_SD)
        return of->count > 1 ? (double)sqrtl(of->squares / (of->count - 1)) : NAN;
    return (double)(wanted == STATISTIC_SUM ? of->sum : of->mean);
}

typedef struct {
    const grouped_values *gathered;
    statistic_kind wanted;
    double *out;
    moments of_slice[MOST_SLICES]; /* if a group has several */
} summarising;

static void summarise_slices(void *state, int64_t begin, int64_t end, int thread) {
    summarising *work = state;
    const int32_t *starts = work->gathered->starts;
    (void)thread;
    for (int64_t slice = begin; slice < end; slice++) {
        const moments of = moments_of(work->gathered->values + starts[slice],
                                      starts[slice + 1] - starts[slice], work->wanted);
        if (work->gathered->slices > 1)
            work->of_slice[slice] = of;
        else
            work->out[slice] = summary_of(&of, work->wanted);
    }
}

void summarise_groups(const grouped_values *gathered, statistic_kind wanted, double *out) {
    summarising work = {gathered, wanted, .out = out};
    for_each_slice(gathered, summarise_slices, &work);
    for (int64_t group = 0; gathered->slices > 1 && group < gathered->groups; group++) {
        moments *whole = &work.of_slice[group * gathered->slices];
        for (int64_t i = 1; i < gathered->slices; i++)
            add_moments(whole, whole + i);
        out[group] = summary_of(whole, wanted);
    }
}

/* ---- Quantiles ---- */

/* The quantile's place among sorted values, from 0. One that is whole but for the rounding of the probability
 * is whole, so that the quantile then equals a value. */
static double rank_of(double probability, int64_t size) {
    const double rank = (double)(size - 1) * probability, whole = (double)(int64_t)(rank + 0.5);
    return fabs(rank - whole) <= 4 * DBL_EPSILON * (double)size ? whole : rank;
}

typedef struct {
    const grouped_values *gathered;
    const double *probabilities;
    int count;
} selecting;

/* Whether a quantile of a group of that size reads a rank from `first` to before `end`. */
static bool is_wanted(const selecting *work, int64_t size, int64_t first, int64_t end) {
    int low = 0;
    for (int high = work->count; low < high;) {
        const int middle = (low + high) / 2;
        if (rank_of(work->probabilities[middle], size) > (double)(first - 1))
            high = middle;
        else
            low = middle + 1;
    }
    return low < work->count && rank_of(work->probabilities[low], size) < (double)end;
}

/* Moves the values under the bound to the front, without a branch, and gives where the others begin. */
static int64_t partition(double *values, int64_t first, int64_t end, double bound) {
    for (int64_t i = first; i < end; i++) {
        const double moved = values[i];
        values[i] = values[first];
        values[first] = moved;
        first += moved < bound;
    }
    return first;
}

/* The median of three values from scattered places. */
static double choose_pivot(const double *values, int64_t first, int64_t end) {
    double three[3];
    for (uint64_t i = 0; i < COUNT_OF(three); i++)
        three[i] = values[first + (int64_t)((mix_bits((uint64_t)(first + (end << 32)) + i) >> 32) *
                                                (uint64_t)(end - first) >>
                                            32)];
    sort_run(three, COUNT_OF(three));
    return three[1];
}

/* `values` are the group's. A pivot that is the least value splits off all that equal it. */
static void select_ranks(const selecting *work, double *values, int64_t size, int64_t first, int64_t end) {
    while (end - first > 1 && is_wanted(work, size, first, end)) {
        if (end - first <= SHORT_RUN) {
            sort_run(values + first, end - first);
            return;
        }
        const double pivot = choose_pivot(values, first, end);
        const int64_t middle = partition(values, first, end, pivot);
        select_ranks(work, values, size, first, middle);
        first = middle > first      ? middle
                : pivot == INFINITY ? end
                                    : partition(values, first, end, nextafter(pivot, INFINITY));
    }
}

static void select_in_slices(void *state, int64_t begin, int64_t end, int thread) {
    const selecting *work = state;
    const grouped_values *gathered = work->gathered;
    (void)thread;
    for (int64_t slice = begin; slice < end; slice++) {
        const int64_t group = slice / gathered->slices, start = gathered->starts[group * gathered->slices];
        select_ranks(work, gathered->values + start, group_size(gathered, group),
                     gathered->starts[slice] - start, gathered->starts[slice + 1] - start);
    }
}

void select_quantiles(const grouped_values *gathered, const double *probabilities, int count) {
    for_each_slice(gathered, select_in_slices, &(selecting){gathered, probabilities, count});
}

double group_quantile(const grouped_values *selected, int64_t group, double probability) {
    const int64_t size = group_size(selected, group);
    if (size == 0)
        return NAN;
    const double rank = rank_of(probability, size), share = rank - (double)(int64_t)rank;
    const double *below = selected->values + selected->starts[group * selected->slices] + (int64_t)rank;
    return share == 0 || below[0] == below[1] ? below[0] : (1 - share) * below[0] + share * below[1];
}
