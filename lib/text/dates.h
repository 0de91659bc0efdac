/* Dates as files spell them: 2020-03-31, 31/03/2020, 31.03.2020, 31mar2020, 2020-03, 2020m3, 2020Q1. */
#ifndef FEREG_TEXT_DATES_H
#define FEREG_TEXT_DATES_H

#include "text/buffer.h"

#include <stdint.h>

typedef struct {
    int year, month, day;
} date;

/* `day_first` settles 01/02/2020. A month or a quarter gives its first day. A time of midnight may follow. */
bool parse_date(span text, bool day_first, date *parsed);

/* Days since an arbitrary origin. */
int64_t day_number(date when);

#endif
