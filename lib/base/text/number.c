#include "base/text/number.h"

#include "base/numbers.h"
#include "base/text/number_text.h"
#include "base/text/unicode.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    WORD_DIGITS = 19,      /* always fit in 64 bits */
    DECIDING_DIGITS = 770, /* a midpoint between doubles has fewer: later ones matter only as non-zero */
    FAR_EXPONENT = 1 << 28 /* beyond what the digits of any record can offset */
};

/* strtod is given no decimal mark, so the locale has no say. */
double scale_in_extended_precision(uint64_t digits, int exponent) {
#if LDBL_MANT_DIG == 64 || LDBL_MANT_DIG == 113
    static const long double POWERS[] = {1e0L,  1e1L,  1e2L,  1e3L,  1e4L,  1e5L,  1e6L,  1e7L,  1e8L,  1e9L,
                                         1e10L, 1e11L, 1e12L, 1e13L, 1e14L, 1e15L, 1e16L, 1e17L, 1e18L, 1e19L,
                                         1e20L, 1e21L, 1e22L, 1e23L, 1e24L, 1e25L, 1e26L, 1e27L};
    if (abs(exponent) < (int)COUNT_OF(POWERS)) {
        long double wide = exponent <= 0 ? digits / POWERS[-exponent] : digits * POWERS[exponent];
        double rounded = (double)wide;
        /* Rounding twice goes wrong only from a midpoint, where the mirror image is a double too. */
        long double mirrored = wide + (wide - rounded);
        if (wide == rounded || mirrored != (double)mirrored)
            return rounded;
    }
#endif
    char text[2 * NUMBER_TEXT_SIZE];
    snprintf(text, sizeof text, "%" PRIu64 "e%d", digits, exponent);
    return strtod(text, NULL);
}

/* The value is the significant digits, as a whole number, times 10^exponent. */
typedef struct {
    uint64_t word; /* the digits, while they fit */
    int count, exponent;
    bool dropped_non_zero, is_grouped;
    char digits[DECIDING_DIGITS + NUMBER_TEXT_SIZE];
} decimal;

static size_t take_digits(span *text, decimal *number) {
    size_t taken = 0;
    uint64_t word = number->word;
    int count = number->count;
    for (; taken < text->length && is_digit(text->at[taken]); taken++) {
        char digit = text->at[taken];
        if (count == DECIDING_DIGITS) {
            number->exponent++;
            number->dropped_non_zero |= digit != '0';
        } else {
            number->digits[count] = digit;
            count += count > 0 || digit != '0';
            word = word * 10 + (uint64_t)(digit - '0');
        }
    }
    number->word = word;
    number->count = count;
    *text = span_after(*text, taken);
    return taken;
}

static double value_of(decimal *number) {
    if (number->count <= WORD_DIGITS)
        return scale_decimal(number->word, number->exponent);
    char *end = number->digits + number->count;
    *end++ = number->dropped_non_zero ? '1' : '0';
    *end++ = 'e';
    write_integer(end, number->exponent - 1);
    return strtod(number->digits, NULL);
}

/* Gives whether it is a minus. */
static bool take_sign(span *text) {
    return !take_prefix(text, "+") && (take_prefix(text, "-") || take_prefix(text, "\u2212"));
}

/* The groups after the first, all behind the same separator. */
static bool take_groups(span *text, char mark, decimal *number) {
    const char *separators[] = {
        mark == '.' ? "," : ".", " ", "'", "\u00a0", "\xa0", "\u202f", "\u2009", "\u2019"};
    size_t length = text->length;
    for (size_t i = 0; i < COUNT_OF(separators) && text->length == length; i++)
        while (take_prefix(text, separators[i]))
            if (take_digits(text, number) != 3)
                return false;
    return true;
}

static bool take_exponent(span *text, decimal *number) {
    if (!take_prefix(text, "e") && !take_prefix(text, "E"))
        return true;
    bool negative = take_sign(text);
    size_t length = text->length;
    int64_t exponent = 0;
    for (; text->length > 0 && is_digit(*text->at); *text = span_after(*text, 1))
        exponent = smaller(exponent * 10 + (*text->at - '0'), FAR_EXPONENT);
    number->exponent += (int)(negative ? -exponent : exponent);
    return text->length < length;
}

static bool begins_with(span text, char byte) {
    return text.length > 0 && *text.at == byte;
}

static bool read_magnitude(span text, char mark, decimal *number) {
    number->word = 0; /* the digits are left uninitialised: clearing them would cost more than the rest */
    number->count = number->exponent = 0;
    number->dropped_non_zero = false;
    const size_t whole = take_digits(&text, number), length = text.length;
    const bool may_be_group = whole >= 1 && whole <= 3 && (size_t)number->count == whole;
    if (may_be_group && text.length >= 4 && !begins_with(text, mark) && !take_groups(&text, mark, number))
        return false;
    number->is_grouped = text.length < length;
    size_t fraction = 0;
    if (begins_with(text, mark)) {
        text = span_after(text, 1);
        fraction = take_digits(&text, number);
        number->exponent -= (int)fraction;
    }
    return whole + fraction > 0 && take_exponent(&text, number) && text.length == 0;
}

static bool parse_with_mark(span text, char mark, double *value) {
    const bool negative = take_sign(&text);
    decimal number;
    if (read_magnitude(text, mark, &number))
        *value = value_of(&number);
    else if (equal_ignoring_case(text, span_of("inf")) || equal_ignoring_case(text, span_of("infinity")))
        *value = INFINITY;
    else
        return false;
    *value = negative ? -*value : *value;
    return true;
}

bool parse_number(span text, char mark, double *value) {
    if (mark != UNKNOWN_MARK)
        return parse_with_mark(text, mark, value);
    double with_comma = 0;
    if (!parse_with_mark(text, '.', value))
        return parse_with_mark(text, ',', value);
    return !parse_with_mark(text, ',', &with_comma) || with_comma == *value;
}

char implied_mark(span text) {
    double value = 0;
    bool with_point = parse_with_mark(text, '.', &value);
    if (with_point == parse_with_mark(text, ',', &value))
        return UNKNOWN_MARK;
    return with_point ? '.' : ',';
}

/* As read_magnitude, with the zeros at the end moved into the exponent. */
static bool read_significant_digits(span text, char mark, decimal *number) {
    if (mark == UNKNOWN_MARK)
        mark = implied_mark(text) == ',' ? ',' : '.';
    if (!read_magnitude(text, mark, number))
        return false;
    for (; number->count > 0 && number->digits[number->count - 1] == '0'; number->count--)
        number->exponent++;
    return true;
}

long_whole parse_long_whole(span text, char mark) {
    const bool negative = take_sign(&text);
    decimal number;
    if (!read_significant_digits(text, mark, &number) || number.exponent < 0)
        return 0;
    long_whole value = 0;
    for (int i = 0; i < number.count; i++)
        value = 10 * value + (unsigned)(number.digits[i] - '0');
    for (int i = 0; i < number.exponent && value != 0; i++)
        value *= 10;
    return negative ? -value : value;
}

bool spell_exactly(span text, char mark, exact_number *exact) {
    const bool negative = take_sign(&text);
    decimal number;
    if (!read_significant_digits(text, mark, &number) || number.count > EXACT_DIGITS ||
        number.dropped_non_zero)
        return false;
    *exact = (exact_number){"0", number.count == 0 || number.exponent >= 0, number.is_grouped};
    if (number.count > 0)
        snprintf(exact->text, sizeof exact->text, "%s%.*se%d", negative ? "-" : "", number.count,
                 number.digits, number.exponent);
    return true;
}

flagging flagging_of(span text) {
    enum { LONGEST_FLAG = 3 };
    span number = text;
    for (size_t at = text.length; at-- > 1;) /* a footnote's number is part of the flag */
        number.length = text.at[at] == '(' || text.at[at] == '[' ? at : number.length;
    while (number.length > 0 && !is_digit(number.at[number.length - 1]))
        number.length--;
    span flag = span_after(text, number.length);
    const bool is_apart = begins_with(flag, ' ') || begins_with(flag, '(') || begins_with(flag, '[');
    int letters = 0;
    while (flag.length > 0 && letters <= LONGEST_FLAG) {
        const uint32_t character = take_character(&flag);
        letters += character > 0x7f || !strchr(" ()[],", (int)character);
    }
    if (letters == 0 || letters > LONGEST_FLAG || !resembles_number(number))
        return NOT_FLAGGED;
    if (memchr(number.at, '.', number.length) || memchr(number.at, ',', number.length))
        return FLAGGED_FRACTION;
    return is_apart ? FLAGGED_WHOLE : NOT_FLAGGED;
}

bool resembles_number(span text) {
    static const char *const ORNAMENTS[] = {" ", "\u00a0", "(", ")", "-", "%", "$", "€", "£", "¥", "'", "*"};
    for (size_t length = 0; length != text.length;) {
        length = text.length;
        for (size_t i = 0; i < COUNT_OF(ORNAMENTS); i++)
            if (!take_prefix(&text, ORNAMENTS[i]))
                take_suffix(&text, ORNAMENTS[i]);
    }
    double value = 0;
    return parse_with_mark(text, '.', &value) || parse_with_mark(text, ',', &value);
}
