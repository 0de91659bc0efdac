/* Constants, and the operations that need only their operands' numbers in the same row. What each of those
 * computes is in formula/expressions/arithmetic.c. */
#include "base/numbers.h"
#include "frame/kinds/kinds.h"

#include <math.h>
#include <string.h>

/* ---- Constants ---- */

typedef struct {
    node base; /* its key is the bits of the number */
    double number;
    long_whole digits;
} constant_value;

double constant_number(const node *constant) {
    return ((const constant_value *)constant)->number;
}

long_whole constant_digits(const node *constant) {
    return ((const constant_value *)constant)->digits;
}

static bool same_digits(const node *a, const node *b) {
    return constant_digits(a) == constant_digits(b);
}

static void repeat_constant(const node *self, row_range rows, double *out) {
    const double number = constant_number(self);
    for (int64_t i = 0; i < rows.count; i++)
        out[i] = number;
}

static const node_kind CONSTANT = {sizeof(constant_value), .same = same_digits,
                                   .read_numbers = repeat_constant};

node *constant_node(frame *data, double number, long_whole digits) {
    constant_value wanted = {{.kind = &CONSTANT}, number, digits};
    memcpy(&wanted.base.key, &number, sizeof number);
    return intern_node(data, &wanted.base);
}

/* ---- Operations. The key says which. ---- */

static void operate_on(const node *self, number_reader read, row_range rows, double *out) {
    const operation op = (operation)self->key;
    read(self->left, rows, out);
    if (op < OP_ADD) {
        apply_unary(op, rows.count, out);
        return;
    }
    double right[BATCH_ROWS];
    read(self->right, rows, right);
    apply_binary(op, rows.count, out, right);
}

static void operate(const node *self, row_range rows, double *out) {
    operate_on(self, read_numbers, rows, out);
}

/* A finite logarithm is under 1075 in size, so 0 may stand for it. Its argument is `least` or more. */
CLONED_FOR("avx2") static void take_rough_logarithms(double least, int64_t count, double *out) {
    for (int64_t i = 0; i < count; i++)
        out[i] = !isgreaterequal(out[i], least) ? NAN
                 : out[i] == least              ? -INFINITY
                 : out[i] == INFINITY           ? INFINITY
                                                : 0;
}

static bool is_logarithm(operation op) {
    return op == OP_LOG || op == OP_LOG2 || op == OP_LOG10 || op == OP_LOG1P;
}

/* These are finite in every row, so has_gaps need not read their input. */
static fereg_status rule_out_gaps(frame *data, node *self, fereg_error *error) {
    const operation op = (operation)self->key;
    (void)data, (void)error;
    if (((is_logarithm(op) || op == OP_SQRT) && is_positive_column(self->left)) ||
        (op == OP_ASINH && self->left->gaps == HAS_NO_GAPS))
        self->gaps = HAS_NO_GAPS;
    return FEREG_OK;
}

static void operate_roughly(const node *self, row_range rows, double *out) {
    const operation op = (operation)self->key;
    if (is_logarithm(op)) {
        read_numbers(self->left, rows, out);
        take_rough_logarithms(op == OP_LOG1P ? -1 : 0, rows.count, out);
    } else if (op == OP_ASINH) {
        read_roughly(self->left, rows, out);
        for (int64_t i = 0; i < rows.count; i++)
            out[i] = isfinite(out[i]) ? 0 : out[i];
    } else {
        operate_on(self, op == OP_ADD || op == OP_SUBTRACT ? read_roughly : read_numbers, rows, out);
    }
}

/* A factor of 0 in the chain rule hides an undefined one, as in ifelse(x > 0, log(x), 0). */
static double chained(double outer, double inner) {
    return outer == 0 || inner == 0 ? 0 : outer * inner;
}

static bool differentiate(const node *self, direction_of_change along, row_range rows, double *out) {
    const operation op = (operation)self->key;
    double left[BATCH_ROWS], right[BATCH_ROWS], of_right[BATCH_ROWS];
    const bool left_moves = read_slopes(self->left, along, rows, out),
               right_moves = op >= OP_ADD && read_slopes(self->right, along, rows, of_right);
    if (!left_moves && !right_moves)
        return false;
    read_numbers(self->left, rows, left);
    if (op >= OP_ADD)
        read_numbers(self->right, rows, right);
    for (int64_t i = 0; i < rows.count; i++) {
        const double a = left[i], b = op >= OP_ADD ? right[i] : 0;
        out[i] = (left_moves ? chained(partial_derivative(op, a, b, false), out[i]) : 0) +
                 (right_moves ? chained(partial_derivative(op, a, b, true), of_right[i]) : 0);
    }
    return true;
}

static const node_kind OPERATION = {sizeof(node), .resolve = rule_out_gaps, .read_numbers = operate,
                                    .read_roughly = operate_roughly, .read_slopes = differentiate};

node *operation_node(frame *data, operation op, node *left, node *right) {
    return intern_node(data, &(node){&OPERATION, left, right, .key = op});
}

operation operation_of(const node *value) {
    return value->kind == &CONSTANT    ? OP_NUMBER
           : value->kind == &OPERATION ? (operation)value->key
                                       : OP_COUNT;
}
