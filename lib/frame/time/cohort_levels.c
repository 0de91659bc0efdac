#include "frame/time/cohort_levels.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/text/number.h"
#include "base/text/number_text.h"
#include "frame/kinds/kinds.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* In both lists, a moment's place is its number after binning. */
typedef struct {
    frame *data;
    const cohort_request *asked;
    moment_list cohorts, times;
    const period_numbers *calendar; /* of all times in the file; NULL if they are plain numbers */
    region **memory;
    fereg_error *error;
} dating;

static bool is_for_sunab(const cohort_request *asked) {
    return asked->written->staggered.estimator == SUN_ABRAHAM;
}

/* ---- Times ---- */

static bool is_in_an_effect(const bound_model *bound, const node *levels) {
    for (int i = 0; i < bound->parsed->terms->effect_count; i++)
        for (int part = 0; part < bound->effects[i].factor.written->count; part++)
            if (bound->effects[i].factor.parts[part].levels == levels)
                return true;
    return false;
}

static bool are_relative(const dating *work) {
    const moment_list *times = &work->times;
    bool has_earlier = false, has_zero = false, has_later = false;
    for (const moment *one = times->at; one < times->at + times->count; one++) {
        if (isnan(one->number))
            return false;
        has_earlier |= one->number < 0;
        has_zero |= one->number == 0;
        has_later |= one->number > 0;
    }
    return has_earlier && has_zero && has_later && times->scale.unit == NOT_A_TIME &&
           !is_in_an_effect(work->asked->bound, times->levels);
}

static bool are_all_positive(const moment_list *times) {
    for (const moment *one = times->at; one < times->at + times->count; one++)
        if (one->number <= 0)
            return false;
    return true;
}

/* Digits count only if there are more than the times have, as with 201506 beside years. */
static bool is_dated(const dating *work, int32_t cohort) {
    const moment_list *cohorts = &work->cohorts;
    const double number = cohorts->at[cohort].number;
    date day;
    if (isnan(number))
        return date_of_label(cohorts, cohort, true, &day) || date_of_label(cohorts, cohort, false, &day);
    return cohorts->scale.unit != NOT_A_TIME ||
           (number > 5 * work->times.at->number && date_of_digits(number, &day));
}

static period_use use_of_times(const dating *work) {
    for (int32_t i = 0; i < work->cohorts.count; i++)
        if (is_dated(work, i))
            return FOR_DATED_COHORTS;
    return FOR_COHORTS;
}

/* --time-step is for the time of --panel, if that is another column. */
static fereg_status find_calendar(dating *work) {
    const model *parsed = work->asked->bound->parsed;
    const expression *panel_time = parsed->terms->panel_time;
    node *times = work->asked->part.second->levels;
    const bool has_step = !panel_time || strcasecmp(panel_time->text, times->name) == 0;
    const period_rule rule = has_step ? parsed->options.time_step : (period_rule){.kind = TIME_STEP_AUTO};
    node *periods = periods_node(work->data, times, rule, use_of_times(work));
    if (!periods)
        return FAIL_NO_MEMORY(work->error);
    TRY(resolve_node(work->data, periods, work->error));
    work->calendar = periods_of(periods)->are_dates ? periods_of(periods) : NULL;
    return FEREG_OK;
}

static double unbinned_period(const dating *work, const moment *time) {
    return work->calendar ? work->calendar->of_code[time->code] : time->number;
}

static bool is_binned(const moment *one) {
    return islessgreater(one->place, one->number);
}

/* Among times since treatment, an infinite one marks a row that is never treated. */
static fereg_status date_times(const dating *work, bool is_relative) {
    const moment_list *times = &work->times;
    for (int32_t i = 0; i < times->count; i++) {
        moment *one = &times->at[i];
        if (!is_binned(one))
            one->period = unbinned_period(work, one);
        else if (!work->calendar)
            one->period = one->place;
        else if (date_of_number(times->scale, one->place, &one->day))
            one->period = period_of_date(work->calendar, one->day);
        else
            return fail_at_moment(times, i, "is in a bin whose name is no date", work->error);
        if (isinf(one->period) && !is_relative)
            return fail_at_moment(times, i, "is no time", work->error);
        one->period = isinf(one->period) ? -INFINITY : one->period;
    }
    return FEREG_OK;
}

/* ---- Cohorts ---- */

/* Beside dates of a typed format, plain numbers are such dates that lack their format, if any is in range. */
static time_scale scale_of_cohorts(const dating *work) {
    const moment_list *cohorts = &work->cohorts, *times = &work->calendar->times;
    for (int32_t i = 0; cohorts->scale.unit == NOT_A_TIME && i < cohorts->count; i++)
        if (cohorts->at[i].number >= times->at->number &&
            cohorts->at[i].number <= times->at[times->count - 1].number)
            return times->scale;
    return cohorts->scale;
}

/* Whether a number that is no date is a mark such as 9999, 10000 or 99999999, which lies after all dates. */
static bool is_far_off(const moment_list *times, double number) {
    double year = number;
    while (year > 10000)
        year /= 10;
    return year >= 3000 || (times->scale.unit == NOT_A_TIME && number > times->at[times->count - 1].number);
}

/* NaN if the number is no date. A typed date is negative before its format's epoch, so there only 0 and -1
 * mark the never treated. */
static double period_of_number(const dating *work, time_scale scale, double number) {
    const moment_list *times = &work->calendar->times;
    date day;
    if (isinf(number))
        return INFINITY;
    if (!date_of_number(scale, number, &day))
        return number <= 0 || is_far_off(times, number) ? INFINITY : NAN;
    const bool is_mark = number <= 0 && (number >= -1 || work->cohorts.scale.unit == NOT_A_TIME);
    return is_mark && day_number(day) < day_number(times->at->day) ? INFINITY
                                                                   : period_of_date(work->calendar, day);
}

static double period_of_label(const dating *work, int32_t cohort, bool day_first) {
    date day;
    return date_of_label(&work->cohorts, cohort, day_first, &day) ? period_of_date(work->calendar, day) : NAN;
}

/* Written cohorts have the day and the month in the order of the times, if those tell one. */
static fereg_status find_order(const dating *work, bool *day_first) {
    int32_t surplus = 0, disputed = -1;
    for (int32_t i = 0; i < work->cohorts.count; i++) {
        const double one = period_of_label(work, i, true), other = period_of_label(work, i, false);
        surplus += (isnan(other) != 0) - (isnan(one) != 0);
        disputed = islessgreater(one, other) ? i : disputed;
    }
    *day_first = surplus != 0 ? surplus > 0 : work->calendar->order != MONTH_FIRST;
    return surplus == 0 && disputed >= 0 && work->calendar->order == EITHER_FIRST
               ? fail_at_moment(&work->cohorts, disputed,
                                "could have the day or the month first; write the dates as 2020-03-31",
                                work->error)
               : FEREG_OK;
}

static fereg_status date_by_calendar(const dating *work) {
    const time_scale scale = scale_of_cohorts(work);
    bool day_first = true;
    TRY(find_order(work, &day_first));
    for (int32_t i = 0; i < work->cohorts.count; i++) {
        moment *one = &work->cohorts.at[i];
        one->period = isnan(one->place) ? period_of_label(work, i, day_first)
                                        : period_of_number(work, scale, one->place);
    }
    return FEREG_OK;
}

static void date_by_numbers(const dating *work) {
    const bool has_positive_times = are_all_positive(&work->times);
    for (moment *one = work->cohorts.at; one < work->cohorts.at + work->cohorts.count; one++)
        one->period = has_positive_times && one->place <= 0 ? INFINITY : one->place;
}

static bool is_named(const moment_list *cohorts, int32_t index, const expression *wanted) {
    label_buffer room;
    const moment *one = &cohorts->at[index];
    return (wanted->op == OP_NUMBER && one->place == wanted->number) ||
           strcmp(code_label(cohorts->levels, one->code, &room), wanted->text) == 0;
}

/* A cohort that is no time, such as "never", is never treated if the model names it as a control. */
static fereg_status check_cohorts(const dating *work) {
    const value_list named = work->asked->written->choice.references;
    const char *complaint = region_printf(
        work->memory, "is no %s, as the times are; if it is never treated, %s",
        work->calendar ? "date" : "number",
        is_for_sunab(work->asked)
            ? "name it in ref.c"
            : "read it as missing with --na, and write the cohort g as ifelse(is.na(g), Inf, g)");
    if (!complaint)
        return FAIL_NO_MEMORY(work->error);
    for (int32_t i = 0; i < work->cohorts.count; i++) {
        moment *one = &work->cohorts.at[i];
        for (int j = 0; isnan(one->period) && j < named.count; j++)
            one->period = is_named(&work->cohorts, i, named.values[j]) ? INFINITY : NAN;
        if (isnan(one->period))
            return fail_at_moment(&work->cohorts, i, complaint, work->error);
    }
    return FEREG_OK;
}

/* ---- Bins ---- */

static bool has_number(const moment_list *list, double number) {
    for (int32_t i = 0; i < list->count; i++)
        if (list->at[i].number == number)
            return true;
    return false;
}

/* As in fixest, a bin stands for its name, or else for the first of its values that `leading` has. */
static fereg_status fill_bin(const dating *work, const moment_list *list, const moment_list *leading,
                             const level_bin *bin, bool *is_taken) {
    double target = NAN;
    for (int i = 0; i < bin->values.count && isnan(target); i++)
        target = has_number(leading, bin->values.values[i]->number) ? bin->values.values[i]->number : NAN;
    if (isnan(target))
        return FAIL(work->error, FEREG_BAD_DATA, "no row has %s in the bin that begins with %s",
                    leading->levels->name, bin->values.values[0]->text);
    if (bin->label)
        parse_number(span_of(bin->label), '.', &target);
    for (int32_t place = 0; place < list->count; place++) {
        bool is_member = false;
        for (int i = 0; i < bin->values.count; i++)
            is_member |= list->at[place].number == bin->values.values[i]->number;
        if (is_member && is_taken[place])
            return fail_at_moment(list, place, "is in two bins", work->error);
        is_taken[place] |= is_member;
        list->at[place].place = is_member ? target : list->at[place].place;
    }
    return FEREG_OK;
}

/* A bin stands for its least value in either list. If `leading` is another list, it has been sorted. */
static fereg_status fill_even_bins(const dating *work, const moment_list *list, const moment_list *leading,
                                   int width) {
    const int32_t numbers = read_as_numbers(list);
    if (numbers < list->count)
        return fail_at_moment(list, numbers, "is no number, so it has no bin of a given width", work->error);
    sort_moments(list);
    const moment *least = leading->at, *end = leading->at + leading->count;
    for (moment *one = list->at; one < list->at + list->count; one++) {
        while (least < end && floor(least->number / width) < floor(one->number / width))
            least++;
        one->place = least < end ? fmin(one->number, least->number) : one->number;
    }
    return FEREG_OK;
}

static fereg_status bin_moments(const dating *work, const moment_list *list, const moment_list *leading,
                                const level_choice *choice) {
    bool *is_taken = region_alloc(work->memory, (size_t)list->count, sizeof *is_taken);
    if (!is_taken)
        return FAIL_NO_MEMORY(work->error);
    for (int32_t i = 0; i < list->count; i++)
        list->at[i].place = list->at[i].number;
    for (int i = 0; i < choice->bin_count; i++)
        TRY(fill_bin(work, list, leading, &choice->bins[i], is_taken));
    return choice->bin_width > 0 ? fill_even_bins(work, list, leading, choice->bin_width) : FEREG_OK;
}

/* Treated rows that a bin moves before their treatment would pass for untreated ones. */
static fereg_status check_bins(const dating *work, bool is_relative) {
    for (int32_t i = 0; i < work->times.count; i++) {
        const moment *time = &work->times.at[i];
        for (int32_t j = 0; is_binned(time) && j < work->cohorts.count; j++) {
            const double start = is_relative ? 0 : work->cohorts.at[j].period;
            if (time->period < start && start <= unbinned_period(work, time))
                return FAIL(
                    work->error, FEREG_BAD_DATA,
                    "the bin of %s %s lies before the treatment of the cohort %s, which is treated by then; "
                    "begin a bin there, or give bin, which moves the cohorts too",
                    work->times.levels->name, moment_label(&work->times, i).text,
                    moment_label(&work->cohorts, j).text);
        }
    }
    return FEREG_OK;
}

/* ---- Levels ---- */

/* Those without a period come last. Within a period, the order of the numbers or dates is kept. */
static int by_period(const void *first, const void *second) {
    const moment *a = *(const moment *const *)first, *b = *(const moment *const *)second;
    if (islessgreater(a->period, b->period))
        return a->period < b->period ? -1 : 1;
    const int order = (isnan(a->period) != 0) - (isnan(b->period) != 0);
    return order != 0 ? order : (a > b) - (a < b);
}

static const char *label_of(const dating *work, const moment_list *list, const moment *one) {
    label_buffer room;
    if (is_binned(one))
        write_double(room.text, one->place);
    return region_printf(work->memory, "%s",
                         is_binned(one) ? room.text : code_label(list->levels, one->code, &room));
}

/* The moments of one period become one level, with the label of the first. */
static fereg_status merge_moments(const dating *work, const moment_list *list, const char *name,
                                  level_list *made) {
    const moment **sorted = region_alloc(work->memory, (size_t)list->count, sizeof(moment *));
    *made = (level_list){
        name, list->levels, 0, region_alloc(work->memory, (size_t)list->count, sizeof(named_level)),
        .place_of_code = region_alloc(work->memory, (size_t)list->levels->range, sizeof(int32_t))};
    if (!sorted || !made->levels || !made->place_of_code)
        return FAIL_NO_MEMORY(work->error);
    for (int32_t i = 0; i < list->count; i++)
        sorted[i] = &list->at[i];
    qsort(sorted, (size_t)list->count, sizeof(moment *), by_period);
    for (int32_t i = 0; i < list->count; i++) {
        if (i == 0 || sorted[i]->period != sorted[i - 1]->period)
            made->levels[made->count++] =
                (named_level){label_of(work, list, sorted[i]), .number = sorted[i]->period};
        if (!made->levels[made->count - 1].label)
            return FAIL_NO_MEMORY(work->error);
        made->levels[made->count - 1].key += mix_bits((uint64_t)sorted[i]->code + 1);
        made->place_of_code[sorted[i]->code] = made->count - 1;
    }
    return FEREG_OK;
}

static fereg_status mark_named_controls(const dating *work, staggered_design *made, note_list *notes) {
    const value_list named = work->asked->written->choice.references;
    made->is_control = region_alloc(work->memory, (size_t)made->cohorts.count, sizeof *made->is_control);
    if (!made->is_control)
        return FAIL_NO_MEMORY(work->error);
    for (int j = 0; j < named.count; j++) {
        bool is_found = false;
        for (int32_t i = 0; i < work->cohorts.count; i++)
            if (is_named(&work->cohorts, i, named.values[j]))
                is_found = made->is_control[made->cohorts.place_of_code[work->cohorts.at[i].code]] = true;
        if (!is_found &&
            !append_note(notes, work->memory, FEREG_WARNING, "no row has the reference cohort %s of %s",
                         named.values[j]->text, made->cohorts.name))
            return FAIL_NO_MEMORY(work->error);
    }
    return FEREG_OK;
}

/* ---- Fractions in single precision ----
 *
 * As floats, 2000.3 - 2000.1 and 2000.4 - 2000.2 differ, since each difference may be off by the last place
 * of the times. Those that could be one number become the shortest decimal that all of them could be. */

static bool has_float_fractions(const moment_list *list) {
    for (int32_t i = 0; type_of(list->levels).is_float && i < list->count; i++)
        if (list->at[i].period > floor(list->at[i].period))
            return true;
    return false;
}

/* 0 if some times are too near each other for their differences to be told apart after rounding. */
static double last_place_of(const level_list *times) {
    double largest = 0, least_step = INFINITY;
    for (int32_t i = 0; i < times->count; i++) {
        const double time = times->levels[i].number;
        largest = isfinite(time) ? fmax(largest, fabs(time)) : largest;
        least_step = i > 0 ? fmin(least_step, time - times->levels[i - 1].number) : least_step;
    }
    const double place = ldexp(FLT_EPSILON, ilogb(fmax(largest, FLT_MIN)));
    return least_step > 4 * place ? place : 0;
}

static double shortest_decimal(double low, double high) {
    const double middle = (low + high) / 2;
    for (int digits = 0; digits < DBL_DIG; digits++) {
        const double scale = pow(10, digits), rounded = round(middle * scale) / scale;
        if (low <= rounded && rounded <= high)
            return rounded + 0.0; /* which makes 0 of -0 */
    }
    return middle;
}

static int by_value(const void *first, const void *second) {
    const double a = **(double *const *)first, b = **(double *const *)second;
    return (a > b) - (a < b);
}

static fereg_status round_periods(const dating *work, staggered_design *made) {
    const double place = last_place_of(&made->times);
    if (place == 0 || !(has_float_fractions(&work->times) || has_float_fractions(&work->cohorts)))
        return FEREG_OK;
    const int32_t times = made->times.count, pairs = made->cohorts.count * times;
    double *periods = made->rounded_periods = region_alloc(work->memory, (size_t)pairs, sizeof *periods);
    double **finite = region_alloc(work->memory, (size_t)pairs, sizeof *finite);
    if (!periods || !finite)
        return FAIL_NO_MEMORY(work->error);
    size_t count = 0;
    for (int32_t pair = 0; pair < pairs; pair++) {
        periods[pair] = made->times.levels[pair % times].number -
                        (made->are_relative ? 0 : made->cohorts.levels[pair / times].number);
        if (isfinite(periods[pair]))
            finite[count++] = &periods[pair];
    }
    qsort((void *)finite, count, sizeof *finite, by_value);
    for (size_t first = 0, end = 0; first < count;) {
        while (end < count && *finite[end] - *finite[first] <= 2 * place)
            end++;
        const double period = shortest_decimal(*finite[end - 1] - place, *finite[first] + place);
        while (first < end)
            *finite[first++] = period;
    }
    return FEREG_OK;
}

/* ---- The whole ---- */

static fereg_status date_all(dating *work, bool is_relative) {
    const term_part *written = work->asked->written;
    if (is_relative && written->shares_bins)
        return FAIL(
            work->error, FEREG_BAD_DATA,
            "%s holds periods since treatment, so it cannot share bins with the cohorts; give bin.c or bin.p",
            written->second->name);
    TRY(bin_moments(work, &work->times, &work->times, &written->second->choice));
    TRY(bin_moments(work, &work->cohorts, written->shares_bins ? &work->times : &work->cohorts,
                    &written->choice));
    if (!is_relative)
        TRY(find_calendar(work));
    TRY(date_times(work, is_relative));
    if (work->calendar)
        TRY(date_by_calendar(work));
    else
        date_by_numbers(work);
    if (!is_relative)
        TRY(check_cohorts(work));
    return check_bins(work, is_relative);
}

fereg_status list_cohorts_and_times(frame *data, const cohort_request *asked, row_range rows,
                                    staggered_design *made, note_list *notes, region **memory,
                                    fereg_error *error) {
    dating work = {data, asked, .memory = memory, .error = error};
    TRY(list_moments(data, asked->part.levels, rows, memory, &work.cohorts, error));
    TRY(list_moments(data, asked->part.second->levels, rows, memory, &work.times, error));
    if ((int64_t)work.cohorts.count * work.times.count > MAX_PAIRS)
        return FAIL(error, FEREG_BAD_DATA,
                    "%s has %d cohorts and %s has %d times, which make more pairs than the limit of %d",
                    asked->written->name, work.cohorts.count, asked->written->second->name, work.times.count,
                    MAX_PAIRS);
    made->are_relative = is_for_sunab(asked) && are_relative(&work);
    TRY(date_all(&work, made->are_relative));
    TRY(merge_moments(&work, &work.cohorts, asked->written->name, &made->cohorts));
    TRY(merge_moments(&work, &work.times, asked->written->second->name, &made->times));
    TRY(round_periods(&work, made));
    return mark_named_controls(&work, made, notes);
}
