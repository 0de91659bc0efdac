#include "frame/time/periods.h"

#include "base/error.h"
#include "base/numbers.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_PERIODS = 1000000000, WEEK = 7, LONGEST_CLOSURE = 14 };
enum { FRIDAY = 4 }; /* Monday is 0 */

static moment *last_of(const period_numbers *periods) {
    return &periods->times.at[periods->times.count - 1];
}

static int weekday_of(int64_t day) {
    const int64_t monday = day_number((date){2001, 1, .day = 1});
    return (int)((day % WEEK + WEEK - monday % WEEK) % WEEK);
}

/* ---- Counting in a unit that is known ---- */

/* With months, weeks or calendar days. Only weeks may give a fraction. */
static double in_units(const period_numbers *periods, date day) {
    if (periods->unit == BY_WEEKS)
        return (double)(day_number(day) - periods->weekday) / WEEK;
    if (periods->unit == BY_CALENDAR_DAYS)
        return (double)day_number(day);
    const int month = 12 * day.year + day.month - 1 - (periods->straddles && day.day <= WEEK);
    return floor((double)month / periods->months);
}

static const char *name_of_unit(const period_numbers *periods) {
    static const char *const BY_ITS_MONTHS[] = {
        [1] = " month", [3] = " quarter", [6] = " half-year", [12] = " year"};
    return periods->unit == BY_MONTHS    ? BY_ITS_MONTHS[periods->months]
           : periods->unit == BY_WEEKS   ? " week"
           : periods->unit == BY_NUMBERS ? ""
                                         : " day";
}

static int64_t common_divisor(int64_t a, int64_t b) {
    return b == 0 ? a : common_divisor(b, a % b);
}

/* A `step` of 0 asks for the greatest that all times share. */
static fereg_status count_in_steps(period_numbers *periods, int64_t step, fereg_error *error) {
    const moment_list *times = &periods->times;
    int64_t shared = 0;
    for (int32_t i = 0; i < times->count; i++) {
        moment *one = &times->at[i];
        one->period = periods->unit == BY_NUMBERS ? one->number : round(in_units(periods, one->day));
        if (one->period != floor(one->period) || fabs(one->period) > 0x1p53)
            return fail_at_moment(times, i,
                                  "is no whole number, so give --time-step consecutive if that suits", error);
        const int64_t distance = (int64_t)(one->period - times->at->period);
        if (step > 0 && distance % step != 0)
            return fail_at_moment(times, i, "is no whole number of --time-step after the first time", error);
        shared = common_divisor(distance, shared);
    }
    step = step > 0 ? step : larger(shared, 1);
    periods->origin = times->at->period;
    periods->step = (double)step;
    for (int32_t i = 0; i < times->count; i++)
        if ((times->at[i].period = (times->at[i].period - periods->origin) / periods->step) >= MOST_PERIODS)
            return fail_at_moment(
                times, i, "is over 10^9 periods after the first time; give a longer --time-step", error);
    const char *unit = name_of_unit(periods);
    snprintf(periods->length, sizeof periods->length, "%" PRId64 "%s%s", step, unit,
             *unit && step > 1 ? "s" : "");
    return FEREG_OK;
}

/* In days if `months` is 0. */
static fereg_status count_by_calendar(period_numbers *periods, int months, int64_t step, fereg_error *error) {
    periods->unit = months > 0 ? BY_MONTHS : BY_CALENDAR_DAYS;
    periods->months = months;
    return count_in_steps(periods, step, error);
}

static double place_in(period_unit unit, const moment *one) {
    return unit == BY_DAYS_THAT_OCCUR ? (double)day_number(one->day) : one->place;
}

static void count_as_they_occur(period_numbers *periods, period_unit unit) {
    double latest = -INFINITY, period = -1;
    for (moment *one = periods->times.at; one <= last_of(periods); one++) {
        period += one == periods->times.at || place_in(unit, one) > latest;
        latest = fmax(latest, place_in(unit, one));
        one->period = period;
    }
    periods->unit = unit;
    snprintf(periods->length, sizeof periods->length, "to the next that occurs");
}

/* ---- Months ---- */

static int from_start_of_month(date day) {
    return day.day;
}

static int from_end_of_month(date day) {
    return day.day - days_in_month(day);
}

static int from_turn_of_month(date day) {
    return day.day <= WEEK ? day.day : from_end_of_month(day);
}

static bool are_within_a_week(const period_numbers *periods, int (*position)(date)) {
    int64_t earliest = INT32_MAX, latest = INT32_MIN;
    for (const moment *one = periods->times.at; one <= last_of(periods) && latest - earliest < WEEK; one++) {
        earliest = smaller(earliest, position(one->day));
        latest = larger(latest, position(one->day));
    }
    return latest - earliest < WEEK;
}

static bool settle_on_months(period_numbers *periods) {
    if (are_within_a_week(periods, from_start_of_month) || are_within_a_week(periods, from_end_of_month))
        return true;
    periods->straddles = are_within_a_week(periods, from_turn_of_month);
    return periods->straddles;
}

/* Quarters or years if all dates are written as such, and otherwise single months. */
static int months_as_written(const period_numbers *periods) {
    const int months = periods->times.at->day.months;
    for (const moment *one = periods->times.at; one <= last_of(periods); one++)
        if (one->day.months != months)
            return 1;
    return (int)larger(months, 1);
}

/* ---- Weeks and days, which depend on how many rows each day has ---- */

typedef struct {
    int32_t count;
    int64_t *numbers, *rows; /* of each day that occurs */
    int64_t rows_by_weekday[WEEK], all_rows;
} day_list;

typedef struct {
    const int32_t *codes, *day_of_code;
    int32_t *rows; /* by thread and day */
    int64_t stride;
} row_counting;

static void count_rows(void *state, int64_t begin, int64_t end, int thread) {
    const row_counting work = *(const row_counting *)state;
    for (int64_t row = begin; row < end; row++)
        if (work.codes[row] >= 0)
            work.rows[thread * work.stride + work.day_of_code[work.codes[row]]]++;
}

/* Leaves the times counted by the days that occur. False when memory runs out. */
static bool list_days(const frame *data, period_numbers *periods, region **memory, day_list *days) {
    enum { CACHE_LINE_COUNTS = 16 };
    count_as_they_occur(periods, BY_DAYS_THAT_OCCUR);
    const size_t count = (size_t)last_of(periods)->period + 1,
                 threads = (size_t)pool_threads(data->context->pool);
    *days = (day_list){(int32_t)count, .numbers = region_alloc(memory, count, sizeof(int64_t)),
                       .rows = region_alloc(memory, count, sizeof(int64_t))};
    row_counting work = {periods->times.levels->codes, periods->of_code,
                         region_alloc(memory, threads * (count + CACHE_LINE_COUNTS), sizeof(int32_t)),
                         days->count + CACHE_LINE_COUNTS};
    if (!days->numbers || !days->rows || !work.rows)
        return false;
    for (const moment *one = periods->times.at; one <= last_of(periods); one++) {
        periods->of_code[one->code] = (int32_t)one->period;
        days->numbers[(int32_t)one->period] = day_number(one->day);
    }
    parallel_for(data->context->pool, data->rows->rows, ROW_GRAIN, count_rows, &work);
    for (int32_t day = 0; day < days->count; day++) {
        for (int64_t thread = 0; thread < (int64_t)threads; thread++)
            days->rows[day] += work.rows[thread * work.stride + day];
        days->rows_by_weekday[weekday_of(days->numbers[day])] += days->rows[day];
        days->all_rows += days->rows[day];
    }
    return true;
}

/* Three quarters of the rows must be on one weekday. The others go with the nearest such day. */
static bool settle_on_weeks(period_numbers *periods, const day_list *days) {
    for (int32_t day = 0; day < days->count; day++) {
        periods->weekday = days->numbers[day];
        if (4 * days->rows_by_weekday[weekday_of(periods->weekday)] >= 3 * days->all_rows)
            return true;
    }
    return false;
}

/* Whether most days follow the day before, or the Friday before if they are Mondays. */
static bool are_daily(const day_list *days) {
    int32_t following = 0;
    for (int32_t day = 1; day < days->count; day++) {
        const int64_t before = days->numbers[day - 1], distance = days->numbers[day] - before;
        following += distance == 1 || (distance == 3 && weekday_of(before) == FRIDAY);
    }
    return 2 * following >= days->count;
}

static int64_t most_rows_among(const day_list *days, int32_t first, int32_t last) {
    int64_t most = 0;
    for (int64_t day = larger(first, 0); day <= smaller(last, days->count - 1); day++)
        most = larger(most, days->rows[day]);
    return most;
}

/* A day that many units lack is a hole for each of them, unless it is a stray: one that has a tenth of the
 * rows of the days around it, or a single row of four. On a weekend day that is mostly free, half are few
 * enough. */
static bool is_stray(const day_list *days, int32_t day) {
    const int64_t rows = days->rows[day], usual = smaller(most_rows_among(days, day - 3, day - 1),
                                                          most_rows_among(days, day + 1, day + 3));
    const int weekday = weekday_of(days->numbers[day]);
    const bool is_free = weekday > FRIDAY && 10 * days->rows_by_weekday[weekday] <= days->all_rows;
    return is_free ? 2 * rows <= usual : 10 * rows <= usual || (rows == 1 && usual >= 4);
}

/* A stray does not bridge a gap for the other units. */
static void list_breaks(period_numbers *periods, const day_list *days) {
    int64_t latest = days->numbers[0];
    for (int32_t day = 1; day < days->count; day++) {
        const bool follows_gap = days->numbers[day] - latest - 1 > LONGEST_CLOSURE,
                   strays = is_stray(days, day);
        if (follows_gap)
            periods->breaks[periods->break_count++] = 2 * day - 1;
        if (strays)
            periods->breaks[periods->break_count++] = 2 * day;
        if (follows_gap || !strays)
            latest = days->numbers[day];
    }
}

/* ---- Dates without a given step ---- */

static void count_other_dates(period_numbers *periods) {
    bool has_time_of_day = false;
    for (const moment *one = periods->times.at; one <= last_of(periods); one++)
        has_time_of_day |= one->day.seconds > 0;
    count_as_they_occur(periods, has_time_of_day ? BY_TIMES_THAT_OCCUR : UNSETTLED);
}

static fereg_status count_weeks_or_days(frame *data, period_numbers *periods, period_unit longest,
                                        region **scratch, fereg_error *error) {
    day_list days;
    if (!list_days(data, periods, scratch, &days))
        return FAIL_NO_MEMORY(error);
    if (longest <= BY_WEEKS && settle_on_weeks(periods, &days)) {
        periods->unit = BY_WEEKS;
        return count_in_steps(periods, 0, error);
    }
    if (!are_daily(&days)) {
        count_other_dates(periods);
        return FEREG_OK;
    }
    if (!(periods->breaks = region_alloc(&data->memory, 2 * (size_t)days.count, sizeof *periods->breaks)))
        return FAIL_NO_MEMORY(error);
    list_breaks(periods, &days);
    return FEREG_OK;
}

static fereg_status count_dates(frame *data, period_numbers *periods, period_unit longest,
                                fereg_error *error) {
    if (longest == BY_MONTHS && settle_on_months(periods))
        return count_by_calendar(periods, months_as_written(periods), 0, error);
    if (longest > BY_DAYS_THAT_OCCUR) {
        count_other_dates(periods);
        return FEREG_OK;
    }
    region *scratch = NULL;
    const fereg_status status = count_weeks_or_days(data, periods, longest, &scratch, error);
    region_free(scratch);
    return status;
}

static fereg_status count_by_rule(frame *data, period_numbers *periods, period_unit longest,
                                  fereg_error *error) {
    static const int MONTHS[] = {[TIME_STEP_MONTH] = 1, [TIME_STEP_QUARTER] = 3, [TIME_STEP_YEAR] = 12};
    const period_rule rule = periods->rule;
    switch (rule.kind) {
    case TIME_STEP_AUTO:
        return periods->are_dates ? count_dates(data, periods, longest, error)
                                  : count_in_steps(periods, 0, error);
    case TIME_STEP_CONSECUTIVE:
        count_as_they_occur(periods, BY_TIMES_THAT_OCCUR);
        return FEREG_OK;
    case TIME_STEP_NUMBER:
        return periods->are_numbers
                   ? count_in_steps(periods, rule.number, error)
                   : count_by_calendar(periods, periods->times.at->day.months, rule.number, error);
    default:
        return count_by_calendar(periods, MONTHS[rule.kind], 1, error);
    }
}

/* ---- Calendar codes ---- */

/* The times are in order, and their digits have been read. */
static bool are_calendar_codes(const period_numbers *periods) {
    const date first = periods->times.at->day, last = last_of(periods)->day;
    return first.months != 12 &&
           (first.year != last.year || (first.months == 0 && first.month != last.month));
}

/* Whether the codes' periods within the year are just 1 to k, for a k from 2 to 6 that does not fill it. */
static bool have_only_first_periods(const period_numbers *periods) {
    const int months = periods->times.at->day.months;
    unsigned seen = 0;
    for (const moment *one = periods->times.at; months > 0 && one <= last_of(periods); one++)
        seen |= 1U << (one->day.month - 1) / months;
    return seen > 1 && (seen & (seen + 1)) == 0 && seen < 1U << (months == 1 ? 6 : 3);
}

static fereg_status fail_for_short_years(const moment_list *times, fereg_error *error) {
    return FAIL(
        error, FEREG_BAD_DATA,
        "%s, column %s: codes such as '%s' have only the first few periods of each year, so they settle "
        "no step; give --time-step consecutive if those make up the year, or else --time-step %s, or 1 "
        "for plain numbers",
        times->file, times->levels->name, moment_label(times, 0).text,
        times->at->day.months == 1 ? "month" : "quarter");
}

/* ---- Lost neighbours ---- */

/* The index of the first time that does not follow the one before it, or the count of times. */
static int32_t find_first_gap(const period_numbers *periods) {
    int32_t gap = 0, after = 1;
    while (gap < periods->break_count && periods->breaks[gap] % 2 == 0)
        gap++;
    const int32_t after_closure = gap < periods->break_count ? (periods->breaks[gap] + 1) / 2 : -1;
    const moment *at = periods->times.at;
    while (after < periods->times.count && at[after].period <= at[after - 1].period + 1 &&
           at[after].period != after_closure)
        after++;
    return after;
}

static void describe_first_gap(period_numbers *periods) {
    const moment_list *times = &periods->times;
    const int32_t after = find_first_gap(periods);
    periods->loss[0] = '\0';
    if (after == times->count)
        return;
    const excerpt earlier = moment_label(times, after - 1), later = moment_label(times, after);
    if (!periods->are_dates && read_date_digits(times) && are_calendar_codes(periods))
        snprintf(periods->loss, sizeof periods->loss,
                 "%.60s is read as numbers, so %.32s does not follow %.32s; if they are dates, give "
                 "--time-step %s",
                 times->levels->name, later.text, earlier.text,
                 times->at->day.months == 3                                ? "quarter"
                 : times->at->day.months == 1 || settle_on_months(periods) ? "month"
                                                                           : "consecutive or day");
    else
        snprintf(periods->loss, sizeof periods->loss,
                 "%.60s has nothing between %.32s and %.32s, which are no neighbours at a step of %s; "
                 "--time-step consecutive makes them so",
                 times->levels->name, earlier.text, later.text,
                 periods->unit == BY_DAYS_THAT_OCCUR ? "1 day" : periods->length);
}

/* ---- The whole ---- */

/* The times have been read, and are in order. */
static fereg_status count_times(frame *data, period_numbers *periods, period_unit longest,
                                fereg_error *error) {
    periods->break_count = 0;
    periods->of_code = region_alloc(&data->memory, (size_t)periods->times.levels->range, sizeof(int32_t));
    if (!periods->of_code)
        return FAIL_NO_MEMORY(error);
    TRY(count_by_rule(data, periods, longest, error));
    periods->count = 0;
    for (int32_t i = 0; i < periods->times.count; i++) {
        const moment *one = &periods->times.at[i];
        if (one->period < 0)
            return fail_at_moment(&periods->times, i, "is later than the first time, yet has an earlier date",
                                  error);
        periods->of_code[one->code] = (int32_t)one->period;
        periods->count = (int32_t)larger(periods->count, (int32_t)one->period + 1);
    }
    describe_first_gap(periods);
    return FEREG_OK;
}

static fereg_status read_as_given_step(period_numbers *periods, fereg_error *error) {
    const moment_list *times = &periods->times;
    const int32_t dates = read_stored_dates(times);
    if (dates < times->count)
        return fail_at_moment(
            times, dates, "is no date such as 200101, 20011 or 20010131; give --time-step a number", error);
    for (int32_t i = 1; i < times->count; i++)
        if (times->at[i].day.months != times->at->day.months)
            return fail_at_moment(times, i, "is a date of another form than the first", error);
    periods->are_dates = true;
    return FEREG_OK;
}

/* Decides whether numbers are dates. */
static fereg_status read_numbers_as_dates(period_numbers *periods, period_use use, fereg_error *error) {
    const moment_list *times = &periods->times;
    const time_step_kind kind = periods->rule.kind;
    if (kind >= TIME_STEP_DAY && kind <= TIME_STEP_YEAR)
        return read_as_given_step(periods, error);
    if (times->scale.unit != NOT_A_TIME) {
        periods->are_dates = read_stored_dates(times) == times->count;
    } else if (read_date_digits(times)) {
        const bool are_codes = are_calendar_codes(periods);
        if (are_codes && kind == TIME_STEP_AUTO && have_only_first_periods(periods))
            return fail_for_short_years(times, error);
        periods->are_dates = use == FOR_DATED_COHORTS || (are_codes && kind != TIME_STEP_NUMBER);
    }
    return FEREG_OK;
}

static fereg_status count_numbers(frame *data, period_numbers *periods, period_use use, fereg_error *error) {
    periods->are_numbers = true;
    sort_moments(&periods->times);
    TRY(read_numbers_as_dates(periods, use, error));
    return periods->are_dates || use == FOR_PANEL ? count_times(data, periods, BY_MONTHS, error) : FEREG_OK;
}

static fereg_status count_written_dates(frame *data, period_numbers *periods, fereg_error *error) {
    periods->are_dates = true;
    sort_moments(&periods->times);
    return count_times(data, periods, BY_MONTHS, error);
}

/* Dates such as 01/02/2020 may be read either way, if both give the same periods. The longer unit is kept. */
static fereg_status count_both_ways(frame *data, period_numbers *periods, period_numbers *other,
                                    fereg_error *error) {
    const moment_list *times = &periods->times;
    TRY(count_written_dates(data, periods, error));
    TRY(count_written_dates(data, other, error));
    for (const moment *one = times->at; one <= last_of(periods); one++)
        if (other->of_code[one->code] != one->period)
            return FAIL(
                error, FEREG_BAD_DATA,
                "%s, column %s: the dates could have the day or the month first; write them as 2020-03-31",
                times->file, times->levels->name);
    if (other->unit < periods->unit)
        *periods = *other;
    return FEREG_OK;
}

static bool depend_on_order(const moment_list *read_day_first) {
    date other;
    for (int32_t i = 0; i < read_day_first->count; i++)
        if (!date_of_label(read_day_first, i, false, &other) || other.day != read_day_first->at[i].day.day)
            return true;
    return false;
}

static fereg_status count_texts(frame *data, period_numbers *periods, int32_t numbers, fereg_error *error) {
    const moment_list *times = &periods->times;
    const int32_t day_first = read_written_dates(times, true);
    if (day_first == times->count && !depend_on_order(times))
        return count_written_dates(data, periods, error);
    period_numbers other = *periods;
    periods->order = DAY_FIRST;
    other.order = MONTH_FIRST;
    if (!(other.times.at = region_append(&data->memory, times->at, (size_t)times->count, sizeof(moment))))
        return FAIL_NO_MEMORY(error);
    const int32_t month_first = read_written_dates(&other.times, false);
    if (larger(day_first, month_first) < times->count)
        return fail_at_moment(times, (int32_t)larger(numbers, larger(day_first, month_first)),
                              "is no whole number or date, so no time", error);
    if (day_first == month_first)
        return count_both_ways(data, periods, &other, error);
    if (month_first > day_first)
        *periods = other;
    return count_written_dates(data, periods, error);
}

fereg_status count_periods(frame *data, const node *times, period_rule rule, period_use use,
                           period_numbers *periods, fereg_error *error) {
    assert(rule.kind != TIME_STEP_NUMBER || rule.number > 0);
    *periods = (period_numbers){.rule = rule};
    TRY(list_moments(data, times, (row_range){.count = data->rows->rows}, &data->memory, &periods->times,
                     error));
    if (periods->times.count == 0)
        return FEREG_OK;
    const int32_t numbers = read_as_numbers(&periods->times);
    return numbers == periods->times.count ? count_numbers(data, periods, use, error)
                                           : count_texts(data, periods, numbers, error);
}

bool has_shorter_unit(const period_numbers *periods) {
    return periods->rule.kind == TIME_STEP_AUTO && periods->unit >= BY_MONTHS &&
           periods->unit < BY_TIMES_THAT_OCCUR;
}

fereg_status count_in_shorter_unit(frame *data, period_numbers *periods, fereg_error *error) {
    assert(has_shorter_unit(periods));
    return count_times(data, periods, periods->unit + 1, error);
}

/* ---- Other dates than the times ---- */

static const moment *first_time_from(const period_numbers *periods, date day) {
    const bool has_clock = periods->unit == BY_TIMES_THAT_OCCUR || periods->unit == BY_NUMBERS;
    const moment *low = periods->times.at, *high = last_of(periods) + 1;
    while (low < high) {
        const moment *middle = low + (high - low) / 2;
        if (has_clock ? date_place(middle->day) < date_place(day) : day_number(middle->day) < day_number(day))
            low = middle + 1;
        else
            high = middle;
    }
    return low <= last_of(periods) ? low : NULL;
}

double period_of_date(const period_numbers *periods, date day) {
    assert(periods->are_dates);
    const moment *next = first_time_from(periods, day);
    const bool has_steps = periods->unit >= BY_CALENDAR_DAYS && periods->unit <= BY_WEEKS;
    if (has_steps && !(next && day_number(next->day) == day_number(day)))
        return ceil((in_units(periods, day) - periods->origin) / periods->step);
    return next ? next->period : INFINITY;
}
