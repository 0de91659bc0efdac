#include "session/fit/ranges.h"

#include "base/error.h"
#include "base/number_text.h"

#include <math.h>
#include <stdatomic.h>

enum { BLOCK_ROWS = 4096 };

typedef struct {
    double least, most;
    const char *rule;
} value_range;

static const value_range COUNT = {0, INFINITY, "a Poisson outcome cannot be negative"},
                         CHOICE = {0, 1,
                                   "the outcome of a logit or probit must be 0, 1 or a share between them"},
                         LATITUDE = {-90, 90,
                                     "it must be from -90 to 90 degrees; --coordinates takes LAT,LON"},
                         LONGITUDE = {-180, 360, "it must be from -180 to 360 degrees"};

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

static fereg_status check_range(const fitter *work, const sample *rows, const char *name,
                                const number_source *values, const value_range *range, fereg_error *error) {
    range_check check = {values, range, rows->problem.rows};
    parallel_for(work->context->pool, rows->problem.rows, BLOCK_ROWS, check_block, &check);
    const int64_t row = check.first_wrong;
    if (row == rows->problem.rows)
        return FEREG_OK;
    double value;
    char text[NUMBER_TEXT_SIZE];
    values->fill(values->state, row, 1, &value);
    write_double(text, value);
    return FAIL(error, FEREG_BAD_DATA, "%s: %s is %s, but %s",
                table_place(work->rows, rows->input_row ? rows->input_row[row] : row).text, name, text,
                range->rule);
}

fereg_status check_ranges(const fitter *work, const job *checked, fereg_error *error) {
    const sample *rows = checked->sample->rows;
    const regressor *outcome = &checked->columns->columns[0];
    const number_source *coordinates = rows->dependence.coordinates;
    const fereg_family family = checked->parsed->options.family;
    if (family != FEREG_GAUSSIAN)
        TRY(check_range(work, rows, outcome->name, outcome->source,
                        family == FEREG_POISSON ? &COUNT : &CHOICE, error));
    if (!coordinates)
        return FEREG_OK;
    TRY(check_range(work, rows, "the latitude", &coordinates[0], &LATITUDE, error));
    return check_range(work, rows, "the longitude", &coordinates[1], &LONGITUDE, error);
}
