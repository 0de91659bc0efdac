/* The one evaluator of terms and filters. It works a batch of rows at a time, so each operation is a plain
 * loop. */
#include "base/numbers.h"
#include "design/nodes.h"

#include <math.h>
#include <string.h>

#define EACH_ROW(value)                                                                                      \
    for (int64_t i = 0; i < count; i++)                                                                      \
        out[i] = (value);                                                                                    \
    return

static void apply_unary(operation op, int64_t count, double *out) {
    static double (*const FUNCTIONS[OP_COUNT])(double) = {
        [OP_LOG] = log, [OP_LOG1P] = log1p, [OP_LOG2] = log2, [OP_LOG10] = log10,
        [OP_EXP] = exp, [OP_SQRT] = sqrt,   [OP_ABS] = fabs,  [OP_ASINH] = asinh};
    switch (op) {
    case OP_NEGATE:
        EACH_ROW(-out[i]);
    case OP_NOT:
        EACH_ROW(isnan(out[i]) ? NAN : (double)(out[i] == 0));
    case OP_MISSING:
        EACH_ROW(!isfinite(out[i]));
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

/* As in R, a missing side of & or | matters only if the other side leaves the answer open. */
static void apply_binary(operation op, int64_t count, double *restrict out, const double *restrict right) {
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
        EACH_ROW(right[i] == 2 ? out[i] * out[i] : unless_missing(out[i], right[i], pow(out[i], right[i])));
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
    default:
        EACH_ROW(unless_missing(out[i], right[i], out[i] >= right[i]));
    }
}

static void read_numbers(const double *numbers, row_range rows, double *out) {
    if (!rows.list)
        memcpy(out, numbers + rows.first, (size_t)rows.count * sizeof *out);
    for (int64_t i = 0; rows.list && i < rows.count; i++)
        out[i] = row_at(rows, i) < 0 ? NAN : numbers[row_at(rows, i)];
}

static void read_codes(const node *value, row_range rows, double *out) {
    const int32_t *codes = value->kind == NODE_LEVELS ? value->codes : value->left->codes;
    for (int64_t i = 0; i < rows.count; i++) {
        const int32_t code = row_at(rows, i) < 0 ? -1 : codes[row_at(rows, i)];
        const int32_t known = code >= 0 && value->by_code ? value->by_code[code] : code;
        out[i] = code < 0 ? NAN : (double)(value->kind == NODE_IS_LEVEL ? code == value->number : known);
    }
}

static void evaluate_batch(const node *value, row_range rows, double *out) {
    const int64_t count = rows.count;
    if (value->kind != NODE_OPERATION) {
        read_codes(value, rows, out);
    } else if (value->op == OP_NUMBER) {
        EACH_ROW(value->number);
    } else if (value->op == OP_COLUMN) {
        read_numbers(value->source->numbers, rows, out);
    } else if (value->op == OP_LAG) {
        int32_t earlier[BATCH_ROWS];
        for (int64_t i = 0; i < count; i++)
            earlier[i] = lagged_row(value->right->index, row_at(rows, i), (int32_t)value->number);
        evaluate_batch(value->left, (row_range){earlier, 0, count}, out);
    } else if (value->op < OP_ADD) {
        evaluate_batch(value->left->is_resolved ? value->left : value->right, rows, out);
        apply_unary(value->op, count, out);
    } else {
        double right[BATCH_ROWS];
        evaluate_batch(value->left, rows, out);
        evaluate_batch(value->right, rows, right);
        apply_binary(value->op, count, out, right);
    }
}

void evaluate(const node *resolved, row_range rows, double *out) {
    const int64_t batch =
        resolved->kind == NODE_OPERATION && resolved->op == OP_COLUMN ? rows.count : BATCH_ROWS;
    for (int64_t done = 0; done < rows.count; done += batch)
        evaluate_batch(resolved, (row_range){rows.list, rows.first + done, smaller(batch, rows.count - done)},
                       out + done);
}
