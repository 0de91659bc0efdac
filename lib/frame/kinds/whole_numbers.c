/* An expression's whole numbers as levels, whose codes rise with them. Small numbers are their own codes,
 * less the least, between a first code for -Inf and a last for Inf. Large ones, such as the identifiers of
 * census tracts, are ranked among the values that occur. So are fractions that min() or max() has picked
 * from a column, which no rounding can have parted. */
#include "base/atomics.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "frame/groups.h"
#include "frame/kinds/kinds.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SMALL_NUMBER = 1 << 24 };              /* either side of zero */
enum { MINUS_INFINITY = -2, PLUS_INFINITY = -3 }; /* their codes until the range is known */

typedef struct {
    node base;
    double first_value;   /* of code 0, if the levels rise by 1 */
    const double *values; /* or else of each code */
} whole_number_factor;

/* ---- Small numbers ---- */

typedef struct {
    const node *value;
    int32_t *codes;
    _Atomic int32_t least, greatest;
    bool takes_fractions;
    atomic_bool has_large, has_inexact; /* a double holds no whole number from 2^53 on for certain */
} code_search;

/* At first, a code is the value plus MAX_SMALL_NUMBER. */
static void code_rows(void *state, int64_t begin, int64_t end, int thread) {
    code_search *work = state;
    double values[BATCH_ROWS];
    int64_t least = INT32_MAX, greatest = -1;
    (void)thread;
    for (int64_t row = begin; row < end; row++) {
        if (row % BATCH_ROWS == 0)
            read_numbers(work->value, (row_range){NULL, row, smaller(BATCH_ROWS, end - row)}, values);
        const double value = values[row % BATCH_ROWS];
        const bool is_level = fabs(value) <= MAX_SMALL_NUMBER && value == (int32_t)value;
        if (!is_level && isfinite(value)) {
            const bool is_exact = (work->takes_fractions || value == floor(value)) && fabs(value) < 0x1p53;
            *(is_exact ? &work->has_large : &work->has_inexact) = true;
        }
        const int32_t otherwise = !isinf(value) ? -1 : value < 0 ? MINUS_INFINITY : PLUS_INFINITY;
        work->codes[row] = is_level ? (int32_t)value + MAX_SMALL_NUMBER : otherwise;
        least = is_level ? smaller(least, work->codes[row]) : least;
        greatest = larger(greatest, work->codes[row]);
    }
    keep_least(&work->least, (int32_t)least);
    keep_greatest(&work->greatest, (int32_t)greatest);
}

static void shift_codes(void *state, int64_t begin, int64_t end, int thread) {
    const code_search *work = state;
    const int32_t least = work->least, last = work->greatest - least + 2;
    (void)thread;
    for (int32_t *code = work->codes + begin; code < work->codes + end; code++)
        *code = *code >= 0                ? *code - least + 1
                : *code == MINUS_INFINITY ? 0
                : *code == PLUS_INFINITY  ? last
                                          : -1;
}

/* ---- Large numbers ---- */

typedef struct {
    node *levels;
    double *values; /* of each row */
} ranking;

static void list_values(void *state, int64_t begin, int64_t end, int thread) {
    const ranking *work = state;
    (void)thread;
    read_numbers(work->levels->left, (row_range){NULL, begin, end - begin}, work->values + begin);
}

/* Moves each value that is not missing to the front, once, and gives their number. `slots` is a hash table of
 * their places there, with -1 in an empty slot. */
static int32_t keep_distinct(double *values, int64_t rows, int32_t *slots, size_t slot_count) {
    int32_t count = 0;
    memset(slots, -1, slot_count * sizeof *slots);
    for (int64_t row = 0; row < rows; row++) {
        const double value = values[row] + 0.0; /* which makes 0 of -0 */
        if (isnan(value))
            continue;
        uint64_t bits;
        memcpy(&bits, &value, sizeof bits);
        size_t slot = mix_bits(bits) % slot_count;
        while (slots[slot] >= 0 && values[slots[slot]] != value)
            slot = (slot + 1) % slot_count;
        if (slots[slot] < 0)
            values[slots[slot] = count++] = value;
    }
    return count;
}

static void find_ranks(void *state, int64_t begin, int64_t end, int thread) {
    const node *levels = state;
    const double *sorted = ((const whole_number_factor *)levels)->values;
    (void)thread;
    for (int64_t first = begin; first < end; first += BATCH_ROWS) {
        const int64_t count = smaller(BATCH_ROWS, end - first);
        int32_t *codes = (int32_t *)levels->codes + first;
        double values[BATCH_ROWS];
        read_numbers(levels->left, (row_range){NULL, first, count}, values);
        count_bounds_below(sorted, levels->range, NULL, values, count, codes);
        for (int64_t i = 0; i < count; i++)
            codes[i] = isnan(values[i]) ? -1 : codes[i];
    }
}

/* False when memory runs out. */
static bool rank_values(frame *data, node *levels) {
    const int64_t rows = data->rows->rows;
    const size_t slot_count = (size_t)(rows + rows / 2 + 1);
    ranking work = {levels, rows_alloc((size_t)rows * sizeof(double))};
    int32_t *slots = rows_alloc(slot_count * sizeof *slots);
    double *sorted = NULL;
    if (work.values && slots) {
        parallel_for(data->context->pool, rows, ROW_GRAIN, list_values, &work);
        levels->range = keep_distinct(work.values, rows, slots, slot_count);
        ((whole_number_factor *)levels)->values = sorted =
            region_alloc(&data->memory, (size_t)levels->range, sizeof *sorted);
    }
    if (sorted) {
        memcpy(sorted, work.values, (size_t)levels->range * sizeof *sorted);
        sort_numbers(sorted, levels->range);
        parallel_for(data->context->pool, rows, ROW_GRAIN, find_ranks, levels);
    }
    rows_free(slots, slot_count * sizeof *slots);
    rows_free(work.values, (size_t)rows * sizeof(double));
    return sorted != NULL;
}

/* ---- The factor ---- */

static fereg_status code_expression(frame *data, node *levels, fereg_error *error) {
    const int64_t rows = data->rows->rows;
    code_search work = {levels->left, allocate_codes(data, levels), INT32_MAX, -1,
                        .takes_fractions = is_picked(levels->left)};
    if (!work.codes)
        return FAIL_NO_MEMORY(error);
    parallel_for(data->context->pool, rows, ROW_GRAIN, code_rows, &work);
    if (work.has_inexact)
        return FAIL(error, FEREG_BAD_DATA,
                    "%s cannot serve as levels, which factors, effects, clusters and --permute need: an "
                    "expression must give whole numbers, under 2^53, as round(100 * x) does",
                    levels->name);
    if (work.has_large)
        return rank_values(data, levels) ? FEREG_OK : FAIL_NO_MEMORY(error);
    if (work.greatest < 0)
        work.least = 0;
    parallel_for(data->context->pool, rows, ROW_GRAIN, shift_codes, &work);
    levels->range = work.greatest - work.least + 3;
    ((whole_number_factor *)levels)->first_value = work.least - MAX_SMALL_NUMBER - 1;
    return FEREG_OK;
}

static double number_of_level(const node *self, int32_t code) {
    const whole_number_factor *levels = (const whole_number_factor *)self;
    if (levels->values)
        return levels->values[code];
    return code == 0 ? -INFINITY : code == self->range - 1 ? INFINITY : levels->first_value + code;
}

static value_type levels_type(const node *self) {
    return (value_type){.time = type_of(self->left).time};
}

static const char *label_of_level(const node *self, int32_t code, label_buffer *room) {
    const time_scale scale = levels_type(self).time;
    const double number = number_of_level(self, code);
    if (scale.unit == NOT_A_TIME || isinf(number))
        return number_label(number, room);
    write_time(room->text, scale, number);
    return room->text;
}

node *whole_number_levels(frame *data, node *value, const char *name) {
    static const node_kind KIND = {sizeof(whole_number_factor), .type = levels_type,
                                   .resolve = code_expression, .level_number = number_of_level,
                                   .level_label = label_of_level};
    const whole_number_factor wanted = {.base = {&KIND, value, .name = name}};
    return intern_node(data, &wanted.base);
}
