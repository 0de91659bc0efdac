/* Times as periods, numbered so that neighbours are one apart. Unless --time-step gives the length of a
 * period, it follows from all the times in the file:
 *
 *   - Whole numbers count in the greatest step that they share: five years for 1990, 1995 and 2005.
 *   - Calendar codes are dates. They are whole numbers that are all valid as yyyymm, yyyyq or yyyymmdd,
 *     in the years 1800 to 2199, and lie in more than one year or, for yyyymmdd, in more than one month.
 *     If each year has only its first few periods, as 20191, 20192 and 20201 do, they may as well be
 *     semesters as quarters, and the step must be given.
 *   - Dates within one week of the month, such as month ends or third Fridays, count in months.
 *   - Dates that are nearly all on one weekday count in weeks. Months and weeks, like numbers, then take
 *     the greatest step that they share.
 *   - Daily dates count the days that occur, so Monday follows Friday. But more than 14 days without a
 *     date are a gap, which no lag crosses. A day that hardly any unit has is a stray, and counts only
 *     for the units that have it.
 *   - Times of day count as they occur.
 *   - Other dates settle no step.
 *
 * The first of these that fits is taken. If it puts two rows of one unit in the same period, the next is. */
#ifndef FEREG_FRAME_TIME_PERIODS_H
#define FEREG_FRAME_TIME_PERIODS_H

#include "frame/time/moments.h"

typedef enum {
    BY_NUMBERS,
    BY_CALENDAR_DAYS,
    /* The rest are tried for dates in this order. The last counts them as they occur, too. */
    BY_MONTHS,
    BY_WEEKS,
    BY_DAYS_THAT_OCCUR,
    BY_TIMES_THAT_OCCUR,
    UNSETTLED
} period_unit;

/* Cohorts need no periods of plain numbers. Beside cohorts that are dates, years are dates too. */
typedef enum { FOR_PANEL, FOR_COHORTS, FOR_DATED_COHORTS } period_use;

typedef struct period_numbers {
    moment_list times; /* in order */
    period_rule rule;
    bool are_numbers, are_dates; /* both for calendar codes, and for the dates of a typed format */
    enum { EITHER_FIRST, DAY_FIRST, MONTH_FIRST } order; /* as far as written dates tell */

    period_unit unit;
    int months;          /* in one unit, with BY_MONTHS */
    bool straddles;      /* the dates lie around the turn of the month, and its first days go with the last */
    int64_t weekday;     /* the number of a day on which weekly dates fall */
    double origin, step; /* in units: the first period, and the length of each */

    int32_t *of_code; /* only those of levels in use are set */
    int32_t count;    /* of periods, from the first to the last */
    /* What interrupts daily dates, in rising order: 2p if period p is a stray, and 2p - 1 if there is a gap
     * before it. */
    int32_t *breaks;
    int32_t break_count;

    char length[48]; /* of a period, for messages: "5", "3 months" */
    char loss[400];  /* why neighbours are lost, with the cure; empty if no cause is seen */
} period_numbers;

/* The frame owns the result's arrays. Fails with FEREG_BAD_DATA if a level is no time or does not fit the
 * rule, or if the order of day and month cannot be told and matters. */
fereg_status count_periods(frame *data, const node *times, period_rule rule, period_use use,
                           period_numbers *periods, fereg_error *error);

/* Whether the dates were given no step and may be counted in a shorter unit, which the second then does. */
bool has_shorter_unit(const period_numbers *periods);
fereg_status count_in_shorter_unit(frame *data, period_numbers *periods, fereg_error *error);

/* The period of any date, if the times are dates. A date between two periods goes with the later one. Where
 * periods are the times that occur, a date after the last gives infinity. */
double period_of_date(const period_numbers *periods, date day);

#endif
