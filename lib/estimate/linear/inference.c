#include "estimate/linear/inference.h"

#include "estimate/algebra/decompose.h"
#include "estimate/algebra/distributions.h"

#include <math.h>

#define DEFAULT_LEVEL 95

/* A restriction follows from earlier ones if they leave under this share of its length. */
#define DEPENDENT_SHARE 1e-11

/* It contradicts them if they leave over this share of the numbers that formed its value. */
#define CONTRADICTION_SHARE 1e-8

static double level_of(const estimation *work) {
    return work->request->options->level > 0 ? work->request->options->level : DEFAULT_LEVEL;
}

double significance_of(const estimation *work) {
    return (100 - level_of(work)) / 100;
}

static void infer_from_variance(const fitted_model *fit, double variance, fereg_coefficient *of) {
    of->std_error = variance < 0 ? 0 : sqrt(variance);
    of->statistic = isfinite(of->estimate / of->std_error) ? of->estimate / of->std_error : NAN;
    of->p_value = t_p_value(of->statistic, fit->df);
    of->conf_low = of->estimate - fit->critical_value * of->std_error;
    of->conf_high = of->estimate + fit->critical_value * of->std_error;
}

/* ---- Functions of the coefficients ---- */

static bool has_errors(const coefficient_list *listed, matrix gradients) {
    for (int j = 0; j < gradients.columns; j++)
        if (listed->lacks_error[j] && sum_of_squares(block_of(gradients, 0, j, gradients.rows, 1)) > 0)
            return false;
    return true;
}

void infer_function(const fitted_model *fit, matrix gradient, fereg_coefficient *function) {
    algebra *memory = fit->work->scratch;
    matrix variance = sandwich(memory, product(memory, gradient, fit->listed.map), fit->listed.spread);
    bool is_known = variance.cells && has_errors(&fit->listed, gradient);
    infer_from_variance(fit, is_known ? CELL(variance, 0, 0) : NAN, function);
}

/* Each row holds a restriction's direction among the coordinates, and then its value. Removes from one row
 * its part along the orthonormal directions of `earlier`, and gives the size of what that takes from the
 * value. Twice is enough to leave only rounding. */
static double remove_earlier(algebra *memory, matrix earlier, matrix row) {
    const struct algebra_block *mark = memory->newest;
    int last = row.columns - 1;
    double size = 0;
    for (int pass = 0; pass < 2; pass++) {
        matrix shares = product(memory, block_of(earlier, 0, 0, earlier.rows, last),
                                transposed(memory, block_of(row, 0, 0, 1, last)));
        for (int i = 0; i < shares.rows; i++) {
            if (CELL(shares, i, 0) != 0)
                add_multiple(row, -CELL(shares, i, 0), row_of(earlier, i));
            size += fabs(CELL(shares, i, 0) * CELL(earlier, i, last));
        }
    }
    algebra_release(memory, mark);
    return size;
}

static double size_of_value(const coefficient_list *listed, matrix gradient, double value) {
    double size = fabs(value);
    for (int j = 0; j < gradient.columns; j++)
        size += fabs(CELL(gradient, 0, j) * listed->table[j].estimate);
    return size;
}

/* Gram and Schmidt's method on the directions themselves: their cross-products would lose `a = b, a = 0`
 * where the units of a and b are far apart. */
bool test_restrictions(const fitted_model *fit, matrix gradients, matrix values, fereg_test *test) {
    algebra *memory = fit->work->scratch;
    int last = fit->listed.map.columns;
    matrix directions = product(memory, gradients, fit->listed.map);
    matrix rows = zero_matrix(memory, gradients.rows, last + 1);
    test->df = 0;
    for (int i = 0; i < rows.rows; i++) {
        matrix row = row_of(rows, test->df), direction = block_of(row, 0, 0, 1, last);
        add_multiple(direction, 1, row_of(directions, i));
        CELL(row, 0, last) = CELL(values, i, 0);
        double size = size_of_value(&fit->listed, row_of(gradients, i), CELL(values, i, 0)) +
                      remove_earlier(memory, block_of(rows, 0, 0, test->df, last + 1), row);
        double length = sqrt(sum_of_squares(direction));
        bool is_new = length > DEPENDENT_SHARE * sqrt(sum_of_squares(row_of(directions, i)));
        if (!is_new && fabs(CELL(row, 0, last)) > CONTRADICTION_SHARE * size)
            return false;
        scale_matrix(row, is_new ? 1 / length : 0);
        test->df += is_new;
    }
    matrix covariance = sandwich(memory, block_of(rows, 0, 0, test->df, last), fit->listed.spread);
    test->f_statistic = has_errors(&fit->listed, gradients)
                            ? wald_f(memory, &fit->rule, block_of(rows, 0, last, test->df, 1), covariance,
                                     usual_variance(fit))
                            : NAN;
    test->p_value = f_p_value(test->f_statistic, test->df, fit->df);
    return true;
}

/* ---- The table ---- */

/* Sets the negative eigenvalues of the columns' covariance to zero. That undoes the coordinates, so from here
 * on the spread is that of the coefficients, each in its own unit. */
static void clip_covariance(estimation *work, coefficient_list *listed) {
    algebra *memory = work->scratch;
    matrix covariance = sandwich(memory, listed->to_columns, listed->spread);
    if (memory->failed || !is_finite_matrix(covariance))
        return;
    listed->spread = positive_part(memory, covariance);
    matrix units = zero_matrix(memory, covariance.rows, covariance.rows);
    for (int i = 0; i < units.rows; i++) {
        double unit = CELL(units, i, i) = sqrt(sum_of_squares(row_of(listed->to_columns, i)));
        scale_matrix(row_of(listed->spread, i), 1 / unit);
        scale_matrix(block_of(listed->spread, 0, i, units.rows, 1), 1 / unit);
    }
    listed->map = averaged(memory, listed, units);
    ADD_NOTE(work, FEREG_WARNING,
             "the multi-way clustered covariance had negative eigenvalues, which were set to zero");
}

static fereg_status report_covariance(const fitted_model *fit, matrix *covariance) {
    estimation *work = fit->work;
    const coefficient_list *listed = &fit->listed;
    *covariance = sandwich(work->lasting, listed->map, listed->spread);
    TRY(check_memory(work));
    for (int i = 0; i < listed->count; i++)
        if (!is_finite_matrix(block_of(*covariance, i, 0, 1, i + 1)))
            return FAIL(work->error, FEREG_BAD_DATA,
                        "the variance of the coefficient of %s overflows; rescale the variables",
                        listed->table[i].term);
    for (int i = 0; i < listed->count; i++)
        for (int j = 0; listed->lacks_error[i] && j < listed->count; j++)
            CELL(*covariance, i, j) = CELL(*covariance, j, i) = NAN;
    return FEREG_OK;
}

/* The basis is triangular, so all columns after the intercept vanish just when their coordinates do. */
static fereg_test test_coordinates(const fitted_model *fit) {
    int first = fit->listed.intercept >= 0, tested = fit->listed.count - first;
    double f =
        wald_f(fit->work->scratch, &fit->rule, rows_from(outcome_coordinates(fit->work, &fit->solved), first),
               block_of(fit->listed.spread, first, first, tested, tested), usual_variance(fit));
    return (fereg_test){.f_statistic = f, .p_value = f_p_value(f, tested, fit->df)};
}

static fereg_test test_reported(const fitted_model *fit) {
    const coefficient_list *listed = &fit->listed;
    matrix gradients = scaled_identity(fit->work->scratch, listed->count, 1);
    matrix values = zero_matrix(fit->work->scratch, listed->count, 1);
    for (int i = 0; i < values.rows; i++) {
        CELL(gradients, i, i) = i != listed->intercept;
        CELL(values, i, 0) = CELL(gradients, i, i) * listed->table[i].estimate;
    }
    fereg_test test = {.f_statistic = NAN, .p_value = NAN};
    test_restrictions(fit, gradients, values, &test);
    return test;
}

fereg_status infer_coefficients(fitted_model *fit, fereg_result *result) {
    estimation *work = fit->work;
    coefficient_list *listed = &fit->listed;
    bool clips = fit->rule.ways > 1 && is_indefinite(work->scratch, listed->spread);
    if (clips)
        clip_covariance(work, listed);
    matrix covariance;
    TRY(report_covariance(fit, &covariance));
    fit->critical_value = t_critical_value(significance_of(work), fit->df);
    for (int i = 0; i < listed->count; i++)
        infer_from_variance(fit, CELL(covariance, i, i), &listed->table[i]);

    bool is_plain = !clips && !listed->averaging.cells && is_finite_matrix(covariance);
    fereg_test all = is_plain ? test_coordinates(fit) : test_reported(fit);
    result->coefficients = listed->table;
    result->coefficient_count = (size_t)listed->count;
    result->vcov = covariance.cells;
    result->level = level_of(work);
    result->f_statistic = all.f_statistic;
    result->f_p_value = all.p_value;
    return check_memory(work);
}
