#include "base/number_text.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__extension__ typedef unsigned __int128 wide;

/* digits * 10^exponent */
typedef struct {
    uint64_t digits;
    int exponent;
} decimal;

enum { FRACTION_BITS = 52, EXPONENT_BIAS = 1023, MAX_DIGITS = 17 };

/* Magnitudes for which shortest_by_integers stays within 128 bits. */
static const double SMALLEST_EXACT = 0x1p-49, LARGEST_EXACT = 0x1p52;

static wide power_of_five(int exponent) {
    static const uint64_t powers[] = {1,         5,          25,         125,         625,         3125,
                                      15625,     78125,      390625,     1953125,     9765625,     48828125,
                                      244140625, 1220703125, 6103515625, 30517578125, 152587890625};
    return (wide)powers[exponent / 2] * powers[exponent - exponent / 2];
}

/* Every real within half a unit in the last place reads back as `value`. Scaled by 10^scale, that interval
 * holds the integers low..high; drop a digit while one is left, then take the nearest. */
static decimal shortest_by_integers(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    const uint64_t leading_bit = 1ULL << FRACTION_BITS, fraction = bits & (leading_bit - 1);
    const int binary_exponent = (int)(bits >> FRACTION_BITS) - EXPONENT_BIAS;
    const int scale = MAX_DIGITS - 1 - (int)floor(binary_exponent * (M_LN2 / M_LN10));
    const int shift = FRACTION_BITS + 2 - binary_exponent - scale;

    const wide quarter_ulp = power_of_five(scale), exact = quarter_ulp * (4 * (leading_bit | fraction));
    uint64_t low = (uint64_t)((exact - quarter_ulp * (fraction ? 2 : 1)) >> shift) + 1;
    uint64_t high = (uint64_t)((exact + quarter_ulp * 2 - 1) >> shift);
    uint64_t doubled = (uint64_t)(exact >> (shift - 1));
    int exponent = -scale;
    for (; (low + 9) / 10 <= high / 10; exponent++) {
        low = (low + 9) / 10;
        high /= 10;
        doubled /= 10;
    }
    const uint64_t nearest = (doubled + 1) / 2;
    return (decimal){nearest < low ? low : nearest > high ? high : nearest, exponent};
}

/* Twenty times slower, for any magnitude. Only the digits are taken, so the locale's point is harmless. */
static decimal shortest_by_trial(double value) {
    char text[NUMBER_TEXT_SIZE];
    int precision = MAX_DIGITS - 3;
    do
        snprintf(text, sizeof text, "%.*e", precision++, value);
    while (precision < MAX_DIGITS && strtod(text, NULL) != value);

    decimal found = {0};
    const char *at = text;
    for (; *at != 'e'; at++)
        if (*at >= '0' && *at <= '9')
            found.digits = 10 * found.digits + (uint64_t)(*at - '0');
    found.exponent = (int)strtol(at + 1, NULL, 10) - (precision - 1);
    for (; found.digits % 10 == 0; found.exponent++)
        found.digits /= 10;
    return found;
}

static char *append(char *out, const char *text, int length) {
    memcpy(out, text, (size_t)length);
    out[length] = '\0';
    return out + length;
}

static char *write_unsigned(char *out, uint64_t value) {
    char digits[NUMBER_TEXT_SIZE], *const end = digits + sizeof digits, *first = end;
    for (; value >= 100; value /= 100) {
        const unsigned pair = (unsigned)(value % 100);
        *--first = (char)('0' + pair % 10);
        *--first = (char)('0' + pair / 10);
    }
    *--first = (char)('0' + value % 10);
    if (value >= 10)
        *--first = (char)('0' + value / 10);
    return append(out, first, (int)(end - first));
}

char *write_integer(char *out, int64_t value) {
    if (value < 0)
        *out++ = '-';
    return write_unsigned(out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

static char *write_with_point(char *out, const char *digits, int count, int point) {
    static const char zeros[] = "0000000000000000";
    if (point <= 0)
        return append(append(append(out, "0.", 2), zeros, -point), digits, count);
    if (point >= count)
        return append(append(out, digits, count), zeros, point - count);
    return append(append(append(out, digits, point), ".", 1), digits + point, count - point);
}

static char *write_decimal(char *out, decimal number) {
    char digits[NUMBER_TEXT_SIZE];
    const int count = (int)(write_unsigned(digits, number.digits) - digits);
    const int magnitude = count + number.exponent - 1;
    if (magnitude >= -4 && magnitude < MAX_DIGITS - 1)
        return write_with_point(out, digits, count, magnitude + 1);
    out = write_with_point(out, digits, count, 1);
    out = append(out, magnitude < 0 ? "e-0" : "e+0", abs(magnitude) < 10 ? 3 : 2);
    return write_unsigned(out, (uint64_t)abs(magnitude));
}

char *write_double(char *out, double value) {
    if (isnan(value))
        return append(out, "NaN", 3);
    if (value < 0)
        *out++ = '-';
    const double size = fabs(value);
    if (isinf(size))
        return append(out, "Inf", 3);
    if (size == 0)
        return append(out, "0", 1);
    const bool fits_integers = size >= SMALLEST_EXACT && size < LARGEST_EXACT;
    return write_decimal(out, fits_integers ? shortest_by_integers(size) : shortest_by_trial(size));
}
