/* Dates as files spell them: 2020-03-31, 31/03/2020, 31.03.2020, 31mar2020, 2020-03, 2020m3, 2020Q1, 2020h1,
 * and 2020-03-31 12:30:00. */
#ifndef FEREG_BASE_TEXT_DATES_H
#define FEREG_BASE_TEXT_DATES_H

#include "base/text/buffer.h"

#include <stdint.h>

typedef struct {
    int year, month, day;
    int months;     /* that the spelling spans: 3 for a quarter, 0 for a day */
    double seconds; /* since midnight */
} date;

/* `day_first` settles 01/02/2020. A month or a longer period gives its first day. A time zone is ignored. */
bool parse_date(span text, bool day_first, date *parsed);

/* Reads 2001, 20011 (a quarter), 200101 or 20010131. */
bool date_of_digits(double number, date *parsed);

/* Days since an arbitrary origin: whole ones, and with the time of day. */
int64_t day_number(date when);
double date_place(date when);

#endif
