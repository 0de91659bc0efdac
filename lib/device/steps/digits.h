/* Steps that tell from a column's values how they were stored: as whole numbers, as floats, or as text of few
 * digits. */
#ifndef FEREG_DEVICE_STEPS_DIGITS_H
#define FEREG_DEVICE_STEPS_DIGITS_H

#include "device/steps/step.h"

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
        counts[FRACTION_ROWS] += value > floor(value);
        counts[LARGE_ROWS] += fabs(value) > 0x1p24;
    }
    accumulate_all(s->counts, counts, FRACTION_COUNTS, worker);
}

/* The first four count the values with at least so many significant digits. */
enum {
    SIX_DIGIT_ROWS,
    SEVEN_DIGIT_ROWS,
    EIGHT_DIGIT_ROWS,
    NINE_DIGIT_ROWS,
    NO_FLOAT_ROWS, /* values that are neither a float nor a float's digits as printed */
    DIGIT_WEIGHTS,
    FLOAT_SQUARES,   /* of the function's change with the spacing of floats at each value */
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

/* `elasticity` is the derivative of some function in the logarithm of the values, which may have gaps. */
typedef struct {
    doubles values, elasticity, weights;
    int64_t rows;
    accumulator sums;
} measure_digits_step;

STEP(measure_digits) {
    double sums[DIGIT_SUMS] = {0};
    WALK(row, i, s->rows) {
        const double size = fabs(s->values.at[row]), weight = at_or_one(s->weights, row);
        sums[DIGIT_WEIGHTS] += weight;
        if (!(size > DBL_MIN / DBL_EPSILON && size <= DBL_MAX))
            continue;
        const double ninth_unit = pow(10.0, floor(log10(size)) - 8);
        const int digits = significant_digits(size / ninth_unit);
        const double printed_unit = ninth_unit * (digits <= 7 ? 100 : 10);
        const double last_unit = digits < 9 ? printed_unit : ninth_unit;
        const double float_unit = ldexp((double)FLT_EPSILON, ilogb(size));
        sums[SIX_DIGIT_ROWS] += digits >= 6;
        sums[SEVEN_DIGIT_ROWS] += digits >= 7;
        sums[EIGHT_DIGIT_ROWS] += digits >= 8;
        sums[NINE_DIGIT_ROWS] += digits >= 9;
        sums[NO_FLOAT_ROWS] +=
            digits >= 7 && fabs(size - rint(size / float_unit) * float_unit) > 0.51 * last_unit;
        const double slope = s->elasticity.at[row] / size;
        sums[FLOAT_SQUARES] += weight * slope * float_unit * (slope * float_unit);
        sums[PRINTED_SQUARES] += weight * slope * printed_unit * (slope * printed_unit);
    }
    accumulate_all(s->sums, sums, DIGIT_SUMS, worker);
}

#define FOR_EACH_DIGIT_STEP(X)                                                                               \
    X(count_fractions, 32)                                                                                   \
    X(measure_digits, 512)

#endif
