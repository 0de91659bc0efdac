/* Comparisons of numbers, where the doubles alone would give the wrong answer.
 *
 * Long identifiers: from 2^53 on, neighbouring whole numbers share a double. Rounding never reverses an
 * order, so the doubles decide unless they are equal; then the exact values do, which the reader keeps for
 * the columns that may need them.
 *
 * Times on different scales: a typed file may count one column in months and another in days or seconds. Both
 * are then compared as the times at which they begin.
 *
 * Single precision: the float nearest to 0.2 is above 0.2, so a constant is rounded as the column beside it
 * was. */
#include "base/error.h"
#include "frame/groups.h"
#include "frame/kinds/kinds.h"

#include <math.h>
#include <stdlib.h>

/* ---- Single precision ---- */

typedef struct {
    node base; /* its input is the constant */
    const node *other;
    bool is_float;
} rounded_constant;

static fereg_status resolve_rounded(frame *data, node *self, fereg_error *error) {
    rounded_constant *rounded = (rounded_constant *)self;
    (void)data, (void)error;
    rounded->is_float = type_of(rounded->other).is_float;
    return FEREG_OK;
}

static void read_rounded(const node *self, row_range rows, double *out) {
    read_numbers(self->left, rows, out);
    if (((const rounded_constant *)self)->is_float)
        apply_unary(OP_AS_FLOAT, rows.count, out);
}

static const node_kind ROUNDED = {sizeof(rounded_constant), .resolve = resolve_rounded,
                                  .read_numbers = read_rounded};

node *rounded_as(frame *data, node *constant, node *other) {
    if (!other || other->kind->origin == FROM_SAME_ROW)
        return constant;
    const rounded_constant wanted = {{&ROUNDED, constant, .key = key_with(other, 0)}, .other = other};
    return intern_node(data, &wanted.base);
}

/* ---- Long identifiers ---- */

/* The column, its min() or max(), or the long constant whose values these are, in this row or another; NULL
 * if they are computed. An OP_OTHERWISE is how a Stata line makes a missing value the largest. */
static const node *origin_of(const node *value) {
    if (!value)
        return NULL;
    const operation op = operation_of(value);
    if (is_lag(value) || value->kind == &ROUNDED || op == OP_OTHERWISE || op == OP_AS_FLOAT ||
        (op == OP_NEGATE && operation_of(value->left) == OP_NUMBER))
        return origin_of(value->left);
    if (is_picked(value) || is_numbers_or_dates(value))
        return origin_of(value->left) ? value : NULL;
    return is_stored(value) || (op == OP_NUMBER && constant_digits(value) != 0) ? value : NULL;
}

long_whole digits_of(const expression *literal) {
    return literal->op == OP_NUMBER && is_long(literal->number)
               ? parse_long_whole(span_of(literal->text), '.')
               : 0;
}

static void ask_for_digits(frame *data, const node *origin) {
    for (; origin; origin = origin->left)
        if (is_stored(origin))
            ask_reader(data, origin, USE_ALL_DIGITS);
}

/* For a node that has an origin. */
static long_whole whole_at(const node *value, int64_t row) {
    if (is_stored(value))
        return stored_digits(value, row);
    if (is_picked(value))
        return picked_digits(value, row);
    if (is_lag(value))
        return whole_at(value->left, lagged_row(value, row));
    if (operation_of(value) == OP_NUMBER)
        return constant_digits(value);
    return operation_of(value) == OP_NEGATE ? -whole_at(value->left, row) : whole_at(value->left, row);
}

/* Readies whole_at for a node that has an origin. */
static fereg_status find_digits(frame *data, node *value, fereg_error *error) {
    if (value->left)
        TRY(find_digits(data, value->left, error));
    return is_picked(value) ? pick_digits(data, value, whole_at, error) : FEREG_OK;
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

typedef struct {
    node base; /* its key is the operation */
    enum { BY_DOUBLES, BY_DIGITS, BY_MOMENTS } rule;
    time_scale left_scale, right_scale;
} two_sides;

/* A date, or the 0 or Inf that stands for never. */
static bool may_meet_date(const node *value) {
    if (value->kind == &ROUNDED || operation_of(value) == OP_NEGATE)
        return may_meet_date(value->left);
    return operation_of(value) == OP_NUMBER ? !isnormal(constant_number(value))
                                            : type_of(value).time.unit != NOT_A_TIME;
}

static fereg_status check_written_dates(const node *dates, const node *other, fereg_error *error) {
    if (!type_of(dates).counts_written_dates || may_meet_date(other))
        return FEREG_OK;
    return FAIL(error, FEREG_BAD_DATA,
                "%s holds dates, and is compared with a number; write a date in quotes, as \"2020-03-31\"",
                dates->name ? dates->name : "an expression");
}

static fereg_status resolve_comparison(frame *data, node *self, fereg_error *error) {
    two_sides *sides = (two_sides *)self;
    const node *left = origin_of(self->left), *right = origin_of(self->right);
    TRY(check_written_dates(self->left, self->right, error));
    TRY(check_written_dates(self->right, self->left, error));
    const time_scale a = sides->left_scale = type_of(left ? left : self->left).time,
                     b = sides->right_scale = type_of(right ? right : self->right).time;
    if (a.unit != NOT_A_TIME && b.unit != NOT_A_TIME && !same_time_scale(a, b))
        sides->rule = BY_MOMENTS;
    else
        sides->rule = left && right ? BY_DIGITS : BY_DOUBLES;
    if (sides->rule != BY_DIGITS)
        return FEREG_OK;
    TRY(find_digits(data, self->left, error));
    return find_digits(data, self->right, error);
}

static void compare_sides(const node *self, row_range rows, double *out) {
    const two_sides *sides = (const two_sides *)self;
    double right[BATCH_ROWS];
    read_numbers(self->left, rows, out);
    read_numbers(self->right, rows, right);
    if (sides->rule == BY_DIGITS)
        break_ties(self, rows, out, right);
    for (int64_t i = 0; sides->rule == BY_MOMENTS && i < rows.count; i++) {
        out[i] = moment_of_time(sides->left_scale, out[i]).clock;
        right[i] = moment_of_time(sides->right_scale, right[i]).clock;
    }
    apply_binary((operation)self->key, rows.count, out, right);
}

node *comparison_node(frame *data, operation op, node *left, node *right) {
    static const node_kind KIND = {sizeof(two_sides), .resolve = resolve_comparison,
                                   .read_numbers = compare_sides};
    if (origin_of(left) && origin_of(right)) {
        ask_for_digits(data, origin_of(left));
        ask_for_digits(data, origin_of(right));
    }
    const two_sides wanted = {.base = {&KIND, left, right, .key = op}};
    return intern_node(data, &wanted.base);
}

/* ---- A list ---- */

typedef struct {
    double number;
    long_whole whole; /* 0 if the number is not long, or if its digits are not known */
} exact_value;

typedef struct {
    node base;
    value_list written;
    const exact_value *members; /* sorted */
    const double *numbers;      /* theirs, and then NaN */
} membership;

static bool same_members(const node *a, const node *b) {
    return same_values(((const membership *)a)->written, ((const membership *)b)->written);
}

/* NaN comes last, and equals itself. */
static int compare_members(const void *first, const void *second) {
    const double a = ((const exact_value *)first)->number, b = ((const exact_value *)second)->number;
    if (a == b)
        return compare_wholes(((const exact_value *)first)->whole, ((const exact_value *)second)->whole);
    return isunordered(a, b) ? (isnan(a) != 0) - (isnan(b) != 0) : (a > b) - (a < b);
}

static fereg_status sort_members(frame *data, node *self, fereg_error *error) {
    const value_list written = ((membership *)self)->written;
    exact_value *members = region_alloc(&data->memory, (size_t)written.count, sizeof *members);
    double *numbers = region_alloc(&data->memory, (size_t)written.count + 1, sizeof *numbers);
    if (!members || !numbers)
        return FAIL_NO_MEMORY(error);
    const bool is_float = type_of(self->left).is_float;
    bool has_digits = false;
    for (int i = 0; i < written.count; i++) {
        members[i] = (exact_value){written.values[i]->number, digits_of(written.values[i])};
        has_digits |= members[i].whole != 0;
        if (is_float)
            apply_unary(OP_AS_FLOAT, 1, &members[i].number);
    }
    qsort(members, (size_t)written.count, sizeof *members, compare_members);
    for (int i = 0; i <= written.count; i++)
        numbers[i] = i < written.count ? members[i].number : NAN;
    ((membership *)self)->members = members;
    ((membership *)self)->numbers = numbers;
    return has_digits && origin_of(self->left) ? find_digits(data, self->left, error) : FEREG_OK;
}

/* For a value that is missing, or so long that its digits may decide. */
static bool is_member(const membership *list, double number, int64_t row) {
    const node *input = list->base.left;
    const exact_value value = {number, is_long(number) && origin_of(input) ? whole_at(input, row) : 0};
    return bsearch(&value, list->members, (size_t)list->written.count, sizeof value, compare_members) != NULL;
}

static void search_members(const node *self, row_range rows, double *out) {
    const membership *list = (const membership *)self;
    int32_t below[BATCH_ROWS];
    read_numbers(self->left, rows, out);
    count_bounds_below(list->numbers, list->written.count, NULL, out, rows.count, below);
    for (int64_t i = 0; i < rows.count; i++)
        out[i] = isnan(out[i]) || is_long(out[i]) ? is_member(list, out[i], row_at(rows, i))
                                                  : out[i] == list->numbers[below[i]];
}

node *membership_node(frame *data, node *value, value_list members) {
    static const node_kind KIND = {sizeof(membership), .same = same_members, .resolve = sort_members,
                                   .read_numbers = search_members};
    for (int i = 0; i < members.count; i++)
        if (digits_of(members.values[i]) != 0)
            ask_for_digits(data, origin_of(value));
    const membership wanted = {{&KIND, .left = value}, .written = members};
    return intern_node(data, &wanted.base);
}
