#include "estimate/inference.h"

#include "estimate/decompose.h"
#include "estimate/distributions.h"

#include <math.h>

#define DEFAULT_LEVEL 95

/* The kept regressors in the request's order. */
typedef struct {
    int *column;
    int count;
    matrix from_coordinates; /* turns the outcome's coordinates into the coefficients */
} reported_terms;

static bool has_intercept(const estimation *work, const regression *solved) {
    column_list kept = solved->regressors.kept;
    return kept.count > 0 && role_of(work, kept.at[0]) == COLUMN_INTERCEPT;
}

/* With centred columns y - m_y = a + (x - m_x) b, so the user's intercept is a + m_y - m_x b. */
static matrix uncentred_coefficients(estimation *work, const regression *solved) {
    column_list kept = solved->regressors.kept;
    matrix map = transposed(work->scratch, solved->regressors.recipe);
    for (int i = 1; has_intercept(work, solved) && i < map.rows; i++) {
        double shift = shift_of(work, kept.at[i]);
        for (int j = i; j < map.columns; j++)
            CELL(map, 0, j) -= shift * CELL(map, i, j);
    }
    return map;
}

static fereg_status order_terms(estimation *work, const regression *solved, reported_terms *terms,
                                fereg_result *result) {
    column_list kept = solved->regressors.kept;
    int size = work->request->column_count;
    int *place = algebra_alloc(work->scratch, size, sizeof *place); /* in `kept`, from 1 */
    matrix permutation = zero_matrix(work->scratch, kept.count, kept.count);
    const char **omitted = algebra_alloc(work->lasting, size, sizeof *omitted);
    *terms = (reported_terms){.column = algebra_alloc(work->scratch, kept.count, sizeof(int))};
    TRY(check_memory(work));
    for (int i = 0; i < kept.count; i++)
        place[kept.at[i]] = i + 1;

    result->omitted = omitted;
    result->omitted_count = 0;
    for (int j = 0; j < size; j++) {
        if (place[j] > 0) {
            CELL(permutation, terms->count, place[j] - 1) = 1;
            terms->column[terms->count++] = j;
        } else if (j != work->outcome && role_of(work, j) != COLUMN_INSTRUMENT) {
            omitted[result->omitted_count++] = name_of(work, j);
        }
    }
    terms->from_coordinates = product(work->scratch, permutation, uncentred_coefficients(work, solved));
    return check_memory(work);
}

static fereg_coefficient describe_coefficient(const model_column *column, double value, double variance,
                                              double df, double critical_value) {
    double std_error = sqrt(fmax(variance, 0));
    double statistic = isfinite(value / std_error) ? value / std_error : NAN;
    return (fereg_coefficient){.term = column->name,
                               .estimate = value,
                               .std_error = std_error,
                               .statistic = statistic,
                               .p_value = t_p_value(statistic, df),
                               .conf_low = value - critical_value * std_error,
                               .conf_high = value + critical_value * std_error,
                               .family = column->family,
                               .level = column->level,
                               .reference = column->reference};
}

static fereg_status tabulate(estimation *work, const reported_terms *terms, matrix values, matrix covariance,
                             double *by_column, fereg_result *result) {
    fereg_coefficient *table = algebra_alloc(work->lasting, terms->count, sizeof *table);
    result->vcov = copy_of(work->lasting, covariance).cells;
    TRY(check_memory(work));
    result->coefficients = table;
    result->coefficient_count = (size_t)terms->count;
    result->level = work->request->options->level > 0 ? work->request->options->level : DEFAULT_LEVEL;
    double df = (double)result->df_residual,
           critical_value = t_critical_value((100 - result->level) / 100, df);
    for (int i = 0; i < terms->count; i++) {
        int column = terms->column[i];
        by_column[column] = CELL(values, i, 0);
        if (role_of(work, column) == COLUMN_INTERCEPT)
            by_column[column] += shift_of(work, work->outcome);
        table[i] = describe_coefficient(&work->request->columns[column], by_column[column],
                                        CELL(covariance, i, i), df, critical_value);
    }
    return FEREG_OK;
}

/* After eigenvalues were set to zero, the test must use the covariance as reported. Correlations and t
 * statistics give it a scale on which its rank can be judged. */
static double f_of_reported(estimation *work, const covariance_rule *rule, const reported_terms *terms,
                            int tested, const fereg_result *result) {
    matrix standardise = zero_matrix(work->scratch, tested, terms->count);
    matrix statistics = zero_matrix(work->scratch, tested, 1);
    for (int i = 0, row = 0; row < statistics.rows; i++) {
        if (role_of(work, terms->column[i]) == COLUMN_INTERCEPT)
            continue;
        if (isnan(result->coefficients[i].statistic))
            return NAN;
        CELL(standardise, row, i) = 1 / result->coefficients[i].std_error;
        CELL(statistics, row++, 0) = result->coefficients[i].statistic;
    }
    matrix covariance = {(double *)result->vcov, terms->count, terms->count, terms->count};
    return wald_f(work->scratch, rule, statistics, sandwich(work->scratch, standardise, covariance), 1);
}

static fereg_status check_range(const estimation *work, const reported_terms *terms, matrix covariance) {
    TRY(check_memory(work));
    for (int i = 0; i < covariance.rows; i++)
        if (!is_finite_matrix(block_of(covariance, i, 0, 1, i + 1)))
            return FAIL(work->error, FEREG_BAD_DATA,
                        "the variance of the coefficient of %s overflows; rescale the variables",
                        name_of(work, terms->column[i]));
    return FEREG_OK;
}

fereg_status infer_coefficients(estimation *work, const covariance_rule *rule, const regression *solved,
                                double *by_column, fereg_result *result) {
    algebra *memory = work->scratch;
    int count = solved->regressors.kept.count;
    projection fit = {result->rss, count, solved->instruments.kept, solved->scores};
    matrix coordinates = block_of(solved->regressors.coordinates, 0, work->outcome, count, 1), spread;
    reported_terms terms;
    TRY(order_terms(work, solved, &terms, result));
    TRY(coordinate_covariance(work, rule, &fit, &spread));
    matrix covariance = sandwich(memory, terms.from_coordinates, spread);
    TRY(check_range(work, &terms, covariance));

    bool clipped = rule->ways > 1 && is_indefinite(memory, spread);
    if (clipped) {
        covariance = positive_part(memory, covariance);
        add_note(work, FEREG_WARNING,
                 "the multi-way clustered covariance had negative eigenvalues, which were set to zero");
    }
    TRY(tabulate(work, &terms, product(memory, terms.from_coordinates, coordinates), covariance, by_column,
                 result));

    /* The basis is triangular, so all coefficients after the intercept vanish just when their coordinates do.
     */
    int first = has_intercept(work, solved), tested = count - first;
    result->f_statistic = clipped ? f_of_reported(work, rule, &terms, tested, result)
                                  : wald_f(memory, rule, rows_from(coordinates, first),
                                           block_of(spread, first, first, tested, tested),
                                           result->rss / (double)work->observations);
    result->f_p_value = f_p_value(result->f_statistic, tested, (double)result->df_residual);
    return check_memory(work);
}
