/* Dates and times as typed formats store them: a count of some unit since an epoch. A column keeps that count
 * as its number, and a date is worked out only for a label, a comparison or a lag. */
#ifndef FEREG_IO_TYPED_TIMES_H
#define FEREG_IO_TYPED_TIMES_H

#include "base/text/dates.h"
#include "io/typed/zones.h"

typedef enum {
    NOT_A_TIME,
    IN_DAYS,
    IN_SECONDS,
    IN_MILLISECONDS,
    IN_MILLISECONDS_WITH_LEAPS, /* that count the leap seconds too */
    IN_MINUTES,
    IN_HOURS,
    IN_WEEKDAYS, /* Monday to Friday */
    IN_SEVEN_DAYS,
    IN_WEEKS, /* Stata's, of which every year has 52 */
    IN_MONTHS,
    IN_QUARTERS,
    IN_HALF_YEARS,
    IN_YEARS /* the year's own number, whatever the epoch */
} time_unit;

/* An epoch is a day, counted from 1 January 1970. Parts of a year count from the start of its year. */
enum { SINCE_1970 = 0, SINCE_1960 = -3653, SINCE_1582 = -141428 };

typedef struct {
    time_unit unit;
    int epoch;
    int months_early;      /* how long before the calendar year of its name a fiscal year begins */
    const time_zone *zone; /* if given, the count is in UTC, and its dates are those of this zone */
} time_scale;

/* Whether equal counts on the two scales are the same time. */
bool same_time_scale(time_scale a, time_scale b);

/* The date and the time of day at which that time falls or begins. False for Stata's weeks, which keep no
 * step with the calendar, and outside the years 0 to 9999. */
bool date_of_time(time_scale scale, double value, date *day);

/* When that time begins; for Stata's weeks too. Beyond those years the clock is infinite, and it is NaN for
 * NaN. */
time_point moment_of_time(time_scale scale, double value);

enum { TIME_TEXT_SIZE = 48 };

/* Writes 2020-03-31, 2020-03-31 12:30:00.25, 2020w14, 2020m3, 2020q1 or 2020h1, or else the number. A time
 * that the clocks show for the second time, having gone back, is followed by its offset from UTC. */
void write_time(char out[static TIME_TEXT_SIZE], time_scale scale, double value);

#endif
