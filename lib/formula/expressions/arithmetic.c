/* What each operation computes, with R's rules for missing values. Each is a plain loop over a batch. */
#include "formula/expression.h"

#include "base/lettered_missing.h"
#include "base/numbers.h"

#include <assert.h>
#include <math.h>

#define EACH_ROW(value)                                                                                      \
    for (int64_t i = 0; i < count; i++)                                                                      \
        out[i] = (value);                                                                                    \
    return

CLONED_FOR("avx2") void apply_unary(operation op, int64_t count, double *out) {
    static double (*const FUNCTIONS[OP_ADD])(double) = {
        [OP_LOG2] = log2,   [OP_LOG10] = log10,  [OP_EXP] = exp,
        [OP_FLOOR] = floor, [OP_CEILING] = ceil, [OP_TRUNCATE] = trunc};
    assert(op >= OP_MISSING && op < OP_ADD);
    switch (op) {
    case OP_MISSING:
        EACH_ROW(!isfinite(out[i]));
    case OP_IS_NA:
        EACH_ROW(isnan(out[i]) != 0);
    case OP_MISSING_LETTER:
        EACH_ROW(letter_of_missing(out[i]));
    case OP_NEGATE:
        EACH_ROW(-out[i]);
    case OP_NOT:
        EACH_ROW(isnan(out[i]) ? NAN : (double)(out[i] == 0));
    case OP_LOG:
    case OP_LOG1P:
    case OP_ASINH:
        take_logarithms(op, count, out);
        return;
    case OP_SQRT:
        EACH_ROW(sqrt(out[i]));
    case OP_ABS:
        EACH_ROW(fabs(out[i]));
    case OP_AS_NUMBER:
        return;
    case OP_AS_FLOAT:
        EACH_ROW((float)out[i]);
    default:
        EACH_ROW(FUNCTIONS[op](out[i]));
    }
}

static inline double unless_missing(double a, double b, double value) {
    return isunordered(a, b) ? NAN : value;
}

static inline bool is_true(double value) {
    return islessgreater(value, 0);
}

/* Products are many times faster than pow(), and off by little more than a unit in the last place. */
static inline double power_of(double a, double b) {
    return b == 2 ? a * a : b == 3 ? a * a * a : b == 4 ? a * a * (a * a) : unless_missing(a, b, pow(a, b));
}

/* It has the sign of the divisor. */
static double remainder_of(double a, double b) {
    const double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static double quotient_of(double a, double b) {
    return isfinite(a / b) ? round((a - remainder_of(a, b)) / b) : a / b;
}

/* The nearer of the two neighbours as doubles hold them, and the even one of equals. */
static double rounded(double value, double decimals) {
    const double scale = pow(10, round(decimals)), size = fabs(value), units = floor(size * scale);
    const double down = units / scale, up = ceil(size * scale) / scale;
    if (!(units < 0x1p53))
        return unless_missing(value, decimals, value);
    const bool is_down = size - down < up - size || (size - down == up - size && fmod(units, 2) == 0);
    return copysign(is_down ? down : up, value);
}

CLONED_FOR("avx2")
static void apply_arithmetic(operation op, int64_t count, double *restrict out,
                             const double *restrict right) {
    switch (op) {
    case OP_ADD:
        EACH_ROW(out[i] + right[i]);
    case OP_SUBTRACT:
        EACH_ROW(out[i] - right[i]);
    case OP_MULTIPLY:
        EACH_ROW(out[i] * right[i]);
    case OP_DIVIDE:
        EACH_ROW(out[i] / right[i]);
    case OP_POWER:
        EACH_ROW(power_of(out[i], right[i]));
    case OP_QUOTIENT:
        EACH_ROW(quotient_of(out[i], right[i]));
    case OP_REMAINDER:
        EACH_ROW(remainder_of(out[i], right[i]));
    case OP_ROUND:
        EACH_ROW(rounded(out[i], right[i]));
    case OP_MIN:
        EACH_ROW(unless_missing(out[i], right[i], out[i] < right[i] ? out[i] : right[i]));
    case OP_MAX:
        EACH_ROW(unless_missing(out[i], right[i], out[i] > right[i] ? out[i] : right[i]));
    case OP_MIN_KNOWN:
        EACH_ROW(fmin(out[i], right[i]));
    default:
        EACH_ROW(fmax(out[i], right[i]));
    }
}

/* A missing side of & or | matters only if the other side leaves the answer open. */
CLONED_FOR("avx2")
void apply_binary(operation op, int64_t count, double *restrict out, const double *restrict right) {
    assert(op >= OP_ADD && op < OP_COUNT);
    switch (op) {
    case OP_WHEN:
        EACH_ROW(isnan(out[i]) ? NAN : out[i] != 0 ? right[i] : 0);
    case OP_OTHERWISE:
        EACH_ROW(isfinite(out[i]) ? out[i] : right[i]);
    case OP_AND:
        EACH_ROW(out[i] == 0 || right[i] == 0 ? 0 : unless_missing(out[i], right[i], 1));
    case OP_OR:
        EACH_ROW(is_true(out[i]) || is_true(right[i]) ? 1 : unless_missing(out[i], right[i], 0));
    case OP_EQUAL:
        EACH_ROW(unless_missing(out[i], right[i], out[i] == right[i]));
    case OP_UNEQUAL:
        EACH_ROW(unless_missing(out[i], right[i], out[i] != right[i]));
    case OP_LESS:
        EACH_ROW(unless_missing(out[i], right[i], out[i] < right[i]));
    case OP_AT_MOST:
        EACH_ROW(unless_missing(out[i], right[i], out[i] <= right[i]));
    case OP_GREATER:
        EACH_ROW(unless_missing(out[i], right[i], out[i] > right[i]));
    case OP_AT_LEAST:
        EACH_ROW(unless_missing(out[i], right[i], out[i] >= right[i]));
    default:
        apply_arithmetic(op, count, out, right);
    }
}

static double unary_derivative(operation op, double a) {
    switch (op) {
    case OP_NEGATE:
        return -1;
    case OP_AS_NUMBER:
    case OP_AS_FLOAT:
        return 1;
    case OP_LOG:
        return 1 / a;
    case OP_LOG1P:
        return 1 / (1 + a);
    case OP_LOG2:
        return M_LOG2E / a;
    case OP_LOG10:
        return M_LOG10E / a;
    case OP_EXP:
        return exp(a);
    case OP_SQRT:
        return 0.5 / sqrt(a);
    case OP_ABS:
        return (a > 0) - (a < 0);
    case OP_ASINH:
        return 1 / hypot(1, a);
    default:
        return 0;
    }
}

static double power_derivative(double a, double b, bool in_right) {
    if (in_right)
        return a == 0 ? 0 : pow(a, b) * log(a);
    return b == 2 ? 2 * a : b == 0 ? 0 : b * pow(a, b - 1);
}

double partial_derivative(operation op, double a, double b, bool in_right) {
    switch (op) {
    case OP_ADD:
        return 1;
    case OP_SUBTRACT:
        return in_right ? -1 : 1;
    case OP_MULTIPLY:
        return in_right ? a : b;
    case OP_DIVIDE:
        return in_right ? -a / b / b : 1 / b;
    case OP_POWER:
        return power_derivative(a, b, in_right);
    case OP_REMAINDER:
        return in_right ? -quotient_of(a, b) : 1;
    case OP_MIN:
    case OP_MIN_KNOWN:
        return a == b ? 0.5 : (a < b || isnan(b)) != in_right;
    case OP_MAX:
    case OP_MAX_KNOWN:
        return a == b ? 0.5 : (a > b || isnan(b)) != in_right;
    case OP_WHEN:
        return in_right && a != 0;
    case OP_OTHERWISE:
        return (isfinite(a) != 0) != in_right;
    default:
        return unary_derivative(op, a);
    }
}

bool order_satisfies(operation comparison, int order) {
    double answer = order;
    apply_binary(comparison, 1, &answer, &(const double){0});
    return answer != 0;
}
