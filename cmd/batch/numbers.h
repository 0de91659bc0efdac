/* The numbers of macros and loops: constants, and Stata's lists of numbers. */
#ifndef FEREG_CMD_BATCH_NUMBERS_H
#define FEREG_CMD_BATCH_NUMBERS_H

#include "text.h"

/* Takes a constant made of numbers, brackets and + - * /. NaN if there is none, or if it has no value. */
double take_constant(const char **at);

/* Spells it as Stata does in a macro: with 16 digits at most, and a half as .5. */
void append_number(string *to, double value);

/* The members are (first + k step) / scale for k from 0. A power of ten as the scale keeps `first` and `step`
 * whole, so that steps of 0.1 gather no rounding error. */
typedef struct {
    double first, step, scale, count;
} number_range;

/* Takes `3`, `1/5`, `2012(3)2018`, `2012[3]2018`, `10 15 to 30` or `10 15 : 30`. A range such as 5/1 counts
 * down in a list of numbers, and is empty in forvalues. False if no range comes next. */
bool take_range(const char **at, bool counts_down, number_range *range);

static inline double range_member(const number_range *range, size_t index) {
    return (range->first + (double)index * range->step) / range->scale;
}

#endif
