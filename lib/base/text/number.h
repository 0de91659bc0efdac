/* Decimal text to the nearest double, whatever the locale. */
#ifndef FEREG_BASE_TEXT_NUMBER_H
#define FEREG_BASE_TEXT_NUMBER_H

#include "base/text/buffer.h"

#include <stdint.h>

/* A decimal mark is '.', ',' or this. */
enum { UNKNOWN_MARK = 0 };

static inline bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

/* Reads a sign, digits that may be grouped in threes, a fraction and an exponent; or an infinity. Under
 * UNKNOWN_MARK it takes only what has one reading: "1,5" and "1.5", but not "1,500". */
bool parse_number(span text, char mark, double *value);

/* The only decimal mark under which the text is a number, or UNKNOWN_MARK. */
char implied_mark(span text);

/* Whether the text is a number under either mark, perhaps with a currency, a percent sign or an accountant's
 * minus. Such a cell is badly written data, not a category. */
bool resembles_number(span text);

/* A number with up to three letters after it, as statistical offices mark estimates: "1.05 e", "1.5 [1]". A
 * whole number needs a space or a bracket, and may still be a category, as in "1 no". */
typedef enum { NOT_FLAGGED, FLAGGED_WHOLE, FLAGGED_FRACTION } flagging;
flagging flagging_of(span text);

/* One text for all spellings of a number, without rounding. */
enum { EXACT_DIGITS = 40 };
typedef struct {
    char text[EXACT_DIGITS + 24]; /* eight bytes past its end can be read */
    bool is_whole, is_grouped;
} exact_number;

/* For a text that parse_number takes. False if it is infinite, or has more digits than EXACT_DIGITS. */
bool spell_exactly(span text, char mark, exact_number *exact);

/* From 2^53 on, a double rounds whole numbers, so two identifiers may get the same one. They then differ by
 * little, and their values modulo 2^128 tell which is the larger. A value of 0 is unknown. */
typedef unsigned __int128 long_whole;

static inline bool is_long(double number) {
    return number >= 0x1p53 || number <= -0x1p53;
}

/* Gives 0 if the text is no whole number. */
long_whole parse_long_whole(span text, char mark);

double scale_in_extended_precision(uint64_t digits, int exponent);

/* digits * 10^exponent, correctly rounded. Where both factors are exact doubles, one operation does it. */
static inline double scale_decimal(uint64_t digits, int exponent) {
    static const double POWERS[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (digits > 1ULL << 53 || exponent < -22 || exponent > 22)
        return scale_in_extended_precision(digits, exponent);
    double exact = (double)(int64_t)digits;
    return exponent <= 0 ? exact / POWERS[-exponent] : exact * POWERS[exponent];
}

#endif
