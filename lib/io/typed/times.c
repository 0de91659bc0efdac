#include "io/typed/times.h"

#include "base/numbers.h"
#include "base/text/number_text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { LAST_YEAR = 9999 };

/* ---- Parts of a year ---- */

typedef struct {
    int per_year; /* 0 for units of a fixed length */
    char letter;
} year_part;

static const year_part YEAR_PARTS[] = {[IN_WEEKS] = {52, 'w'},
                                       [IN_MONTHS] = {12, 'm'},
                                       [IN_QUARTERS] = {4, 'q'},
                                       [IN_HALF_YEARS] = {2, 'h'},
                                       [IN_YEARS] = {1, '\0'}};

/* `part` counts from 0. */
static bool split_into_year(time_scale scale, double value, int *year, int *part) {
    const int per_year = YEAR_PARTS[scale.unit].per_year;
    const int first_year = scale.unit == IN_YEARS ? 0 : date_after_1970(scale.epoch).year;
    const double since_zero = value + first_year * per_year;
    if (!(since_zero >= 0 && since_zero < (LAST_YEAR + 1) * per_year) || value != floor(value))
        return false;
    *year = (int)since_zero / per_year;
    *part = (int)since_zero % per_year;
    return true;
}

static bool date_of_year_part(time_scale scale, double value, date *day) {
    int year = 0, part = 0;
    if (scale.unit == IN_WEEKS || !split_into_year(scale, value, &year, &part))
        return false;
    const int length = 12 / YEAR_PARTS[scale.unit].per_year;
    const int month = 12 * year + part * length - scale.months_early;
    *day = (date){month / 12, month % 12 + 1, 1, .months = length};
    return month >= 0;
}

/* ---- Instants ---- */

/* Takes the leap seconds out of a count since 1970. */
static double without_leaps(double seconds) {
    /* The months that began after one, as the IERS announced them. */
    static const int MONTHS[] = {197207, 197301, 197401, 197501, 197601, 197701, 197801, 197901, 198001,
                                 198107, 198207, 198307, 198507, 198801, 199001, 199101, 199207, 199307,
                                 199407, 199601, 199707, 199901, 200601, 200901, 201207, 201507, 201701};
    for (size_t i = 0; i < COUNT_OF(MONTHS); i++) {
        const int64_t day = days_since_1970((date){MONTHS[i] / 100, MONTHS[i] % 100, .day = 1});
        seconds -= seconds >= (double)(day * DAY_SECONDS);
    }
    return seconds;
}

static double seconds_since_epoch(time_unit unit, double value) {
    switch (unit) {
    case IN_SECONDS:
        return value;
    case IN_MINUTES:
        return value * 60;
    case IN_HOURS:
        return value * 60 * 60;
    case IN_DAYS:
        return floor(value) * DAY_SECONDS;
    case IN_WEEKDAYS: /* from a Thursday, so the first weekend comes after two */
        return (value + 2 * floor((value + 3) / 5)) * DAY_SECONDS;
    case IN_SEVEN_DAYS:
        return value * 7 * DAY_SECONDS;
    default:
        return value / 1000;
    }
}

static bool date_of_instant(time_scale scale, double value, date *day) {
    const double own = seconds_since_epoch(scale.unit, value);
    double seconds = floor(own) + (double)scale.epoch * DAY_SECONDS;
    if (!(fabs(seconds) < 1e12))
        return false;
    if (scale.unit == IN_MILLISECONDS_WITH_LEAPS)
        seconds = without_leaps(seconds);
    const int offset = scale.zone ? utc_offset(scale.zone, (int64_t)seconds) : 0;
    const double clock = seconds + offset, days = floor(clock / DAY_SECONDS);
    *day = date_after_1970((int64_t)days);
    day->seconds = clock - days * DAY_SECONDS + fmin(round((own - floor(own)) * 1e6), 999999) / 1e6;
    day->has_offset = scale.zone != NULL;
    day->offset = offset;
    return day->year >= 0 && day->year <= LAST_YEAR;
}

/* Whether the clocks showed the same time earlier, under the larger offset of the day before. */
static bool is_repeated(const time_zone *zone, date when) {
    const int64_t instant = days_since_1970(when) * DAY_SECONDS + (int64_t)when.seconds - when.offset;
    const int earlier = utc_offset(zone, instant - DAY_SECONDS);
    return earlier > when.offset && utc_offset(zone, instant - (earlier - when.offset)) == earlier;
}

static void write_instant(char *out, date when, bool with_offset) {
    const int seconds = (int)when.seconds, microseconds = (int)lround((when.seconds - seconds) * 1e6);
    out += sprintf(out, "%04d-%02d-%02d", when.year, when.month, when.day);
    if (when.seconds > 0 || with_offset)
        out += sprintf(out, " %02d:%02d:%02d", seconds / 3600, seconds / 60 % 60, seconds % 60);
    if (microseconds > 0)
        for (out += sprintf(out, ".%06d", microseconds); out[-1] == '0';)
            *--out = '\0';
    if (with_offset)
        sprintf(out, "%c%02d:%02d", when.offset < 0 ? '-' : '+', abs(when.offset) / 3600,
                abs(when.offset) / 60 % 60);
}

/* ---- Either ---- */

bool same_time_scale(time_scale a, time_scale b) {
    return a.unit == b.unit && a.epoch == b.epoch && a.months_early == b.months_early && !a.zone == !b.zone;
}

bool date_of_time(time_scale scale, double value, date *day) {
    return (YEAR_PARTS[scale.unit].per_year > 0 ? date_of_year_part : date_of_instant)(scale, value, day);
}

time_point moment_of_time(time_scale scale, double value) {
    date day;
    int year = 0, week = 0;
    if (scale.unit == IN_WEEKS && split_into_year(scale, value, &year, &week))
        return moment_of_date((date){year, 1, .day = 1 + 7 * week});
    return date_of_time(scale, value, &day) ? moment_of_date(day)
                                            : (time_point){value * INFINITY, value * INFINITY};
}

void write_time(char out[static TIME_TEXT_SIZE], time_scale scale, double value) {
    const year_part kind = YEAR_PARTS[scale.unit];
    date when;
    int year = 0, part = 0;
    if (kind.per_year == 0 && date_of_instant(scale, value, &when))
        write_instant(out, when, scale.zone && is_repeated(scale.zone, when));
    else if (kind.per_year > 1 && split_into_year(scale, value, &year, &part))
        snprintf(out, TIME_TEXT_SIZE, "%04d%c%d", year, kind.letter, part + 1);
    else
        write_double(out, value);
}
