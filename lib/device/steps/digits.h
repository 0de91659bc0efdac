/* Steps that tell from a column's values how they were stored: as whole numbers, as floats, or as text of few
 * digits. */
#ifndef FEREG_DEVICE_STEPS_DIGITS_H
#define FEREG_DEVICE_STEPS_DIGITS_H

#include "device/steps/families.h"

#include <float.h>

/* A float holds every whole number up to 2^24. Those beyond count as large. */
enum { FRACTION_ROWS, LARGE_ROWS, FRACTION_COUNTS };

typedef struct {
    doubles values;
    int64_t rows;
    accumulator counts;
} count_fractions_step;

STEP(count_fractions) {
    double counts[FRACTION_COUNTS] = {0};
    WALK(row, i, s->rows) {
        const double value = s->values.at[row];
        counts[FRACTION_ROWS] += value != floor(value);
        counts[LARGE_ROWS] += fabs(value) > 0x1p24;
    }
    accumulate_all(s->counts, counts, FRACTION_COUNTS, worker);
}

/* The first three count the values with at least so many significant digits. */
enum {
    SEVEN_DIGIT_ROWS,
    EIGHT_DIGIT_ROWS,
    NINE_DIGIT_ROWS,
    NO_FLOAT_ROWS,   /* values that are neither a float nor a float's digits as printed */
    VALUE_SQUARES,   /* of the function */
    FLOAT_SQUARES,   /* of its change with the spacing of floats at each value */
    PRINTED_SQUARES, /* of its change with a unit in the seventh digit, or in the eighth if there is one */
    DIGIT_SUMS
};

/* Takes a value scaled to have nine digits before the point. Any more than nine count as nine. */
STEP_FUNCTION int significant_digits(double scaled) {
    if (fabs(scaled - rint(scaled)) > 1e-5)
        return 9;
    int digits = 9;
    for (int32_t rest = (int32_t)rint(scaled); digits > 1 && rest % 10 == 0; rest /= 10)
        digits--;
    return digits;
}

/* `function` is some function of the values, or the values themselves. Only it must be finite. */
typedef struct {
    doubles values, function;
    int64_t rows;
    accumulator sums;
} measure_digits_step;

/* The function's slope, as the secant to the nearest of a few neighbouring rows' values; 0 if all are equal.
 */
STEP_FUNCTION double slope_at(const measure_digits_step *s, int64_t row) {
    double nearest = INFINITY, slope = 0;
    for (int64_t other = larger(row - 2, 0); other < smaller(row + 3, s->rows); other++) {
        const double gap = s->values.at[other] - s->values.at[row];
        if (gap != 0 && fabs(gap) < nearest) {
            nearest = fabs(gap);
            slope = (s->function.at[other] - s->function.at[row]) / gap;
        }
    }
    return slope;
}

STEP(measure_digits) {
    double sums[DIGIT_SUMS] = {0};
    WALK(row, i, s->rows) {
        const double size = fabs(s->values.at[row]);
        if (!(size > DBL_MIN / DBL_EPSILON && size <= DBL_MAX))
            continue;
        const double ninth_unit = pow(10.0, floor(log10(size)) - 8);
        const int digits = significant_digits(size / ninth_unit);
        const double printed_unit = ninth_unit * (digits <= 7 ? 100 : 10);
        const double last_unit = digits < 9 ? printed_unit : ninth_unit;
        const double float_unit = ldexp((double)FLT_EPSILON, ilogb(size));
        sums[SEVEN_DIGIT_ROWS] += digits >= 7;
        sums[EIGHT_DIGIT_ROWS] += digits >= 8;
        sums[NINE_DIGIT_ROWS] += digits >= 9;
        sums[NO_FLOAT_ROWS] +=
            digits >= 7 && fabs(size - rint(size / float_unit) * float_unit) > 0.51 * last_unit;
        const double slope = s->function.at == s->values.at ? 1 : slope_at(s, row);
        sums[VALUE_SQUARES] += s->function.at[row] * s->function.at[row];
        sums[FLOAT_SQUARES] += slope * float_unit * (slope * float_unit);
        sums[PRINTED_SQUARES] += slope * printed_unit * (slope * printed_unit);
    }
    accumulate_all(s->sums, sums, DIGIT_SUMS, worker);
}

#define FOR_EACH_DIGIT_STEP(X)                                                                               \
    X(count_fractions, 32)                                                                                   \
    X(measure_digits, 512)

#endif
