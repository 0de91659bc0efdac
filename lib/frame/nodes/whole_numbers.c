/* An expression's whole numbers as levels. The first code and the last are -Inf and Inf. */
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "frame/nodes.h"

#include <math.h>
#include <stdatomic.h>

enum { MAX_EXPRESSION_LEVEL = 1 << 24 };          /* either side of zero */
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
