/* Dates as files spell them: 2020-03-31, 31/03/2020, 31.03.2020, 31mar2020, 2020-03, 2020m3, 2020Q1, 2020h1,
 * and 2020-03-31 12:30:00. */
#ifndef FEREG_BASE_TEXT_DATES_H
#define FEREG_BASE_TEXT_DATES_H

#include "base/text/buffer.h"

#include <stdint.h>

enum { DAY_SECONDS = 24 * 60 * 60 };

typedef struct {
    int year, month, day;
    int months;     /* that the spelling spans: 3 for a quarter, 0 for a day */
    double seconds; /* since midnight, by the local clock */
    bool has_offset;
    int offset; /* the seconds by which that clock is ahead of UTC; 0 if that is not known */
} date;

/* `day_first` settles 01/02/2020. A month or a longer period gives its first day. */
bool parse_date(span text, bool day_first, date *parsed);

/* Takes Z, UTC, +02, -0500 or +05:30 off the text. */
bool take_utc_offset(span *text, int *seconds);

/* Reads 2001, 20011 (a quarter), 200101 or 20010131. */
bool date_of_digits(double number, date *parsed);

/* Days since an arbitrary origin: whole ones by the local calendar, and with the time of day. The second is
 * in UTC if the offset is known, so that it keeps rising as the clocks go back. */
int64_t day_number(date when);
double date_place(date when);

/* In whole microseconds since 1970: by the local clock, and in UTC, which is NaN if the offset is not
 * known. */
typedef struct {
    double clock, utc;
} time_point;

time_point moment_of_date(date when);

/* Each is the other's inverse. */
int64_t days_since_1970(date when);
date date_after_1970(int64_t days);

#endif
