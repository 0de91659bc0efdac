/* Numbers as text that reads back exactly, whatever the locale. */
#ifndef FEREG_BASE_TEXT_NUMBER_TEXT_H
#define FEREG_BASE_TEXT_NUMBER_TEXT_H

#include <stdint.h>

/* Room for any number and its terminator. */
enum { NUMBER_TEXT_SIZE = 32 };

/* Each writes a terminated string and returns the address of the terminator. */
char *write_integer(char *out, int64_t value);

/* The fewest digits that give `value` back: 0.1, 1380, 2.5e-07. Not finite: NaN, Inf or -Inf. */
char *write_double(char *out, double value);

#endif
