/* The values are gathered by a counting sort on the slices. With many of those it has two stages, so that its
 * counters stay in the cache: all rows go to buckets of neighbouring slices, and then each bucket is sorted
 * apart. Both keep the order of the file, and the slices' bounds come from fixed rows, so the number of
 * threads leaves no trace in any sum.
 *
 * Quantiles are exact. Within a slice, Hoare's selection goes on only into the parts that hold a wanted share
 * of the weight, so a few quantiles take linear time. */
#include "frame/groups.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "frame/node.h"

#include <assert.h>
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

/* Neighbouring values, with their weights or NULL. */
typedef struct {
    double *values, *weights;
    int64_t count;
} run;

static run part_of(run whole, int64_t first, int64_t end) {
    return (run){whole.values + first, whole.weights ? whole.weights + first : NULL, end - first};
}

static run slice_at(const grouped_values *gathered, int64_t slice) {
    return part_of((run){gathered->values, .weights = gathered->weights}, gathered->starts[slice],
                   gathered->starts[slice + 1]);
}

static double weight_at(run of, int64_t i) {
    return of.weights ? of.weights[i] : 1;
}

static long double weight_of(run of) {
    long double sum = of.weights ? 0 : of.count;
    for (int64_t i = 0; of.weights && i < of.count; i++)
        sum += of.weights[i];
    return sum;
}

static inline void exchange(double *numbers, int64_t a, int64_t b) {
    const double moved = numbers[a];
    numbers[a] = numbers[b];
    numbers[b] = moved;
}

static inline void exchange_in(run of, int64_t a, int64_t b) {
    exchange(of.values, a, b);
    if (of.weights)
        exchange(of.weights, a, b);
}

static void sort_run(run of) {
    for (int64_t i = 1; i < of.count; i++)
        for (int64_t place = i; place > 0 && of.values[place - 1] > of.values[place]; place--)
            exchange_in(of, place - 1, place);
}

/* A binary search without branches. Each step is taken for all values, which gives vector code. */
CLONED_FOR("avx2")
void count_bounds_below(const double *bounds, int32_t bound_count, const int32_t *sets, const double *values,
                        int64_t count, int32_t *out) {
    int64_t below[BATCH_ROWS];
    for (int64_t i = 0; i < count; i++)
        below[i] = sets ? (int64_t)sets[i] * bound_count : 0;
    for (int64_t open = bound_count + 1; open > 1; open -= open / 2)
        for (int64_t i = 0; i < count; i++)
            below[i] += open / 2 & -(int64_t)(values[i] > bounds[below[i] + open / 2 - 1]);
    for (int64_t i = 0; i < count; i++)
        out[i] = (int32_t)(below[i] - (sets ? (int64_t)sets[i] * bound_count : 0));
}

/* ---- Gathering ---- */

typedef struct {
    grouping_request asked;
    grouped_values *made;
    double bounds[MOST_SLICES]; /* the greatest value of each slice but the last */
    int32_t ties[MOST_SLICES];  /* how many bounds from each one on are equal */
    bool has_ties;
    int shift; /* from a slice to its bucket */
    int64_t share, buckets;
    int32_t *places;   /* for each share of the rows, and each bucket */
    int32_t *slice_of; /* for each of the values, if a bucket has several slices */
    const int32_t *bucket_ends;
    atomic_bool lacks_memory;
} gathering;

/* The bounds are quantiles of a sample. They decide only how evenly the work is shared. */
static void choose_slices(gathering *work) {
    grouped_values *made = work->made;
    const grouping_request asked = work->asked;
    if (asked.rows <= ROW_GRAIN || 2 * made->groups > MOST_SLICES)
        return;
    double values[SAMPLE_ROWS];
    int64_t known = 0;
    for (uint64_t i = 0; i < SAMPLE_ROWS; i++) {
        asked.value->fill(asked.value->state, (int64_t)(mix_bits(i) % (uint64_t)asked.rows), 1,
                          &values[known]);
        known += !isnan(values[known]);
    }
    sort_numbers(values, known);
    while (known > 0 && 2 * slice_count(made) <= MOST_SLICES)
        made->slices *= 2;
    for (int64_t i = made->slices - 2; i >= 0; i--) {
        work->bounds[i] = values[(i + 1) * known / made->slices];
        work->ties[i] = 1 + (work->bounds[i] == work->bounds[i + 1] ? work->ties[i + 1] : 0);
        work->has_ties |= work->ties[i] > 1;
    }
}

/* A value that is the bound of several slices, as a dummy's 0 is, may lie in any of them. Its rows take
 * turns, or else one thread would have them all. */
static void find_slices(const gathering *work, int64_t first, int64_t count, const double *values,
                        int32_t *slices) {
    enum { TURNS = 256 };
    const int32_t turn = (int32_t)(first / BATCH_ROWS % TURNS);
    count_bounds_below(work->bounds, (int32_t)work->made->slices - 1, NULL, values, count, slices);
    for (int64_t i = 0; work->has_ties && i < count; i++)
        slices[i] += (values[i] == work->bounds[slices[i]]) * (work->ties[slices[i]] * turn / TURNS);
}

/* A row that takes no part has a negative slice. */
CLONED_FOR("avx2")
static void read_batch(const gathering *work, int64_t first, int64_t count, double *values, int32_t *slices) {
    const grouping_request *asked = &work->asked;
    const int32_t per_group = (int32_t)work->made->slices;
    int32_t groups[BATCH_ROWS] = {0};
    double passes[BATCH_ROWS];
    asked->value->fill(asked->value->state, first, count, values);
    find_slices(work, first, count, values, slices);
    if (asked->by)
        asked->by->fill(asked->by->state, first, count, groups);
    for (int64_t i = 0; i < count; i++)
        slices[i] = (groups[i] * per_group + slices[i]) | -(int32_t)(isnan(values[i]) != 0);
    if (!asked->filter)
        return;
    asked->filter->fill(asked->filter->state, first, count, passes);
    for (int64_t i = 0; i < count; i++)
        slices[i] = isgreater(fabs(passes[i]), 0) ? slices[i] : -1;
}

/* Counts a share's rows by bucket or, once there is room for the values, moves them there. */
static void fill_buckets(void *state, int64_t begin, int64_t end, int thread) {
    const gathering *work = state;
    const int shift = work->shift;
    double *gathered = work->made->values, *gathered_weights = work->made->weights;
    int32_t *shared = work->places + begin / work->share * work->buckets, places[MOST_BUCKETS];
    (void)thread;
    memcpy(places, shared, (size_t)work->buckets * sizeof *places);
    for (int64_t first = begin; first < end; first += BATCH_ROWS) {
        const int64_t count = smaller(BATCH_ROWS, end - first);
        double values[BATCH_ROWS], weights[BATCH_ROWS];
        int32_t slices[BATCH_ROWS];
        read_batch(work, first, count, values, slices);
        if (gathered_weights)
            work->asked.weights->fill(work->asked.weights->state, first, count, weights);
        for (int64_t i = 0; i < count; i++) {
            if (slices[i] < 0)
                continue;
            const int32_t place = places[slices[i] >> shift]++;
            if (gathered)
                gathered[place] = values[i];
            if (gathered_weights)
                gathered_weights[place] = weights[i];
            if (gathered && shift > 0)
                work->slice_of[place] = slices[i];
        }
    }
    memcpy(shared, places, (size_t)work->buckets * sizeof *places);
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
    made->starts[slice_count(made)] = counts_to_places(work->places, shares, work->buckets);
    const size_t room = (size_t)made->starts[slice_count(made)] + 1;
    made->values = rows_alloc(room * sizeof *made->values);
    if (!made->values ||
        (work->asked.weights && !(made->weights = rows_alloc(room * sizeof *made->weights))) ||
        (work->shift > 0 && !(work->slice_of = rows_alloc(room * sizeof(int32_t)))))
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

bool gather_groups(thread_pool *pool, grouping_request asked, grouped_values *made) {
    assert(!asked.by || !asked.weights);
    const int64_t rows = asked.rows;
    *made = (grouped_values){pool, asked.by ? larger(asked.by->range, 1) : 1, .slices = 1};
    gathering work = {asked, made,
                      .share = larger(ROW_GRAIN, divide_up(rows, 4 * (int64_t)pool_threads(pool)))};
    choose_slices(&work);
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
    const size_t room = gathered->values ? (size_t)gathered->starts[slice_count(gathered)] + 1 : 0;
    rows_free(gathered->values, room * sizeof *gathered->values);
    rows_free(gathered->weights, room * sizeof *gathered->weights);
    rows_free(gathered->starts, bytes_of_starts(gathered));
}

/* ---- Sums and extremes ---- */

/* Infinite values are kept out of the sums, as they slow long doubles a hundredfold. */
static value_moments moments_of(run some, statistic_kind wanted) {
    value_moments of = {INFINITY, -INFINITY, .weight = weight_of(some)};
    const double *values = some.values;
    for (int64_t i = 0; wanted != STATISTIC_COUNT && i < some.count; i++) {
        of.minimum = values[i] < of.minimum ? values[i] : of.minimum;
        of.maximum = values[i] > of.maximum ? values[i] : of.maximum;
        of.sum += (long double)weight_at(some, i) * (isinf(values[i]) ? 0 : values[i]);
    }
    of.mean = some.count == 0 ? 0 : of.minimum == of.maximum ? of.minimum : of.sum / of.weight;
    for (int64_t i = 0; wanted == STATISTIC_SD && i < some.count; i++)
        of.squares += weight_at(some, i) * (values[i] - of.mean) * (values[i] - of.mean);
    return of;
}

/* The updating formula of Chan, Golub and LeVeque. */
static void add_moments(value_moments *to, const value_moments *added) {
    if (added->weight == 0)
        return;
    const long double gap = added->mean - to->mean, share = added->weight / (to->weight + added->weight);
    to->squares += added->squares + gap * gap * to->weight * share;
    to->mean += gap * share;
    to->sum += added->sum;
    to->weight += added->weight;
    to->minimum = fmin(to->minimum, added->minimum);
    to->maximum = fmax(to->maximum, added->maximum);
}

static double summary_of(const value_moments *of, statistic_kind wanted) {
    if (wanted == STATISTIC_COUNT)
        return (double)of->weight;
    if (of->weight == 0)
        return wanted == STATISTIC_SUM ? 0 : NAN;
    if (wanted == STATISTIC_MINIMUM || wanted == STATISTIC_MAXIMUM)
        return wanted == STATISTIC_MINIMUM ? of->minimum : of->maximum;
    if (isinf(of->minimum) || isinf(of->maximum))
        return wanted == STATISTIC_SD ? NAN : of->minimum + of->maximum;
    if (wanted == STATISTIC_SD)
        return of->weight > 1 ? (double)sqrtl(of->squares / (of->weight - 1)) : NAN;
    return (double)(wanted == STATISTIC_SUM ? of->sum : of->mean);
}

typedef struct {
    const grouped_values *gathered;
    statistic_kind wanted;
    double *out;                         /* by group, if each is one slice */
    value_moments of_slice[MOST_SLICES]; /* or else these are kept */
} summarising;

static void summarise_slices(void *state, int64_t begin, int64_t end, int thread) {
    summarising *work = state;
    (void)thread;
    for (int64_t slice = begin; slice < end; slice++) {
        const value_moments of = moments_of(slice_at(work->gathered, slice), work->wanted);
        if (work->out)
            work->out[slice] = summary_of(&of, work->wanted);
        else
            work->of_slice[slice] = of;
    }
}

static value_moments join_slices(const summarising *work, int64_t group) {
    const value_moments *first = &work->of_slice[group * work->gathered->slices];
    value_moments whole = *first;
    for (int64_t i = 1; i < work->gathered->slices; i++)
        add_moments(&whole, first + i);
    return whole;
}

void summarise_groups(const grouped_values *gathered, statistic_kind wanted, double *out) {
    summarising work = {gathered, wanted, .out = gathered->slices == 1 ? out : NULL};
    for_each_slice(gathered, summarise_slices, &work);
    for (int64_t group = 0; !work.out && group < gathered->groups; group++) {
        const value_moments whole = join_slices(&work, group);
        out[group] = summary_of(&whole, wanted);
    }
}

value_moments moments_of_all(const grouped_values *gathered) {
    assert(gathered->groups == 1);
    summarising work = {gathered, .wanted = STATISTIC_SD};
    for_each_slice(gathered, summarise_slices, &work);
    return join_slices(&work, 0);
}

/* ---- Quantiles ---- */

typedef struct {
    const grouped_values *gathered;
    const double *shares;
    int count;
    /* For quantiles_by_weight: its results, and the weight before each slice and in all. */
    double *out;
    long double weight_before[MOST_SLICES + 1];
} selecting;

/* Where a run lies in its group's order: after the weight `before`, and up to `through`, of `total`. */
typedef struct {
    double before, through, total;
} weight_range;

/* Whether a quantile may read a value of the run. The margin covers the neighbour with which a quantile is
 * interpolated, or else the rounding of up to 2^31 additions of weights. */
static bool is_wanted(const selecting *work, weight_range place) {
    const double margin = work->gathered->weights ? 1e-6 * place.total : 1;
    int low = 0;
    for (int high = work->count; low < high;) {
        const int middle = (low + high) / 2;
        if (work->shares[middle] * place.total > place.before - margin)
            high = middle;
        else
            low = middle + 1;
    }
    return low < work->count && work->shares[low] * place.total < place.through + margin;
}

/* Moves the values under the bound to the front, without a branch, and gives their number. */
static int64_t partition(run of, double bound) {
    int64_t under = 0;
    for (int64_t i = 0; i < of.count; i++) {
        const bool is_under = of.values[i] < bound;
        exchange_in(of, i, under);
        under += is_under;
    }
    return under;
}

/* The median of three values from scattered places. */
static double choose_pivot(run of) {
    double three[3];
    for (uint64_t i = 0; i < COUNT_OF(three); i++)
        three[i] = of.values[(mix_bits(((uint64_t)of.count << 2) + i) >> 32) * (uint64_t)of.count >> 32];
    sort_run((run){three, .count = COUNT_OF(three)});
    return three[1];
}

/* A pivot that is the least value splits off all that equal it, which are then in order. */
static void select_in_run(const selecting *work, run rest, weight_range place) {
    while (rest.count > 1 && is_wanted(work, place)) {
        if (rest.count <= SHORT_RUN) {
            sort_run(rest);
            return;
        }
        const double pivot = choose_pivot(rest);
        const int64_t under = partition(rest, pivot);
        const run front = part_of(rest, 0,
                                  under > 0           ? under
                                  : pivot == INFINITY ? rest.count
                                                      : partition(rest, nextafter(pivot, INFINITY)));
        const double through = place.before + (double)weight_of(front);
        if (under > 0)
            select_in_run(work, front, (weight_range){place.before, through, place.total});
        rest = part_of(rest, front.count, rest.count);
        place.before = through;
    }
}

static void select_by_rank(void *state, int64_t begin, int64_t end, int thread) {
    const selecting *work = state;
    const grouped_values *gathered = work->gathered;
    (void)thread;
    for (int64_t slice = begin; slice < end; slice++) {
        const int64_t group = slice / gathered->slices;
        const int32_t *starts = gathered->starts, first = starts[group * gathered->slices];
        select_in_run(work, slice_at(gathered, slice),
                      (weight_range){starts[slice] - first, starts[slice + 1] - first,
                                     (double)group_size(gathered, group)});
    }
}

void select_quantiles(const grouped_values *gathered, const double *probabilities, int count) {
    assert(!gathered->weights);
    for_each_slice(gathered, select_by_rank, &(selecting){gathered, probabilities, .count = count});
}

/* The quantile's place among sorted values, from 0. One that is whole but for the rounding of the probability
 * is whole, so that the quantile then equals a value. */
static double rank_of(double probability, int64_t size) {
    const double rank = (double)(size - 1) * probability, whole = (double)(int64_t)(rank + 0.5);
    return fabs(rank - whole) <= 4 * DBL_EPSILON * (double)size ? whole : rank;
}

double group_quantile(const grouped_values *selected, int64_t group, double probability) {
    const int64_t size = group_size(selected, group);
    if (size == 0)
        return NAN;
    const double rank = rank_of(probability, size), share = rank - (double)(int64_t)rank;
    const double *below = selected->values + selected->starts[group * selected->slices] + (int64_t)rank;
    return share == 0 || below[0] == below[1] ? below[0] : (1 - share) * below[0] + share * below[1];
}

/* Writes the quantiles that lie in a slice, once it has been reordered for them. */
static void read_quantiles(const selecting *work, int64_t slice) {
    const long double *before = work->weight_before + slice,
                      total = work->weight_before[work->gathered->slices];
    const run of = slice_at(work->gathered, slice);
    long double held = 0;
    for (int64_t k = 0, taken = 0; k < work->count; k++) {
        const long double wanted = (work->shares[k] - (long double)SHARE_ROUNDING) * total;
        if (wanted <= before[0] || wanted > before[1])
            continue;
        while (taken < of.count && held < wanted - before[0])
            held += weight_at(of, taken++);
        work->out[k] = of.values[taken - 1];
    }
}

static void select_by_weight(void *state, int64_t begin, int64_t end, int thread) {
    const selecting *work = state;
    const long double *before = work->weight_before;
    (void)thread;
    for (int64_t slice = begin; slice < end; slice++) {
        select_in_run(work, slice_at(work->gathered, slice),
                      (weight_range){(double)before[slice], (double)before[slice + 1],
                                     (double)before[work->gathered->slices]});
        read_quantiles(work, slice);
    }
}

void quantiles_by_weight(const grouped_values *gathered, const double *shares, int count, double *out) {
    assert(gathered->groups == 1 && shares[0] > SHARE_ROUNDING);
    summarising weights = {gathered, .wanted = STATISTIC_COUNT};
    for_each_slice(gathered, summarise_slices, &weights);
    selecting work = {gathered, shares, count, .out = out};
    for (int64_t slice = 0; slice < gathered->slices; slice++)
        work.weight_before[slice + 1] = work.weight_before[slice] + weights.of_slice[slice].weight;
    for (int k = 0; k < count; k++)
        out[k] = NAN;
    for_each_slice(gathered, select_by_weight, &work);
}
