#include "io/levels/periods.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/text/dates.h"
#include "io/collector.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_PERIODS = 1000000000, FEWEST_DAYS_A_MONTH_APART = 21 };

typedef struct {
    int32_t code;
    double place; /* in time; at last, the period */
    date day;
} moment;

typedef struct {
    const char *file;
    const table_column *column;
    period_rule rule;
    moment *moments; /* sorted, once they are read */
    int32_t count;
    bool are_numbers, are_dates; /* both for the dates of a typed format */
    period_numbers *periods;
} calendar;

static excerpt label_of(const calendar *times, int32_t index) {
    label_buffer room;
    return excerpt_of(span_of(level_label(times->column, times->moments[index].code, &room)));
}

static fereg_status fail_at(const calendar *times, int32_t index, const char *fault, fereg_error *error) {
    return FAIL(error, FEREG_BAD_DATA, "%s, column %s: '%s' %s", times->file, times->column->name,
                label_of(times, index).text, fault);
}

static int compare_moments(const void *first, const void *second) {
    const moment *a = first, *b = second;
    return a->place != b->place ? (a->place > b->place) - (a->place < b->place) : a->code - b->code;
}

/* ---- Reading levels. Each gives how many, from the first on, can be read that way. ---- */

static int32_t read_numbers(const calendar *times) {
    int32_t i = 0;
    while (i < times->count &&
           !isnan(times->moments[i].place = level_number(times->column, times->moments[i].code)))
        i++;
    return i;
}

static int32_t read_stored_dates(const calendar *times) {
    const time_scale scale = times->column->levels->outline->time;
    int32_t i = 0;
    while (i < times->count &&
           (scale.unit == NOT_A_TIME ? date_of_digits(times->moments[i].place, &times->moments[i].day)
                                     : date_of_time(scale, times->moments[i].place, &times->moments[i].day)))
        i++;
    return i;
}

static int32_t read_written_dates(const calendar *times, bool day_first) {
    int32_t i = 0;
    for (label_buffer room; i < times->count; i++) {
        moment *one = &times->moments[i];
        if (!parse_date(span_of(level_label(times->column, one->code, &room)), day_first, &one->day))
            break;
        one->place = date_place(one->day);
    }
    return i;
}

/* ---- From places to periods ---- */

static void count_consecutively(const calendar *times) {
    double last = NAN, period = -1;
    for (moment *one = times->moments; one < times->moments + times->count; one++) {
        period += one->place != last;
        last = one->place;
        one->place = period;
    }
    snprintf(times->periods->length, sizeof times->periods->length, "to the next that occurs");
}

static int64_t common_divisor(int64_t a, int64_t b) {
    return b == 0 ? a : common_divisor(b, a % b);
}

/* A `step` of 0 asks for the greatest that all share. A place is a number of `unit`s, which may be NULL. */
static fereg_status count_in_steps(const calendar *times, int64_t step, const char *unit,
                                   fereg_error *error) {
    const double first = times->moments[0].place;
    int64_t shared = 0;
    for (int32_t i = 0; i < times->count; i++) {
        const double place = times->moments[i].place;
        if (place != floor(place) || fabs(place) > 0x1p53)
            return fail_at(times, i, "is no whole number, so give --time-step consecutive if that suits",
                           error);
        if (step > 0 && (int64_t)(place - first) % step != 0)
            return fail_at(times, i, "is no whole number of --time-step after the first time", error);
        shared = common_divisor((int64_t)(place - first), shared);
    }
    times->periods->found_step = step == 0 && !unit ? shared : 0;
    step = step > 0 ? step : larger(shared, 1);
    for (int32_t i = 0; i < times->count; i++)
        if ((times->moments[i].place = (times->moments[i].place - first) / (double)step) >= MOST_PERIODS)
            return fail_at(times, i, "is over 10^9 periods after the first time; give a longer --time-step",
                           error);
    snprintf(times->periods->length, sizeof times->periods->length, "%" PRId64 "%s%s%s", step,
             unit ? " " : "", unit ? unit : "", unit && step > 1 ? "s" : "");
    return FEREG_OK;
}

/* In days if `months` is 0. */
static fereg_status count_by_calendar(const calendar *times, int months, int64_t step, fereg_error *error) {
    for (moment *one = times->moments; one < times->moments + times->count; one++) {
        const int64_t place =
            months == 0 ? day_number(one->day) : (12 * one->day.year + one->day.month - 1) / months;
        one->place = (double)place;
    }
    const char *const UNITS[] = {"day", "month", [3] = "quarter", [6] = "half-year", [12] = "year"};
    return count_in_steps(times, step, UNITS[months], error);
}

/* On one day of the month, or on its first or last working day. */
static bool keep_to_one_part_of_the_month(const calendar *times) {
    int64_t earliest = 31, latest = 1;
    for (int32_t i = 0; i < times->count; i++) {
        earliest = smaller(earliest, times->moments[i].day.day);
        latest = larger(latest, times->moments[i].day.day);
    }
    return earliest == latest || latest <= 4 || earliest >= 26;
}

/* The first moment that is under a month after the one before it, or 0. */
static int32_t find_close_moment(const calendar *times) {
    for (int32_t i = 1; i < times->count; i++)
        if (times->moments[i].place != times->moments[i - 1].place &&
            day_number(times->moments[i].day) - day_number(times->moments[i - 1].day) <
                FEWEST_DAYS_A_MONTH_APART)
            return i;
    return 0;
}

static fereg_status count_dates_as_they_fall(const calendar *times, fereg_error *error) {
    const bool may_be_monthly = keep_to_one_part_of_the_month(times);
    const int32_t close = find_close_moment(times);
    if (may_be_monthly && close == 0)
        return count_by_calendar(times, 1, 0, error);
    const int64_t days = day_number(times->moments[times->count - 1].day) - day_number(times->moments[0].day);
    if (may_be_monthly && days > FEWEST_DAYS_A_MONTH_APART)
        snprintf(times->periods->loss, sizeof times->periods->loss,
                 "%.60s has both %.32s and %.32s, which count as two periods; if it is monthly, give "
                 "--time-step month",
                 times->column->name, label_of(times, close - 1).text, label_of(times, close).text);
    count_consecutively(times);
    return FEREG_OK;
}

static fereg_status count_by_rule(const calendar *times, fereg_error *error) {
    static const int MONTHS[] = {[TIME_STEP_MONTH] = 1, [TIME_STEP_QUARTER] = 3, [TIME_STEP_YEAR] = 12};
    const date first = times->moments[0].day;
    switch (times->rule.kind) {
    case TIME_STEP_AUTO:
        return times->are_dates ? count_dates_as_they_fall(times, error)
                                : count_in_steps(times, 0, NULL, error);
    case TIME_STEP_CONSECUTIVE:
        count_consecutively(times);
        return FEREG_OK;
    case TIME_STEP_NUMBER:
        return times->are_numbers ? count_in_steps(times, times->rule.number, NULL, error)
                                  : count_by_calendar(times, first.months, times->rule.number, error);
    default:
        return count_by_calendar(times, MONTHS[times->rule.kind], 1, error);
    }
}

/* ---- Lost neighbours ---- */

/* The --time-step that would read plain numbers as the dates that they seem to be, or NULL. */
static const char *step_for_digits(const calendar *times) {
    const bool is_plain = times->are_numbers && times->column->levels->outline->time.unit == NOT_A_TIME;
    if (!is_plain || times->are_dates || read_stored_dates(times) < times->count)
        return NULL;
    const int months = times->moments[0].day.months;
    if (months == 0)
        return keep_to_one_part_of_the_month(times) ? "month" : "consecutive, or day, month, quarter or year";
    return months == 1 ? "month" : months == 3 ? "quarter" : NULL;
}

static void describe_first_gap(const calendar *times, const char *digits_step) {
    period_numbers *periods = times->periods;
    int32_t after = 1;
    while (after < times->count && times->moments[after].place <= times->moments[after - 1].place + 1)
        after++;
    if (after == times->count)
        return;
    const excerpt earlier = label_of(times, after - 1), later = label_of(times, after);
    if (digits_step)
        snprintf(periods->loss, sizeof periods->loss,
                 "%.60s is read as numbers, so %.32s does not follow %.32s; if they are dates, give "
                 "--time-step %s",
                 times->column->name, later.text, earlier.text, digits_step);
    else
        snprintf(periods->loss, sizeof periods->loss,
                 "%.60s has nothing between %.32s and %.32s, which are no neighbours at a step of %s; "
                 "--time-step consecutive makes them so",
                 times->column->name, earlier.text, later.text, periods->length);
}

/* ---- The whole ---- */

/* Counts levels that have been read. If an earlier reading was counted, the two must agree. */
static fereg_status count_reading(const calendar *times, bool is_second, fereg_error *error) {
    period_numbers *periods = times->periods;
    periods->loss[0] = '\0';
    qsort(times->moments, (size_t)times->count, sizeof *times->moments, compare_moments);
    const char *digits_step = step_for_digits(times);
    TRY(count_by_rule(times, error));
    describe_first_gap(times, digits_step);
    for (const moment *one = times->moments; one < times->moments + times->count; one++) {
        if (is_second && periods->of_code[one->code] != one->place)
            return FAIL(
                error, FEREG_BAD_DATA,
                "%s, column %s: the dates could have the day or the month first; write them as 2020-03-31",
                times->file, times->column->name);
        periods->of_code[one->code] = (int32_t)one->place;
    }
    periods->count = (int32_t)times->moments[times->count - 1].place + 1;
    return FEREG_OK;
}

static fereg_status count_numbers(calendar *times, fereg_error *error) {
    const time_step_kind kind = times->rule.kind;
    const bool needs_dates = kind >= TIME_STEP_DAY && kind <= TIME_STEP_YEAR;
    const bool is_typed = times->column->levels->outline->time.unit != NOT_A_TIME;
    const int32_t dates = needs_dates || is_typed ? read_stored_dates(times) : 0;
    times->are_numbers = true;
    times->are_dates = dates == times->count;
    if (needs_dates && !times->are_dates)
        return fail_at(times, dates,
                       "is no date such as 200101, 20011 or 20010131; give --time-step a number", error);
    for (int32_t i = 1; needs_dates && i < times->count; i++)
        if (times->moments[i].day.months != times->moments[0].day.months)
            return fail_at(times, i, "is a date of another form than the first", error);
    return count_reading(times, false, error);
}

static fereg_status read_and_count(calendar *times, fereg_error *error) {
    int32_t readable = read_numbers(times);
    if (readable == times->count)
        return count_numbers(times, error);
    bool is_counted = false;
    times->are_dates = true;
    for (int day_first = 1; day_first >= 0; day_first--) {
        const int32_t dates = read_written_dates(times, day_first);
        readable = (int32_t)larger(readable, dates);
        if (dates == times->count)
            TRY(count_reading(times, is_counted, error));
        is_counted |= dates == times->count;
    }
    return is_counted ? FEREG_OK
                      : fail_at(times, readable, "is no whole number or date, so no time for --panel", error);
}

fereg_status count_periods(const table *data, const table_column *column, const int32_t *codes, int32_t count,
                           period_rule rule, period_numbers *periods, fereg_error *error) {
    assert(column->codes && (rule.kind != TIME_STEP_NUMBER || rule.number > 0));
    *periods = (period_numbers){.of_code = periods->of_code};
    if (count == 0)
        return FEREG_OK;
    calendar times = {data->header->file, column, rule, calloc((size_t)count, sizeof(moment)), count,
                      .periods = periods};
    if (!times.moments)
        return FAIL_NO_MEMORY(error);
    for (int32_t i = 0; i < count; i++)
        times.moments[i].code = codes[i];
    const fereg_status status = read_and_count(&times, error);
    free(times.moments);
    return status;
}
