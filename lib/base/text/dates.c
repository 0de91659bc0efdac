#include "base/text/dates.h"

#include "base/text/number.h"
#include "base/text/unicode.h"

#include <math.h>

static bool take_integer(span *text, size_t fewest, size_t most, int *value) {
    size_t count = 0;
    for (*value = 0; count < text->length && count < most && is_digit(text->at[count]); count++)
        *value = *value * 10 + text->at[count] - '0';
    *text = span_after(*text, count);
    return count >= fewest;
}

static bool take_one_of(span *text, const char *bytes) {
    const bool found = text->length > 0 && *text->at && strchr(bytes, *text->at);
    *text = span_after(*text, found);
    return found;
}

static bool take_month_name(span *text, int *month) {
    const char *name = "janfebmaraprmayjunjulaugsepoctnovdec";
    for (*month = 1; text->length >= 3 && *name; ++*month, name += 3) {
        if (equal_ignoring_case((span){text->at, 3}, (span){name, 3})) {
            *text = span_after(*text, 3);
            return true;
        }
    }
    return false;
}

static bool take_year_first(span *text, date *parsed) {
    if (!take_integer(text, 4, 4, &parsed->year))
        return false;
    const bool is_separated = take_one_of(text, "-/. ");
    parsed->day = 1;
    parsed->months = take_one_of(text, "qQ") ? 3 : take_one_of(text, "hH") ? 6 : 1;
    if (parsed->months > 1) {
        const bool found = take_integer(text, 1, 1, &parsed->month);
        parsed->month = parsed->months * (parsed->month - 1) + 1;
        return found;
    }
    if (!(take_one_of(text, "mM") || is_separated) || !take_integer(text, 1, 2, &parsed->month))
        return false;
    parsed->months = !take_one_of(text, "-/.");
    return parsed->months || take_integer(text, 1, 2, &parsed->day);
}

static bool take_year_last(span *text, bool day_first, date *parsed) {
    if (!take_integer(text, 1, 2, &parsed->day))
        return false;
    const bool has_points = take_prefix(text, ".");
    const bool is_separated = has_points || take_one_of(text, "-/ ");
    if (!take_month_name(text, &parsed->month)) {
        if (!is_separated || !take_integer(text, 1, 2, &parsed->month))
            return false;
        if (!day_first && !has_points)
            *parsed = (date){.month = parsed->day, .day = parsed->month};
    }
    take_one_of(text, "-/. ");
    return take_integer(text, 4, 4, &parsed->year);
}

bool take_utc_offset(span *text, int *seconds) {
    const bool is_named = take_prefix(text, "Z") || take_prefix(text, "UTC");
    const int sign = take_prefix(text, "-") ? -1 : take_prefix(text, "+");
    int hours = 0, minutes = 0;
    const bool has_hours = sign != 0 && take_integer(text, 1, 2, &hours);
    if (has_hours) {
        take_prefix(text, ":");
        take_integer(text, 0, 2, &minutes);
    }
    *seconds = sign * 60 * (60 * hours + minutes);
    return is_named || has_hours;
}

/* 9:30, 09:30:15.25, 9:30 PM or 09:30:00-05:00. */
static bool take_time(span *text, date *parsed) {
    double *seconds = &parsed->seconds;
    int hours = 0, part = 0;
    if (!take_integer(text, 1, 2, &hours))
        return false;
    for (int unit = 60; unit > 0 && take_one_of(text, ":.") && take_integer(text, 1, 2, &part); unit /= 60)
        *seconds += unit * part;
    if (take_one_of(text, ".,"))
        for (int digits = 1; take_integer(text, 1, 1, &part); digits++)
            *seconds += part * pow(10, -digits);
    if (take_suffix(text, " AM") || take_suffix(text, " am"))
        hours %= 12;
    else if (take_suffix(text, " PM") || take_suffix(text, " pm"))
        hours = hours % 12 + 12;
    *seconds += 3600 * hours;
    take_prefix(text, " ");
    parsed->has_offset = take_utc_offset(text, &parsed->offset);
    while (take_one_of(text, "0123456789:+- ZUTC"))
        continue;
    return hours < 24;
}

static bool is_in_calendar(date when) {
    return when.month >= 1 && when.month <= 12 && when.day >= 1 && when.day <= 31;
}

bool parse_date(span text, bool day_first, date *parsed) {
    span rest = text;
    *parsed = (date){0};
    if (!take_year_first(&rest, parsed)) {
        rest = text;
        *parsed = (date){0};
        if (!take_year_last(&rest, day_first, parsed))
            return false;
    }
    if (take_one_of(&rest, " T") && !take_time(&rest, parsed))
        return false;
    return rest.length == 0 && is_in_calendar(*parsed);
}

bool date_of_digits(double number, date *parsed) {
    if (!(number >= 1000 && number < 1e8) || number != floor(number))
        return false;
    const int digits = (int)number;
    if (digits < 10000)
        *parsed = (date){digits, 1, 1, .months = 12};
    else if (digits < 100000)
        *parsed = (date){digits / 10, 3 * (digits % 10) - 2, 1, .months = 3};
    else if (digits < 1000000)
        *parsed = (date){digits / 100, digits % 100, 1, .months = 1};
    else
        *parsed = (date){digits / 10000, digits / 100 % 100, digits % 100, .months = 0};
    return is_in_calendar(*parsed) && parsed->year >= 1000 && parsed->year < 3000;
}

/* With years that begin in March, the leap day comes last, and five months always take 153 days. */
int64_t day_number(date when) {
    const int64_t year = when.year + 400 - (when.month <= 2), month = (when.month + 9) % 12;
    return 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + when.day;
}

double date_place(date when) {
    return (double)day_number(when) + (when.seconds - when.offset) / DAY_SECONDS;
}

int64_t days_since_1970(date when) {
    return day_number(when) - day_number((date){1970, 1, .day = 1});
}

time_point moment_of_date(date when) {
    const double clock = 1e6 * DAY_SECONDS * (double)days_since_1970(when) + round(1e6 * when.seconds);
    return (time_point){clock, when.has_offset ? clock - 1e6 * when.offset : NAN};
}

/* The mean length of a year gives the year to within one, and the longest month's the month. */
date date_after_1970(int64_t days) {
    date found = {1971 + (int)floor((double)days / 365.2425), 1, .day = 1};
    while (days_since_1970(found) > days)
        found.year--;
    found.month += (int)(days - days_since_1970(found)) / 31;
    if (found.month < 12 && days_since_1970((date){found.year, found.month + 1, .day = 1}) <= days)
        found.month++;
    found.day += (int)(days - days_since_1970(found));
    return found;
}
