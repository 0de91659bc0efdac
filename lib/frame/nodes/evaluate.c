/* The one evaluator of terms and filters. It works a batch of rows at a time, so each operation is a plain
 * loop. */
#include "base/numbers.h"
#include "frame/nodes.h"
#include "frame/nodes/polynomial.h"

#include <assert.h>
#include <math.h>
#include <string.h>

static void read_numbers(const double *numbers, row_range rows, double *out) {
    if (!rows.list)
        memcpy(out, numbers + rows.first, (size_t)rows.count * sizeof *out);
    for (int64_t i = 0; rows.list && i < rows.count; i++)
        out[i] = row_at(rows, i) < 0 ? NAN : numbers[row_at(rows, i)];
}

static void read_codes(const node *value, row_range rows, double *out) {
    const int32_t *codes = value->codes ? value->codes : value->left->codes;
    for (int64_t i = 0; i < rows.count; i++) {
        const int32_t code = row_at(rows, i) < 0 ? -1 : codes[row_at(rows, i)];
        const int32_t known = code >= 0 && value->by_code ? value->by_code[code] : code;
        out[i] = code < 0 ? NAN : (double)known;
    }
}

static void read_places(const node *levels, const double *places, row_range rows, double *out) {
    for (int64_t i = 0; i < rows.count; i++) {
        const int32_t code = row_at(rows, i) < 0 ? -1 : levels->codes[row_at(rows, i)];
        out[i] = code < 0 ? NAN : places[code];
    }
}

static void match_codes(const node *match, row_range rows, double *out) {
    double right[BATCH_ROWS];
    read_places(match->left, match->places, rows, out);
    read_places(match->right, match->places + match->left->range, rows, right);
    apply_binary(match->op, rows.count, out, right);
}

static void evaluate_batch(const node *value, row_range rows, double *out);

static void operate(const node *value, row_range rows, double *out) {
    const int64_t count = rows.count;
    if (value->op == OP_NUMBER) {
        for (int64_t i = 0; i < count; i++)
            out[i] = value->number;
    } else if (value->op == OP_COLUMN) {
        read_numbers(value->source->numbers, rows, out);
    } else if (value->op == OP_LAG) {
        int32_t earlier[BATCH_ROWS];
        for (int64_t i = 0; i < count; i++)
            earlier[i] = lagged_row(value->right->index, row_at(rows, i), (int32_t)value->number);
        evaluate_batch(value->left, (row_range){earlier, 0, count}, out);
    } else if (value->op == OP_IN) {
        evaluate_batch(value->left, rows, out);
        for (int64_t i = 0; i < count; i++)
            out[i] = is_member(value, row_at(rows, i), out[i]);
    } else if (value->op == OP_SCALE) {
        evaluate_batch(value->left, rows, out);
        for (int64_t i = 0; i < count; i++)
            out[i] = value->polynomial->multiple * polynomial_at(value->polynomial, out[i]);
    } else if (value->op < OP_ADD) {
        evaluate_batch(value->left, rows, out);
        if (!value->right || value->right->source->is_float)
            apply_unary(value->op, count, out);
    } else {
        double right[BATCH_ROWS];
        evaluate_batch(value->left, rows, out);
        evaluate_batch(value->right, rows, right);
        if (is_comparison(value->op))
            make_comparable(value, rows, out, right);
        apply_binary(value->op, count, out, right);
    }
}

static void evaluate_batch(const node *value, row_range rows, double *out) {
    if (value->kind == NODE_OPERATION)
        operate(value, rows, out);
    else if (value->kind == NODE_EITHER)
        evaluate_batch(value->chosen, rows, out);
    else if (value->kind == NODE_MATCH)
        match_codes(value, rows, out);
    else
        read_codes(value, rows, out);
}

void evaluate(const node *resolved, row_range rows, double *out) {
    assert(resolved->is_resolved);
    const int64_t batch =
        resolved->kind == NODE_OPERATION && resolved->op == OP_COLUMN ? rows.count : BATCH_ROWS;
    for (int64_t done = 0; done < rows.count; done += batch)
        evaluate_batch(resolved, (row_range){rows.list, rows.first + done, smaller(batch, rows.count - done)},
                       out + done);
}
