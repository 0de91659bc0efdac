/* Natural logarithms of a batch, in loops without branches or calls, which compilers turn into vector code.
 * With x = 2^k (1 + f), where 1 + f lies between the roots of 1/2 and of 2, and with s = f / (2 + f),
 *
 *   log(1 + f) = 2 atanh(s) = f - f^2/2 + s (f^2/2 + R),    R = 2 s^2/3 + 2 s^4/5 + ...
 *
 * In the second form f is exact and all else is small, so the error stays under a unit in the last place.
 * Only sums, products and quotients are used, so every machine gives the same bits. */
#include "formula/expression.h"

#include "base/numbers.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { CHUNK = 256 };

typedef union {
    double number;
    uint64_t bits;
} double_bits;

/* log(x) + small, for a normal and positive x. */
static inline double log_plus(double x, double small) {
    /* The first has so few bits that its product with k is exact. */
    static const double LOG_2 = 0x1.62e42fefp-1, REST_OF_LOG_2 = 0x1.473de6af278edp-34;
    const uint64_t one = (double_bits){1}.bits, bits = (double_bits){x}.bits,
                   exponent = (bits + one - (double_bits){M_SQRT1_2}.bits) >> 52;
    const double f = (double_bits){.bits = bits + one - (exponent << 52)}.number - 1,
                 k = (double_bits){.bits = (double_bits){0x1p52}.bits | exponent}.number - (0x1p52 + 1023);
    const double s = f / (2 + f), z = s * s, w = z * z, half_square = f * f / 2;
    const double series = z * (2. / 3 + w * (2. / 7 + w * (2. / 11 + w * (2. / 15 + w * (2. / 19))))) +
                          w * (2. / 5 + w * (2. / 9 + w * (2. / 13 + w * (2. / 17 + w * (2. / 21)))));
    const double large = k * LOG_2 + f, rounding = f - (large - k * LOG_2);
    return large + (s * (half_square + series) + (k * REST_OF_LOG_2 + rounding + small) - half_square);
}

/* The second term makes up for the rounding of 1 + x. */
static inline double log1p_of(double x) {
    const double sum = 1 + x;
    return log_plus(sum, (x - (sum - 1)) / sum);
}

static inline double asinh_of(double x) {
    return copysign(log1p_of(fabs(x) + x * x / (1 + sqrt(1 + x * x))), x);
}

/* Mends the results for the arguments that are not above `least` and below `most`. Zeros and missing values
 * are common, so only those at the ends of the range of doubles go to the library. */
static inline void mend_unusual(operation op, double least, double most, const double *x, int64_t count,
                                double *out) {
    const double pole = op == OP_LOG ? 0 : op == OP_LOG1P ? -1 : -INFINITY;
    int64_t extremes = 0;
    for (int64_t i = 0; i < count; i++) {
        const double outside = x[i] == pole ? -INFINITY : isnan(x[i]) ? x[i] : NAN;
        out[i] = isgreater(x[i], pole) ? out[i] : outside;
        extremes += isgreater(x[i], pole) & (islessequal(x[i], least) | isgreaterequal(x[i], most));
    }
    for (int64_t i = 0; extremes > 0 && i < count; i++)
        if (x[i] > pole && (x[i] <= least || x[i] >= most))
            out[i] = (op == OP_LOG ? log : op == OP_LOG1P ? log1p : asinh)(x[i]);
}

CLONED_FOR("avx2") static void take_for_chunk(operation op, int64_t count, double *out) {
    static const double MOST = 0x1p500;
    const double least = op == OP_LOG ? DBL_MIN : op == OP_LOG1P ? -1 : -MOST;
    double x[CHUNK];
    int64_t usual = 0;
    for (int64_t i = 0; i < count; i++) {
        x[i] = out[i];
        usual += isgreater(x[i], least) & isless(x[i], MOST);
    }
    for (int64_t i = 0; op == OP_LOG && i < count; i++)
        out[i] = log_plus(x[i], 0);
    for (int64_t i = 0; op == OP_LOG1P && i < count; i++)
        out[i] = log1p_of(x[i]);
    for (int64_t i = 0; op == OP_ASINH && i < count; i++)
        out[i] = asinh_of(x[i]);
    if (usual < count)
        mend_unusual(op, least, MOST, x, count, out);
}

void take_logarithms(operation op, int64_t count, double *out) {
    for (int64_t done = 0; done < count; done += CHUNK)
        take_for_chunk(op, smaller(CHUNK, count - done), out + done);
}
