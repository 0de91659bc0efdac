/* Comparisons of numbers, where the doubles alone would give the wrong answer.
 *
 * Long identifiers: from 2^53 on, neighbouring whole numbers share a double. Rounding never reverses an
 * order, so the doubles decide unless they are equal; then the exact values do, which the reader keeps for
 * the columns that may need them.
 *
 * Times on different scales: a typed file may count one column in months and another in days or seconds. Both
 * are then compared as the times at which they begin. */
#include "base/error.h"
#include "base/numbers.h"
#include "base/text/number.h"
#include "frame/nodes.h"
#include "io/levels/levels.h"

#include <math.h>
#include <stdlib.h>

/* The column or the long constant whose values these are, in this row or another; NULL if they are computed.
 * An OP_OTHERWISE is how a Stata line makes a missing value the largest. */
static const node *origin_of(const node *value) {
    if (!value || value->kind != NODE_OPERATION)
        return NULL;
    if (value->op == OP_LAG || value->op == OP_OTHERWISE || value->op == OP_AS_FLOAT ||
        (value->op == OP_NEGATE && value->left->op == OP_NUMBER))
        return origin_of(value->left);
    return value->op == OP_COLUMN || value->long_whole != 0 ? value : NULL;
}

/* ---- Long identifiers ---- */

typedef struct exact_value {
    double number;
    long_whole whole; /* 0 if the number is not long, or if its digits are not known */
} exact_value;

long_whole long_whole_of(const expression *value) {
    return value->op == OP_NUMBER && is_long(value->number) ? parse_long_whole(span_of(value->text), '.') : 0;
}

static void ask_column_for_digits(frame *data, const node *origin) {
    if (origin && origin->op == OP_COLUMN)
        data->uses[origin->column] |= USE_ALL_DIGITS;
}

void ask_for_digits(frame *data, const node *comparison) {
    const node *left = origin_of(comparison->left),
               *right = comparison->op == OP_IN ? NULL : origin_of(comparison->right);
    bool has_long_member = false;
    for (int i = 0; i < comparison->values.count; i++)
        has_long_member |= long_whole_of(comparison->values.values[i]) != 0;
    if (left && (right || has_long_member)) {
        ask_column_for_digits(data, left);
        ask_column_for_digits(data, right);
    }
}

/* For a node that has an origin. */
static long_whole whole_at(const node *value, int64_t row) {
    const table_column *column = value->source;
    switch (value->op) {
    case OP_NUMBER:
        return value->long_whole;
    case OP_COLUMN:
        return row >= 0 && column->long_wholes && is_long(column->numbers[row]) ? column->long_wholes[row]
                                                                                : 0;
    case OP_LAG:
        return whole_at(value->left, lagged_row(value->right->index, row, (int32_t)value->number));
    case OP_NEGATE:
        return -whole_at(value->left, row);
    default:
        return whole_at(value->left, row);
    }
}

/* Of two numbers that have one double. */
static int compare_wholes(long_whole a, long_whole b) {
    return a == b || a == 0 || b == 0 ? 0 : (__int128)(a - b) < 0 ? -1 : 1;
}

static void break_ties(const node *comparison, row_range rows, double *left, double *right) {
    for (int64_t i = 0; i < rows.count; i++) {
        if (is_long(left[i]) && left[i] == right[i]) {
            const int64_t row = row_at(rows, i);
            left[i] = compare_wholes(whole_at(comparison->left, row), whole_at(comparison->right, row));
            right[i] = 0;
        }
    }
}

/* ---- Two sides ---- */

static time_scale scale_of(const node *origin) {
    return origin->op == OP_COLUMN ? time_scale_of(origin->source) : (time_scale){0};
}

void make_comparable(const node *comparison, row_range rows, double *left, double *right) {
    const node *left_origin = origin_of(comparison->left), *right_origin = origin_of(comparison->right);
    if (!left_origin || !right_origin)
        return;
    const time_scale a = scale_of(left_origin), b = scale_of(right_origin);
    if (a.unit == NOT_A_TIME || b.unit == NOT_A_TIME || same_time_scale(a, b)) {
        break_ties(comparison, rows, left, right);
        return;
    }
    for (int64_t i = 0; i < rows.count; i++) {
        left[i] = moment_of_time(a, left[i]).clock;
        right[i] = moment_of_time(b, right[i]).clock;
    }
}

/* ---- A list ---- */

/* NaN comes last, and equals itself. */
static int compare_members(const void *first, const void *second) {
    const double a = ((const exact_value *)first)->number, b = ((const exact_value *)second)->number;
    if (a == b)
        return compare_wholes(((const exact_value *)first)->whole, ((const exact_value *)second)->whole);
    return isunordered(a, b) ? (isnan(a) != 0) - (isnan(b) != 0) : (a > b) - (a < b);
}

fereg_status sort_members(frame *data, node *membership, fereg_error *error) {
    const int count = membership->values.count;
    exact_value *members = region_alloc(&data->memory, (size_t)count, sizeof *members);
    if (!members)
        return FAIL_NO_MEMORY(error);
    for (int i = 0; i < count; i++) {
        members[i] =
            (exact_value){membership->values.values[i]->number, long_whole_of(membership->values.values[i])};
        if (membership->right && membership->right->source->is_float)
            apply_unary(OP_AS_FLOAT, 1, &members[i].number);
    }
    qsort(members, (size_t)count, sizeof *members, compare_members);
    membership->members = members;
    return FEREG_OK;
}

bool is_member(const node *membership, int64_t row, double number) {
    const exact_value value = {
        number, is_long(number) && origin_of(membership->left) ? whole_at(membership->left, row) : 0};
    return bsearch(&value, membership->members, (size_t)membership->values.count, sizeof value,
                   compare_members) != NULL;
}
