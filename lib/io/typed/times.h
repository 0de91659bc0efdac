/* Dates and times as typed formats store them: a count of some unit since an epoch. */
#ifndef FEREG_IO_TYPED_TIMES_H
#define FEREG_IO_TYPED_TIMES_H

#include "base/text/dates.h"

typedef enum {
    NOT_A_TIME,
    IN_DAYS,
    IN_SECONDS,
    IN_MILLISECONDS,
    IN_MILLISECONDS_WITH_LEAPS, /* that count the leap seconds too */
    IN_WEEKS,                   /* 52 to every year */
    IN_MONTHS,
    IN_QUARTERS,
    IN_HALF_YEARS
} time_unit;

/* Each is a day, counted from the first. Weeks and longer units always count from 1960. */
typedef enum { SINCE_1970 = 0, SINCE_1960 = -3653, SINCE_1582 = -141428 } time_epoch;

typedef struct {
    time_unit unit;
    time_epoch epoch;
} time_scale;

/* The day on which that time falls or begins. False for weeks, which keep no step with the calendar, and
 * outside the years 0 to 9999. */
bool date_of_time(time_scale scale, double value, date *day);

/* Writes 2020-03-31, 2020-03-31 12:30:00.25, 2020w14, 2020m3, 2020q1 or 2020h1, or else the number, in at
 * most NUMBER_TEXT_SIZE bytes. Returns the address of the terminator. */
char *write_time(char *out, time_scale scale, double value);

#endif
