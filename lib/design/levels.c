/* The levels of a column or of an expression: which are in use, and what they are called. */
#include "base/error.h"
#include "base/memory.h"
#include "base/number_text.h"
#include "base/numbers.h"
#include "design/nodes.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { MAX_EXPRESSION_LEVEL = 1 << 24 }; /* either side of zero */

const char *code_label(const node *levels, int32_t code, label_buffer *room) {
    if (levels->source)
        return level_label(levels->source, code, room);
    const double number = code_number(levels, code);
    if (isinf(number))
        return number > 0 ? "Inf" : "-Inf";
    write_double(room->text, number);
    return room->text;
}

double code_number(const node *levels, int32_t code) {
    if (levels->source)
        return level_number(levels->source, code);
    return code == 0 ? -INFINITY : code == levels->range - 1 ? INFINITY : levels->first_value + code;
}

static fereg_status sort_codes(const node *levels, int32_t *rising, int32_t count, fereg_error *error) {
    return levels->source ? sort_levels(levels->source, rising, count, error) : FEREG_OK;
}

typedef struct {
    const int32_t *codes;
    row_range rows;
    const uint8_t *kept;
    _Atomic int32_t *is_used;
} use_search;

static void mark_used_codes(void *state, int64_t begin, int64_t end, int thread) {
    const use_search search = *(const use_search *)state;
    (void)thread;
    for (int64_t i = begin; i < end; i++) {
        const int32_t code = search.codes[row_at(search.rows, i)];
        if (code >= 0 && (!search.kept || search.kept[i]) && !search.is_used[code])
            search.is_used[code] = 1;
    }
}

fereg_status sorted_used_codes(design *data, const node *levels, row_range rows, const uint8_t *kept,
                               int32_t **codes, int32_t *count, fereg_error *error) {
    int32_t *list = *codes = calloc((size_t)larger(levels->range, 1), sizeof *list);
    if (!list)
        return FAIL_NO_MEMORY(error);
    parallel_for(data->context->pool, rows.count, ROW_GRAIN, mark_used_codes,
                 &(use_search){levels->codes, rows, kept, (_Atomic int32_t *)list});
    *count = 0;
    for (int32_t code = 0; code < levels->range; code++)
        if (list[code])
            list[(*count)++] = code;
    return sort_codes(levels, list, *count, error);
}

fereg_status rank_codes(node *levels, fereg_error *error) {
    if (levels->ranks)
        return FEREG_OK;
    int32_t *sorted = malloc((size_t)levels->range * sizeof *sorted),
            *ranks = malloc((size_t)levels->range * sizeof *ranks);
    for (int32_t code = 0; sorted && code < levels->range; code++)
        sorted[code] = code;
    const fereg_status status =
        sorted && ranks ? sort_codes(levels, sorted, levels->range, error) : FAIL_NO_MEMORY(error);
    for (int32_t rank = 0; status == FEREG_OK && rank < levels->range; rank++)
        ranks[sorted[rank]] = rank;
    if (status == FEREG_OK)
        levels->ranks = ranks;
    else
        free(ranks);
    free(sorted);
    return status;
}

/* ---- An expression's whole numbers as levels. The first code and the last are -Inf and Inf. ---- */

enum { MINUS_INFINITY = -2, PLUS_INFINITY = -3 }; /* their codes until the range is known */

typedef struct {
    const node *value;
    int32_t *codes;
    _Atomic int32_t least, greatest;
    atomic_bool has_fraction;
} expression_coding;

/* At first, a code is the value plus MAX_EXPRESSION_LEVEL. */
static void code_rows(void *state, int64_t begin, int64_t end, int thread) {
    expression_coding *work = state;
    double values[BATCH_ROWS];
    int64_t least = INT32_MAX, greatest = -1;
    (void)thread;
    for (int64_t row = begin; row < end; row++) {
        if (row % BATCH_ROWS == 0)
            evaluate(work->value, (row_range){NULL, row, smaller(BATCH_ROWS, end - row)}, values);
        const double value = values[row % BATCH_ROWS];
        const bool is_level = fabs(value) <= MAX_EXPRESSION_LEVEL && value == (int32_t)value;
        if (!is_level && isfinite(value))
            work->has_fraction = true;
        const int32_t otherwise = !isinf(value) ? -1 : value < 0 ? MINUS_INFINITY : PLUS_INFINITY;
        work->codes[row] = is_level ? (int32_t)value + MAX_EXPRESSION_LEVEL : otherwise;
        least = is_level ? smaller(least, work->codes[row]) : least;
        greatest = larger(greatest, work->codes[row]);
    }
    for (int32_t seen = work->least;
         least < seen && !atomic_compare_exchange_weak(&work->least, &seen, (int32_t)least);)
        continue;
    for (int32_t seen = work->greatest;
         greatest > seen && !atomic_compare_exchange_weak(&work->greatest, &seen, (int32_t)greatest);)
        continue;
}

static void shift_codes(void *state, int64_t begin, int64_t end, int thread) {
    const expression_coding *work = state;
    const int32_t least = work->least, last = work->greatest - least + 2;
    (void)thread;
    for (int32_t *code = work->codes + begin; code < work->codes + end; code++)
        *code = *code >= 0                ? *code - least + 1
                : *code == MINUS_INFINITY ? 0
                : *code == PLUS_INFINITY  ? last
                                          : -1;
}

fereg_status code_expression(design *data, node *levels, fereg_error *error) {
    const int64_t rows = data->rows->rows;
    expression_coding work = {levels->left, rows_alloc((size_t)rows * sizeof(int32_t)), INT32_MAX, -1, false};
    if (!work.codes)
        return FAIL_NO_MEMORY(error);
    levels->codes = work.codes;
    parallel_for(data->context->pool, rows, ROW_GRAIN, code_rows, &work);
    if (work.has_fraction)
        return FAIL(error, FEREG_BAD_DATA,
                    "%s cannot make dummies: an expression must give whole numbers, up to %d", levels->name,
                    MAX_EXPRESSION_LEVEL);
    if (work.greatest < 0)
        work.least = 0;
    parallel_for(data->context->pool, rows, ROW_GRAIN, shift_codes, &work);
    levels->range = work.greatest - work.least + 3;
    levels->first_value = work.least - MAX_EXPRESSION_LEVEL - 1;
    return FEREG_OK;
}
