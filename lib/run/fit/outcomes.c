#include "run/fit/outcomes.h"

#include "base/error.h"
#include "base/number_text.h"
#include "options/table.h"

#include <stdatomic.h>

enum { STRIP_ROWS = 4096 };

typedef struct {
    const number_source *outcome;
    bool is_binary;
    _Atomic int64_t first_wrong;
} outcome_check;

static void check_strip(void *state, int64_t begin, int64_t end, int thread) {
    outcome_check *check = state;
    double y[STRIP_ROWS];
    (void)thread;
    check->outcome->fill(check->outcome->state, begin, end - begin, y);
    int64_t row = begin;
    while (row < end && (check->is_binary ? y[row - begin] * (1 - y[row - begin]) == 0 : y[row - begin] >= 0))
        row++;
    for (int64_t least = check->first_wrong; row < end && row < least;)
        atomic_compare_exchange_weak(&check->first_wrong, &least, row);
}

fereg_status check_outcomes(const fitter *work, const job *checked, fereg_error *error) {
    const sample *rows = checked->sample->rows;
    const regressor *outcome = &checked->columns->columns[0];
    const fereg_family family = checked->parsed->options.family;
    outcome_check check = {outcome->source, family != FEREG_POISSON, rows->problem.rows};
    parallel_for(work->context->pool, rows->problem.rows, STRIP_ROWS, check_strip, &check);
    const int64_t row = check.first_wrong;
    if (row == rows->problem.rows)
        return FEREG_OK;
    double value;
    char text[NUMBER_TEXT_SIZE];
    outcome->source->fill(outcome->source->state, row, 1, &value);
    write_double(text, value);
    return FAIL(error, FEREG_BAD_DATA, "%s: %s is %s, but the outcome of a %s model %s",
                table_place(work->rows, rows->input_row ? rows->input_row[row] : row).text, outcome->name,
                text, FAMILY_NAMES[family], check.is_binary ? "must be 0 or 1" : "cannot be negative");
}
