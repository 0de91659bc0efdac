/* What Stata's formats share, also those that ReadStat reads. */
#ifndef FEREG_IO_STATA_CONVENTIONS_H
#define FEREG_IO_STATA_CONVENTIONS_H

#include "base/numbers.h"
#include "io/typed/times.h"

/* Formats before Stata 13's begin with their number, the byte order and a 1. Gives 0 for any other file. */
static inline int untagged_stata_version(span head) {
    const bool fits = head.length >= 4 && head.at[0] >= 104 && head.at[0] <= 115 &&
                      (head.at[1] == 1 || head.at[1] == 2) && head.at[2] == 1;
    return fits ? head.at[0] : 0;
}

/* What a display format such as %-tdDD/NN/CCYY says of the values. Years and business days stay numbers. */
static inline time_scale stata_time_scale(span format) {
    static const struct {
        const char *start;
        time_unit unit;
    } FORMATS[] = {
        {"td", IN_DAYS},  {"d", IN_DAYS},    {"tc", IN_MILLISECONDS}, {"tC", IN_MILLISECONDS_WITH_LEAPS},
        {"tw", IN_WEEKS}, {"tm", IN_MONTHS}, {"tq", IN_QUARTERS},     {"th", IN_HALF_YEARS}};
    if (take_prefix(&format, "%-") || take_prefix(&format, "%"))
        for (size_t i = 0; i < COUNT_OF(FORMATS); i++)
            if (take_prefix(&format, FORMATS[i].start))
                return (time_scale){FORMATS[i].unit, .epoch = SINCE_1960};
    return (time_scale){0};
}

#endif
