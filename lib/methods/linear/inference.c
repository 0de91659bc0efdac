#include "methods/linear/inference.h"

#include "stats/decompose.h"
#include "stats/distributions.h"
#include "stats/systems.h"

#include <math.h>

#define DEFAULT_LEVEL 95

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

bool test_restrictions(const fitted_model *fit, matrix gradients, matrix values, fereg_test *test) {
    algebra *memory = fit->work->scratch;
    matrix sizes = zero_matrix(memory, values.rows, 1);
    for (int i = 0; i < sizes.rows; i++) {
        CELL(sizes, i, 0) = fabs(CELL(values, i, 0));
        for (int j = 0; j < gradients.columns; j++)
            CELL(sizes, i, 0) += fabs(CELL(gradients, i, j) * fit->listed.table[j].estimate);
    }
    linear_system tested = {product(memory, gradients, fit->listed.map), values};
    if (!make_orthonormal(memory, &tested, sizes))
        return false;
    test->df = tested.values.rows;
    test->f_statistic =
        has_errors(&fit->listed, gradients)
            ? wald_f(memory, &fit->rule, tested.values,
                     sandwich(memory, tested.directions, fit->listed.spread), usual_variance(fit))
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
    ADD_NOTE(work, FEREG_WARNING, "the %s covariance had negative eigenvalues, which were set to zero",
             work->request->options->vcov == FEREG_VCOV_CONLEY ? "Conley" : "multi-way clustered");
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
    bool clips = (fit->rule.ways > 1 || fit->rule.type == FEREG_VCOV_CONLEY) &&
                 is_indefinite(work->scratch, listed->spread);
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
