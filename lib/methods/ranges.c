#include "methods/ranges.h"

#include "base/error.h"
#include "base/text/number_text.h"
#include "frame/row_list.h"

#include <math.h>
#include <stdatomic.h>

enum { BLOCK_ROWS = 4096 };

typedef struct {
    const number_source *values;
    const value_range *range;
    _Atomic int64_t first_wrong;
} range_check;

static bool is_within(const value_range *range, double value) {
    return value >= range->least && value <= range->most;
}

static void check_block(void *state, int64_t begin, int64_t end, int thread) {
    range_check *check = state;
    double values[BLOCK_ROWS];
    (void)thread;
    check->values->fill(check->values->state, begin, end - begin, values);
    int64_t row = begin;
    while (row < end && is_within(check->range, values[row - begin]))
        row++;
    for (int64_t least = check->first_wrong; row < end && row < least;)
        atomic_compare_exchange_weak(&check->first_wrong, &least, row);
}

fereg_status check_range(model_fit *fit, const char *name, const number_source *values,
                         const value_range *range) {
    const sample *rows = fit->request.rows;
    range_check check = {values, range, rows->problem.rows};
    parallel_for(fit->request.pool, rows->problem.rows, BLOCK_ROWS, check_block, &check);
    const int64_t row = check.first_wrong;
    if (row == rows->problem.rows)
        return FEREG_OK;
    double value;
    int32_t room;
    char text[NUMBER_TEXT_SIZE];
    values->fill(values->state, row, 1, &value);
    write_double(text, value);
    return FAIL(&fit->error, FEREG_BAD_DATA, "%s: %s is %s, but %s",
                table_place(fit->request.table, row_at(batch_of(rows->list, row, 1, &room), 0)).text, name,
                text, range->rule);
}
