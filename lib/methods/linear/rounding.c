/* A regressor f is a function of variables: columns of the file, or lags. A variable v that was stored as a
 * float, or printed to six to eight digits, is off by up to some unit u, and so f by u df/dv. The variables
 * are rounded independently, so these errors add as squares. In a sum of regressors the derivatives are added
 * first, since the rounding of x may cancel, as it mostly does in x:z less its regression on x and z. */
#include "methods/linear/rounding.h"

#include "frame/kinds/kinds.h"
#include "frame/row_list.h"
#include "solve/on_device.h"

#include <math.h>

/* The first is half a unit in the sixth digit. A function may magnify that, as a logarithm does near 1. */
static const double MOST_IN_STORED = 3e-11, MOST_IN_COMPUTED = 1e-9;

enum { MOST_VARIABLES = 64 }; /* any more count as exact */

/* ---- Digits ---- */

typedef struct {
    stored_values stored;
    double mean_square; /* of the rounding, times the elasticity */
} digits_found;

/* Printing is off by up to half a unit. A float is allowed a whole one, as it may come from several
 * operations in float. Whole numbers that never reach seven digits are taken to mean what they say, as are
 * fractions that never reach six. */
static digits_found judge_digits(const double *sums, bool is_whole) {
    const bool is_float = sums[NO_FLOAT_ROWS] == 0, has_seven = sums[SEVEN_DIGIT_ROWS] > 0;
    const bool is_printed = sums[is_whole ? EIGHT_DIGIT_ROWS : NINE_DIGIT_ROWS] == 0;
    if (sums[is_whole ? SEVEN_DIGIT_ROWS : SIX_DIGIT_ROWS] == 0 || (!is_float && !is_printed))
        return (digits_found){.stored = {true, .is_exact = is_whole, .is_long = has_seven}};
    const double printed = sums[PRINTED_SQUARES] * (has_seven ? 1 : 100) / 4;
    return (digits_found){{.is_known = true},
                          (is_float * sums[FLOAT_SQUARES] + is_printed * printed) / sums[DIGIT_WEIGHTS]};
}

static digits_found read_digits(const prepared_problem *prepared, const number_source *source,
                                const number_source *elasticity) {
    const int64_t rows = prepared_facts(prepared)->rows;
    scope scratch = {prepared_engine(prepared)};
    const doubles values = prepared_upload(&scratch, prepared, source);
    double counts[FRACTION_COUNTS] = {0}, sums[DIGIT_SUMS] = {0};
    SUM_OVER_ROWS(scratch.on, count_fractions, rows, counts, values, rows);
    if (counts[FRACTION_ROWS] > 0 || counts[LARGE_ROWS] > 0) {
        const doubles changes = elasticity ? prepared_upload(&scratch, prepared, elasticity) : values,
                      weights = prepared_given_weights(&scratch, prepared);
        SUM_OVER_ROWS(scratch.on, measure_digits, rows, sums, values, changes, weights, rows);
    }
    release_scope(&scratch);
    return judge_digits(sums, counts[FRACTION_ROWS] == 0);
}

stored_values inspect_column(const estimation *work, int column) {
    const number_source *source = work->request->columns[column].source;
    return source ? read_digits(work->request->prepared, source, NULL).stored
                  : (stored_values){true, .is_exact = true};
}

/* ---- Derivatives ---- */

/* The product of a column's numbers, without its dummies; NULL if it has none. */
static const node *numbers_of(const estimation *work, int column) {
    const node *const *inputs = work->request->columns[column].inputs;
    return inputs && *inputs && !is_factor(*inputs) ? *inputs : NULL;
}

/* The digits of l(log(x)) tell nothing, so the variable there is x. */
static bool is_variable(const node *value) {
    return is_lag(value) ? is_stored(value->left) : value->kind->origin != FROM_SAME_ROW;
}

double most_rounding(const estimation *work, int column) {
    const node *numbers = numbers_of(work, column);
    return !numbers ? 0 : is_variable(numbers) ? MOST_IN_STORED : MOST_IN_COMPUTED;
}

/* Appends those that are not listed yet, and gives the new count. */
static int add_variables(const node *value, const node **listed, int count) {
    if (!value || !value->is_resolved || is_factor(value) || count == MOST_VARIABLES)
        return count;
    if (!is_variable(value))
        return add_variables(value->right, listed, add_variables(value->left, listed, count));
    for (int i = 0; i < count; i++)
        if (listed[i] == value)
            return count;
    listed[count] = value;
    return count + 1;
}

typedef struct {
    const number_source *source;
    const node *numbers;
    double weight;
} summand;

typedef struct {
    const row_list *list;
    const node *variable;
    summand *terms;
    int count;
} derivative;

/* A value of 0 may be due to a dummy. */
static void add_elasticities(const derivative *of, int64_t first, int64_t count, double *out) {
    int32_t room[BATCH_ROWS];
    const row_range rows = batch_of(of->list, first, count, room);
    for (const summand *term = of->terms; term < of->terms + of->count; term++) {
        double values[BATCH_ROWS], slopes[BATCH_ROWS];
        if (!read_slopes(term->numbers, (direction_of_change){of->variable, .is_relative = true}, rows,
                         slopes))
            continue;
        term->source->fill(term->source->state, first, count, values);
        for (int64_t i = 0; i < count; i++)
            if (values[i] != 0 && isfinite(slopes[i]))
                out[i] += term->weight * slopes[i];
    }
}

static void fill_elasticity(const void *state, int64_t first, int64_t count, double *out) {
    memset(out, 0, (size_t)count * sizeof *out);
    for (int64_t done = 0; done < count; done += BATCH_ROWS)
        add_elasticities(state, first + done, smaller(BATCH_ROWS, count - done), out + done);
}

static double rounding_from(const estimation *work, column_list columns, const double *weights,
                            const node *variable) {
    const struct algebra_block *mark = work->scratch->newest;
    derivative of = {work->request->rows->list, variable,
                     .terms = algebra_alloc(work->scratch, columns.count, sizeof(summand))};
    for (int j = 0; of.terms && j < columns.count; j++) {
        const node *numbers = numbers_of(work, columns.at[j]);
        if (numbers)
            of.terms[of.count++] =
                (summand){work->request->columns[columns.at[j]].source, numbers, weights[j]};
    }
    const number_source values = numbers_of_view(&(row_view){variable, .list = of.list});
    const digits_found found =
        read_digits(work->request->prepared, &values, &(number_source){fill_elasticity, &of});
    algebra_release(work->scratch, mark);
    return prepared_facts(work->request->prepared)->weight_sum * found.mean_square;
}

rounding_bound rounding_in_sum(const estimation *work, column_list columns, const double *weights) {
    const node *variables[MOST_VARIABLES];
    rounding_bound bound = {0};
    for (int j = columns.count - 1, count = 0, done = 0; j >= 0; j--) {
        count = add_variables(numbers_of(work, columns.at[j]), variables, count);
        for (; done < count; done++)
            bound.squares += rounding_from(work, columns, weights, variables[done]);
        bound.is_in_last |= j == columns.count - 1 && bound.squares > 0;
    }
    return bound;
}
