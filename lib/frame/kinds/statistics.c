/* The statistics of a column within groups, and winsor() and ntile(), which set a row's value against its
 * group's quantiles. The groups are a factor's levels. Only the rows that pass the filter enter a statistic,
 * but every row of the group has it. */
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "frame/groups.h"
#include "frame/kinds/kinds.h"
#include "frame/row_list.h"

#include <math.h>

typedef struct {
    node base; /* its input is the column */
    statistic_request asked;
    node *by, *filter;
    /* For each group, `width` numbers: its statistic, or the quantiles of winsor() or ntile(). Where those of
     * ntile() would outnumber the rows, the width is 0, and it has each row's bin. */
    double *table;
    int width;
    size_t bytes;
    long_whole *digits; /* by group, after pick_digits; NULL if no value is long */
} statistic_value;

static void read_groups(const statistic_value *of, row_range rows, int32_t *groups) {
    if (of->by)
        read_codes(of->by, rows, groups);
    for (int64_t i = 0; !of->by && i < rows.count; i++)
        groups[i] = row_at(rows, i) < 0 ? -1 : 0;
}

/* ---- Quantiles ---- */

typedef struct {
    const statistic_value *of;
    const grouped_values *gathered;
    int count;
    double probabilities[MAX_TILES];
} quantile_set;

static void list_probabilities(statistic_request asked, quantile_set *set) {
    if (asked.kind != STATISTIC_NTILE)
        set->probabilities[set->count++] = asked.parameter;
    if (asked.kind == STATISTIC_WINSOR)
        set->probabilities[set->count++] = 1 - asked.parameter;
    for (int j = 1; asked.kind == STATISTIC_NTILE && j < asked.parameter; j++)
        set->probabilities[set->count++] = j / asked.parameter;
}

static void list_quantiles(void *state, int64_t begin, int64_t end, int thread) {
    const quantile_set *set = state;
    (void)thread;
    for (int64_t group = begin; group < end; group++)
        for (int j = 0; j < set->count; j++)
            set->of->table[group * set->count + j] =
                group_quantile(set->gathered, group, set->probabilities[j]);
}

static double tile_of(const quantile_set *set, int32_t group, double value) {
    int below = 0;
    for (int end = set->count; below < end;) {
        const int middle = (below + end) / 2;
        const double quantile = group_quantile(set->gathered, group, set->probabilities[middle]);
        if (isnan(quantile))
            return NAN;
        if (quantile < value)
            below = middle + 1;
        else
            end = middle;
    }
    return 1 + below;
}

static void list_tiles(void *state, int64_t begin, int64_t end, int thread) {
    const quantile_set *set = state;
    (void)thread;
    for (int64_t first = begin; first < end; first += BATCH_ROWS) {
        const row_range rows = {NULL, first, smaller(BATCH_ROWS, end - first)};
        double *values = set->of->table + first;
        int32_t groups[BATCH_ROWS];
        read_numbers(set->of->base.left, rows, values);
        read_groups(set->of, rows, groups);
        for (int64_t i = 0; i < rows.count; i++)
            values[i] = groups[i] < 0 || isnan(values[i]) ? NAN : tile_of(set, groups[i], values[i]);
    }
}

/* ---- The column ---- */

/* False when memory runs out. */
static bool fill_table(const frame *data, statistic_value *of, const grouped_values *gathered) {
    const statistic_kind kind = of->asked.kind;
    const int64_t rows = data->rows->rows, groups = gathered->groups;
    quantile_set set = {of, gathered, .count = 0};
    list_probabilities(of->asked, &set);
    of->width = kind == STATISTIC_NTILE && groups * set.count > rows ? 0 : set.count;
    of->bytes = (size_t)(of->width > 0 ? groups * of->width : rows) * sizeof *of->table;
    if (!(of->table = rows_alloc(of->bytes)))
        return false;
    if (kind < STATISTIC_QUANTILE) {
        summarise_groups(gathered, kind, of->table);
        return true;
    }
    select_quantiles(gathered, set.probabilities, set.count);
    if (of->width > 0)
        parallel_for(gathered->pool, groups, divide_up(ROW_GRAIN, of->width), list_quantiles, &set);
    else
        parallel_for(gathered->pool, rows, ROW_GRAIN, list_tiles, &set);
    return true;
}

static fereg_status find_statistic(frame *data, node *self, fereg_error *error) {
    statistic_value *of = (statistic_value *)self;
    TRY(resolve_node(data, of->by, error));
    TRY(resolve_node(data, of->filter, error));
    const row_view value = {.value = self->left}, by = {.value = of->by}, filter = {.value = of->filter};
    const number_source values = numbers_of_view(&value), passes = numbers_of_view(&filter);
    const code_source groups = of->by ? codes_of_view(&by) : (code_source){0};
    const grouping_request asked = {data->rows->rows, &values, of->by ? &groups : NULL,
                                    .filter = of->filter ? &passes : NULL};
    grouped_values gathered;
    const bool fits = gather_groups(data->context->pool, asked, &gathered) && fill_table(data, of, &gathered);
    free_groups(&gathered);
    return fits ? FEREG_OK : FAIL_NO_MEMORY(error);
}

static void release_table(node *self) {
    rows_free(((statistic_value *)self)->table, ((statistic_value *)self)->bytes);
}

static double clipped(double value, const double *bounds) {
    const double raised = value < bounds[0] ? bounds[0] : value;
    return isunordered(bounds[0], bounds[1]) ? NAN : raised > bounds[1] ? bounds[1] : raised;
}

/* `out` has the values. A group without quantiles has NaN for each. */
static void find_tiles(const statistic_value *of, const int32_t *groups, int64_t count, double *out) {
    int32_t below[BATCH_ROWS];
    count_bounds_below(of->table, of->width, groups, out, count, below);
    for (int64_t i = 0; i < count; i++) {
        const double next = of->table[(int64_t)groups[i] * of->width + smaller(below[i], of->width - 1)];
        out[i] = isunordered(out[i], next) ? NAN : (double)(1 + below[i]);
    }
}

static void read_statistic(const node *self, row_range rows, double *out) {
    const statistic_value *of = (const statistic_value *)self;
    int32_t codes[BATCH_ROWS], groups[BATCH_ROWS];
    read_groups(of, rows, codes);
    for (int64_t i = 0; i < rows.count; i++)
        groups[i] = codes[i] < 0 ? 0 : codes[i];
    if (of->asked.kind == STATISTIC_WINSOR) {
        read_numbers(self->left, rows, out);
        for (int64_t i = 0; i < rows.count; i++)
            out[i] = clipped(out[i], of->table + 2 * (int64_t)groups[i]);
    } else if (of->asked.kind == STATISTIC_NTILE && of->width > 0) {
        read_numbers(self->left, rows, out);
        find_tiles(of, groups, rows.count, out);
    } else {
        for (int64_t i = 0; i < rows.count; i++)
            out[i] = of->table[of->width > 0 ? groups[i] : larger(row_at(rows, i), 0)];
    }
    for (int64_t i = 0; i < rows.count; i++)
        out[i] = codes[i] < 0 ? NAN : out[i];
}

/* The statistics themselves are held, so only winsor() has a slope, between its bounds. */
static bool differentiate(const node *self, direction_of_change along, row_range rows, double *out) {
    const statistic_value *of = (const statistic_value *)self;
    if (of->asked.kind != STATISTIC_WINSOR || !read_slopes(self->left, along, rows, out))
        return false;
    int32_t groups[BATCH_ROWS];
    double values[BATCH_ROWS];
    read_groups(of, rows, groups);
    read_numbers(self->left, rows, values);
    for (int64_t i = 0; i < rows.count; i++) {
        const double *bounds = of->table + 2 * larger(groups[i], 0);
        out[i] *= partial_derivative(OP_MAX, values[i], bounds[0], false) -
                  partial_derivative(OP_MAX, values[i], bounds[1], false);
    }
    return true;
}

/* The least of some dates is a date. */
static value_type statistic_type(const node *self) {
    const value_type of = is_picked(self) ? type_of(self->left) : (value_type){0};
    return (value_type){
        .time = of.time, .is_float = of.is_float, .counts_written_dates = of.counts_written_dates};
}

static bool same_statistic(const node *a, const node *b) {
    const statistic_value *one = (const statistic_value *)a, *other = (const statistic_value *)b;
    return one->filter == other->filter && one->asked.parameter == other->asked.parameter;
}

static const node_kind STATISTIC = {sizeof(statistic_value),        FROM_OTHER_ROWS,
                                    .same = same_statistic,         .type = statistic_type,
                                    .resolve = find_statistic,      .release = release_table,
                                    .read_numbers = read_statistic, .read_slopes = differentiate};

node *statistic_node(frame *data, statistic_request asked, node *value, node *by, node *filter) {
    const statistic_value wanted = {
        {&STATISTIC, value, .key = key_with(by, (int32_t)asked.kind)}, asked, by, .filter = filter};
    return intern_node(data, &wanted.base);
}

bool is_statistic(const node *value, statistic_kind kind) {
    return value->kind == &STATISTIC && ((const statistic_value *)value)->asked.kind == kind;
}

bool is_picked(const node *value) {
    return value->kind == &STATISTIC && is_extreme(((const statistic_value *)value)->asked);
}

const node *groups_of_statistic(const node *value) {
    return value->kind == &STATISTIC ? ((const statistic_value *)value)->by : NULL;
}

/* ---- The least and the greatest of long identifiers, which may share their double with others ---- */

static void pick_among(statistic_value *of, row_range rows, long_whole (*digits_at)(const node *, int64_t)) {
    double values[BATCH_ROWS], passes[BATCH_ROWS];
    int32_t groups[BATCH_ROWS];
    read_numbers(of->base.left, rows, values);
    read_groups(of, rows, groups);
    if (of->filter)
        read_numbers(of->filter, rows, passes);
    for (int64_t i = 0; i < rows.count; i++) {
        if (groups[i] < 0 || values[i] != of->table[groups[i]] || !is_long(values[i]) ||
            (of->filter && !islessgreater(passes[i], 0)))
            continue;
        long_whole *known = &of->digits[groups[i]];
        const long_whole digits = digits_at(of->base.left, row_at(rows, i));
        if (*known == 0 || ((__int128)(digits - *known) > 0) == (of->asked.kind == STATISTIC_MAXIMUM))
            *known = digits;
    }
}

fereg_status pick_digits(frame *data, node *extreme, long_whole (*digits_at)(const node *, int64_t row),
                         fereg_error *error) {
    statistic_value *of = (statistic_value *)extreme;
    const size_t groups = of->bytes / sizeof *of->table;
    bool has_long = false;
    for (size_t group = 0; group < groups && !has_long; group++)
        has_long = is_long(of->table[group]);
    if (!has_long || of->digits)
        return FEREG_OK;
    if (!(of->digits = region_alloc(&data->memory, groups, sizeof *of->digits)))
        return FAIL_NO_MEMORY(error);
    for (int64_t first = 0; first < data->rows->rows; first += BATCH_ROWS)
        pick_among(of, (row_range){NULL, first, smaller(BATCH_ROWS, data->rows->rows - first)}, digits_at);
    return FEREG_OK;
}

long_whole picked_digits(const node *extreme, int64_t row) {
    const statistic_value *of = (const statistic_value *)extreme;
    int32_t group = 0;
    read_groups(of, (row_range){NULL, row, 1}, &group);
    return of->digits ? of->digits[group] : 0;
}
