/* The levels of a time or of a cohort, read as numbers or as dates. */
#ifndef FEREG_FRAME_TIME_MOMENTS_H
#define FEREG_FRAME_TIME_MOMENTS_H

#include "base/text/unicode.h"
#include "frame/node.h"

typedef struct {
    int32_t code;
    double number; /* NaN if the level is a text */
    date day;      /* once it has been read as a date */
    double place;  /* puts times in order, and tells them apart */
    double period;
} moment;

typedef struct {
    const char *file;
    const node *levels;
    time_scale scale; /* of the numbers, if the file stores dates */
    moment *at;
    int32_t count;
} moment_list;

/* The levels that those rows have, with their codes and numbers. */
fereg_status list_moments(frame *data, const node *levels, row_range rows, region **memory, moment_list *made,
                          fereg_error *error);

excerpt moment_label(const moment_list *list, int32_t index);

/* The message names the file, the column and the level, and ends with `fault`. */
fereg_status fail_at_moment(const moment_list *list, int32_t index, const char *fault, fereg_error *error);

/* Without a scale, the number is read by its digits, as 2001, 20011 (a quarter), 200101 or 20010131. */
bool date_of_number(time_scale scale, double number, date *day);
bool date_of_label(const moment_list *list, int32_t index, bool day_first, date *day);

/* Each reads the levels in one way, and gives how many of them, from the first on, can be read so. */
int32_t read_as_numbers(const moment_list *list);
int32_t read_stored_dates(const moment_list *list);
int32_t read_written_dates(const moment_list *list, bool day_first);

/* Whether the digits of all levels are dates of one form in the years 1800 to 2199, which are then read. */
bool read_date_digits(const moment_list *list);

/* By place. */
void sort_moments(const moment_list *list);

int days_in_month(date day);

#endif
