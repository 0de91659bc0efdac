/* Times as periods, by the rules of time/periods.h. A period is looked up from the code of a row's time, so
 * this factor has no array of codes. */
#include "base/error.h"
#include "frame/kinds/kinds.h"

#include <string.h>

typedef struct {
    node base;
    period_rule rule;
    period_use use;
    period_numbers numbers;
    int32_t *of_code; /* a copy, since a panel may go on to count `numbers` in a shorter unit */
} period_factor;

/* Cohorts come without units, so a period is taken to be too long if it holds two times on average. */
static bool merges_many_times(const period_numbers *periods) {
    int32_t merged = 0;
    for (int32_t i = 1; i < periods->times.count; i++)
        merged += periods->times.at[i].period == periods->times.at[i - 1].period;
    return 2 * merged >= periods->times.count;
}

static fereg_status resolve_periods(frame *data, node *self, fereg_error *error) {
    period_factor *periods = (period_factor *)self;
    period_numbers *found = &periods->numbers;
    const size_t time_range = (size_t)self->left->range;
    TRY(count_periods(data, self->left, periods->rule, periods->use, found, error));
    while (periods->use != FOR_PANEL && has_shorter_unit(found) && merges_many_times(found))
        TRY(count_in_shorter_unit(data, found, error));
    if (!found->of_code)
        return FEREG_OK;
    if (!(periods->of_code = region_alloc(&data->memory, time_range, sizeof *periods->of_code)))
        return FAIL_NO_MEMORY(error);
    memcpy(periods->of_code, found->of_code, time_range * sizeof *periods->of_code);
    self->range = found->count;
    return FEREG_OK;
}

static void look_up_periods(const node *self, row_range rows, int32_t *out) {
    const int32_t *of_code = ((const period_factor *)self)->of_code;
    read_codes(self->left, rows, out);
    for (int64_t i = 0; i < rows.count; i++)
        out[i] = out[i] < 0 ? -1 : of_code[out[i]];
}

node *periods_node(frame *data, node *times, period_rule rule, period_use use) {
    static const node_kind KIND = {sizeof(period_factor), .resolve = resolve_periods,
                                   .read_codes = look_up_periods};
    rule.number = rule.kind == TIME_STEP_NUMBER ? rule.number : 0;
    const uint64_t key = (uint64_t)use << 48 | (uint64_t)rule.kind << 32 | (uint32_t)rule.number;
    const period_factor wanted = {{&KIND, times, .key = key}, rule, .use = use};
    return intern_node(data, &wanted.base);
}

const period_numbers *periods_of(const node *resolved) {
    return &((const period_factor *)resolved)->numbers;
}
