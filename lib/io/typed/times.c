#include "io/typed/times.h"

#include "base/number_text.h"
#include "base/numbers.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

enum { DAY_SECONDS = 24 * 60 * 60, LAST_YEAR = 9999 };

/* ---- Parts of a year ---- */

typedef struct {
    int per_year; /* 0 for days and shorter units */
    char letter;
} year_part;

static const year_part YEAR_PARTS[] = {
    [IN_WEEKS] = {52, 'w'}, [IN_MONTHS] = {12, 'm'}, [IN_QUARTERS] = {4, 'q'}, [IN_HALF_YEARS] = {2, 'h'}};

/* `part` counts from 0. */
static bool split_into_year(time_unit unit, double value, int *year, int *part) {
    const int per_year = YEAR_PARTS[unit].per_year;
    const double since_zero = value + 1960.0 * per_year;
    if (!(since_zero >= 0 && since_zero < (LAST_YEAR + 1) * per_year) || value != floor(value))
        return false;
    *year = (int)since_zero / per_year;
    *part = (int)since_zero % per_year;
    return true;
}

/* ---- Instants ---- */

/* Takes the leap seconds out of a count since 1970. */
static double without_leaps(double seconds) {
    /* The months that began after one, as the IERS announced them. */
    static const int MONTHS[] = {197207, 197301, 197401, 197501, 197601, 197701, 197801, 197901, 198001,
                                 198107, 198207, 198307, 198507, 198801, 199001, 199101, 199207, 199307,
                                 199407, 199601, 199707, 199901, 200601, 200901, 201207, 201507, 201701};
    const int64_t epoch = day_number((date){1970, 1, .day = 1});
    for (size_t i = 0; i < COUNT_OF(MONTHS); i++) {
        const int64_t day = day_number((date){MONTHS[i] / 100, MONTHS[i] % 100, .day = 1}) - epoch;
        seconds -= seconds >= (double)(day * DAY_SECONDS);
    }
    return seconds;
}

static bool split_instant(time_scale scale, double value, struct tm *clock, int *microseconds) {
    const double own = scale.unit == IN_DAYS      ? floor(value) * DAY_SECONDS
                       : scale.unit == IN_SECONDS ? value
                                                  : value / 1000;
    double seconds = floor(own) + (double)scale.epoch * DAY_SECONDS;
    if (!(fabs(seconds) < 1e12))
        return false;
    if (scale.unit == IN_MILLISECONDS_WITH_LEAPS)
        seconds = without_leaps(seconds);
    *microseconds = (int)smaller(lround((own - floor(own)) * 1e6), 999999);
    return gmtime_r(&(time_t){(time_t)seconds}, clock) && clock->tm_year >= -1900 &&
           clock->tm_year <= LAST_YEAR - 1900;
}

static char *write_instant(char *out, const struct tm *clock, int microseconds) {
    out += sprintf(out, "%04d-%02d-%02d", clock->tm_year + 1900, clock->tm_mon + 1, clock->tm_mday);
    if (clock->tm_hour + clock->tm_min + clock->tm_sec + microseconds > 0)
        out += sprintf(out, " %02d:%02d:%02d", clock->tm_hour, clock->tm_min, clock->tm_sec);
    if (microseconds > 0)
        for (out += sprintf(out, ".%06d", microseconds); out[-1] == '0';)
            *--out = '\0';
    return out;
}

/* ---- Either ---- */

bool date_of_time(time_scale scale, double value, date *day) {
    const int per_year = YEAR_PARTS[scale.unit].per_year;
    struct tm clock;
    int year = 0, part = 0;
    if (per_year == 0 && split_instant(scale, value, &clock, &part))
        *day = (date){clock.tm_year + 1900, clock.tm_mon + 1, .day = clock.tm_mday};
    else if (per_year > 0 && scale.unit != IN_WEEKS && split_into_year(scale.unit, value, &year, &part))
        *day = (date){year, part * 12 / per_year + 1, .day = 1};
    else
        return false;
    return true;
}

char *write_time(char *out, time_scale scale, double value) {
    const year_part kind = YEAR_PARTS[scale.unit];
    struct tm clock;
    int year = 0, part = 0;
    if (kind.per_year == 0 && split_instant(scale, value, &clock, &part))
        return write_instant(out, &clock, part);
    if (kind.per_year > 0 && split_into_year(scale.unit, value, &year, &part))
        return out + sprintf(out, "%04d%c%d", year, kind.letter, part + 1);
    return write_double(out, value);
}
