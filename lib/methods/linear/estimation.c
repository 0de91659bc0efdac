#include "methods/linear/estimation.h"

#include <float.h>
#include <math.h>

/* What the effects leave of a column in double, as a share of its sum of squares, if they absorb it: LSMR
 * stops at a gradient of 1e-14 of the column, and ill-connected levels make the error up to 1e5 times that.
 */
#define ABSORBED_SHARE 1e-18

/* The error that storing and demeaning leave in a column, relative to the column as loaded. */
#define DOUBLE_COLUMN_ROUNDING (16 * DBL_EPSILON)
#define SINGLE_COLUMN_ROUNDING FLT_EPSILON

static const column_facts *facts_of(const estimation *work, int column) {
    return prepared_column_facts(work->request->columns[column].values);
}

static bool was_centred(const estimation *work, int column) {
    return work->request->problem->has_constant && role_of(work, column) != COLUMN_INTERCEPT;
}

static double uncentred_squares(const estimation *work, int column) {
    const column_facts *facts = facts_of(work, column);
    double mean = role_of(work, column) == COLUMN_INTERCEPT ? 1 : facts->mean;
    return facts->centred_ss + mean * mean * prepared_facts(work->request->prepared)->weight_sum;
}

/* The squared errors of the data themselves, which have been rounded to double. */
static double input_noise(const estimation *work, int column) {
    return DBL_EPSILON * DBL_EPSILON * uncentred_squares(work, column);
}

double shift_of(const estimation *work, int column) {
    return was_centred(work, column) ? facts_of(work, column)->mean : 0;
}

double loaded_squares(const estimation *work, int column) {
    return was_centred(work, column) ? facts_of(work, column)->centred_ss : uncentred_squares(work, column);
}

bool is_constant(const estimation *work, int column) {
    return facts_of(work, column)->centred_ss <= input_noise(work, column);
}

static double noise_of(const estimation *work, int column) {
    bool single = work->request->solving.precision == FEREG_SINGLE;
    double rounding = single ? SINGLE_COLUMN_ROUNDING : DOUBLE_COLUMN_ROUNDING;
    double unsolved = fmin(facts_of(work, column)->error_estimate, work->request->solving.tolerance);
    return input_noise(work, column) + rounding * rounding * loaded_squares(work, column) +
           unsolved * unsolved * CELL(work->products, column, column);
}

/* In double, a column's size before demeaning says little: one huge unit may make all of it. */
double least_to_keep(const estimation *work, int column, double within) {
    double centred = facts_of(work, column)->centred_ss;
    if (is_constant(work, column))
        return COLLINEAR_SHARE * uncentred_squares(work, column);
    if (work->request->solving.precision == FEREG_SINGLE)
        return COLLINEAR_SHARE * centred;
    return fmax(COLLINEAR_SHARE * fmin(centred, within), ABSORBED_SHARE * loaded_squares(work, column));
}

bool is_absorbed(const estimation *work, int column) {
    return work->request->problem->effect_count > 0 &&
           CELL(work->products, column, column) <=
               fmax(work->collinearity.least[column], NOISE_MARGIN * work->collinearity.noise[column]);
}

double within_share(const estimation *work, int column) {
    return CELL(work->products, column, column) / facts_of(work, column)->centred_ss;
}

static fereg_status measure_columns(estimation *work) {
    int count = work->request->column_count;
    double *least = algebra_alloc(work->scratch, count, sizeof *least);
    double *noise = algebra_alloc(work->scratch, count, sizeof *noise);
    double *in_columns = algebra_alloc(work->scratch, count, sizeof *in_columns);
    if (!least || !noise || !in_columns)
        return FAIL_NO_MEMORY(work->error);
    for (int j = 0; j < count; j++) {
        least[j] = least_to_keep(work, j, CELL(work->products, j, j));
        in_columns[j] = noise_of(work, j);
        noise[j] = in_columns[j] + facts_of(work, j)->product_error;
        if (!isfinite(noise[j]) || !isfinite(CELL(work->products, j, j)))
            return FAIL(work->error, FEREG_BAD_DATA, "the sum of squares of %s overflows; rescale it",
                        name_of(work, j));
        if (role_of(work, j) == COLUMN_OUTCOME)
            work->outcome = j;
    }
    work->collinearity = (rank_rule){least, noise};
    work->column_noise = in_columns;
    return FEREG_OK;
}

fereg_status begin_estimation(estimation *work) {
    const estimate_request *request = work->request;
    const sample_facts *facts = prepared_facts(request->prepared);
    int count = request->column_count;
    work->products = (matrix){(double *)request->products, count, count, count};
    if (request->problem->weights_are_counts && !(facts->weight_sum < 0x1p62))
        return FAIL(work->error, FEREG_BAD_DATA, "the frequency weights add up to too many observations");
    work->observations = request->problem->weights_are_counts ? llround(facts->weight_sum) : facts->rows;
    if (request->observations > 0)
        work->observations = request->observations;
    TRY(measure_columns(work));
    if (is_linear(work) && is_constant(work, work->outcome))
        return FAIL(work->error, FEREG_BAD_DATA, "the outcome %s is constant in the rows used",
                    name_of(work, work->outcome));
    return FEREG_OK;
}

column_list exogenous_and(estimation *work, column_role last_role) {
    const column_role roles[] = {COLUMN_INTERCEPT, COLUMN_EXOGENOUS, last_role};
    column_list list = {.at = algebra_alloc(work->scratch, work->request->column_count, sizeof(int))};
    for (size_t i = 0; list.at && i < sizeof roles / sizeof *roles; i++)
        for (int j = 0; j < work->request->column_count; j++)
            if (role_of(work, j) == roles[i])
                list.at[list.count++] = j;
    return list;
}

within_column **values_of(const estimation *work, column_list columns) {
    within_column **values = algebra_alloc(work->scratch, columns.count, sizeof(within_column *));
    for (int i = 0; values && i < columns.count; i++)
        values[i] = work->request->columns[columns.at[i]].values;
    return values;
}

matrix outcome_weights(const estimation *work) {
    matrix weights = zero_matrix(work->scratch, work->products.rows, 1);
    if (weights.cells)
        CELL(weights, work->outcome, 0) = 1;
    return weights;
}

combination combine_columns(const estimation *work, algebra *memory, matrix weights) {
    combination sum = {.columns = algebra_alloc(memory, weights.rows, sizeof(within_column *))};
    sum.weights = algebra_alloc(memory, weights.rows, sizeof *sum.weights);
    for (int j = 0; sum.weights && j < weights.rows; j++) {
        if (CELL(weights, j, 0) == 0)
            continue;
        sum.columns[sum.count] = work->request->columns[j].values;
        sum.weights[sum.count++] = CELL(weights, j, 0);
    }
    return sum;
}

fereg_status form_residual(const estimation *work, combination residual, double *rss) {
    TRY(check_memory(work));
    TRY(prepared_set_residual(work->request->prepared, residual.columns, residual.weights, residual.count,
                              rss, work->error));
    return isfinite(*rss) ? FEREG_OK
                          : FAIL(work->error, FEREG_BAD_DATA,
                                 "the residual sum of squares overflows; rescale the variables");
}
