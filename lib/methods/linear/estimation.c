#include "methods/linear/estimation.h"

#include "solve/on_device.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* What the effects leave of a column in double, as a share of its sum of squares, if they absorb it: LSMR
 * stops at a gradient of 1e-14 of the column, and ill-connected levels make the error up to 1e5 times
 * that. */
#define ABSORBED_SHARE 1e-18

/* The error that storing and demeaning leave in a column, relative to the column as loaded. */
#define DOUBLE_COLUMN_ROUNDING (16 * DBL_EPSILON)
#define SINGLE_COLUMN_ROUNDING FLT_EPSILON

struct replacement {
    struct replacement *earlier;
    int column;
    matrix weights;
    within_column *values;
};

static const column_facts *facts_of(const estimation *work, int column) {
    return prepared_column_facts(work->given->columns[column].values);
}

static bool was_centred(const estimation *work, int column) {
    return work->request->problem->has_constant && role_of(work, column) != COLUMN_INTERCEPT;
}

double uncentred_squares(const estimation *work, int column) {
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

static double storage_noise(const estimation *work, int column) {
    bool single = work->request->solving.precision == FEREG_SINGLE;
    double rounding = single ? SINGLE_COLUMN_ROUNDING : DOUBLE_COLUMN_ROUNDING;
    return rounding * rounding * loaded_squares(work, column);
}

static double solver_noise(const estimation *work, int column) {
    const column_facts *facts = prepared_column_facts(work->request->columns[column].values);
    double unsolved = fmin(facts->error_estimate, work->request->solving.tolerance);
    return unsolved * unsolved * CELL(work->products, column, column);
}

static double sum_noise(const estimation *work, int column) {
    return SUM_ROUNDING * CELL(work->products, column, column) +
           prepared_column_facts(work->request->columns[column].values)->product_error;
}

/* In double, a column's size before demeaning says little: one huge unit may make all of it. */
double least_to_keep(const estimation *work, int column, double within) {
    double centred = facts_of(work, column)->centred_ss;
    if (is_constant(work, column))
        return COLLINEAR_SHARE * uncentred_squares(work, column);
    if (work->request->solving.precision == FEREG_SINGLE)
        return COLLINEAR_SHARE * centred;
    if (is_replaced(work, column))
        return COLLINEAR_SHARE * within;
    return fmax(COLLINEAR_SHARE * fmin(centred, within), ABSORBED_SHARE * loaded_squares(work, column));
}

static double given_within(const estimation *work, int column) {
    return work->given->products[column * work->products.stride + column];
}

bool is_absorbed(const estimation *work, int column) {
    return work->request->problem->effect_count > 0 &&
           given_within(work, column) <= fmax(work->least[column], NOISE_MARGIN * work->noise[column]);
}

static fereg_status measure_columns(estimation *work) {
    int count = work->request->column_count;
    double *least = algebra_alloc(work->scratch, count, sizeof *least);
    double *noise = algebra_alloc(work->scratch, count, sizeof *noise);
    double *in_columns = algebra_alloc(work->scratch, count, sizeof *in_columns);
    double *in_sums = algebra_alloc(work->scratch, count, sizeof *in_sums);
    if (!least || !noise || !in_columns || !in_sums)
        return FAIL_NO_MEMORY(work->error);
    for (int j = 0; j < count; j++) {
        least[j] = least_to_keep(work, j, CELL(work->products, j, j));
        in_columns[j] = storage_noise(work, j) + solver_noise(work, j);
        in_sums[j] = sum_noise(work, j);
        noise[j] = input_noise(work, j) + in_columns[j] + facts_of(work, j)->product_error;
        if (!isfinite(noise[j]) || !isfinite(CELL(work->products, j, j)))
            return FAIL(work->error, FEREG_BAD_DATA, "the sum of squares of %s overflows; rescale it",
                        name_of(work, j));
        if (role_of(work, j) == COLUMN_OUTCOME)
            work->outcome = j;
    }
    work->collinearity = (rank_rule){least, noise};
    work->least = least;
    work->noise = noise;
    work->column_noise = in_columns;
    work->sum_noise = in_sums;
    return FEREG_OK;
}

fereg_status count_observations(estimation *work) {
    const estimate_request *request = work->request;
    const sample_facts *facts = prepared_facts(request->prepared);
    if (request->problem->weights_are_counts && !(facts->weight_sum < 0x1p62))
        return FAIL(work->error, FEREG_BAD_DATA, "the frequency weights add up to too many observations");
    work->observations = request->problem->weights_are_counts ? llround(facts->weight_sum) : facts->rows;
    if (request->observations > 0)
        work->observations = request->observations;
    return FEREG_OK;
}

fereg_status begin_estimation(estimation *work) {
    const int count = work->request->column_count;
    work->given = work->request;
    work->products = (matrix){(double *)work->request->products, count, count, count};
    TRY(count_observations(work));
    TRY(measure_columns(work));
    if (is_linear(work) && is_constant(work, work->outcome))
        return FAIL(work->error, FEREG_BAD_DATA, "the outcome %s is constant in the rows used",
                    name_of(work, work->outcome));
    return FEREG_OK;
}

fereg_status report_fraction(const estimation *work, const char *phase, double fraction) {
    return report_progress(prepared_engine(work->request->prepared)->context,
                           (fereg_progress){.phase = phase, .fraction = fraction}, work->error);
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

matrix with_constant(const estimation *work, matrix without) {
    const matrix with = zero_matrix(work->scratch, without.rows + 1, without.columns + 1);
    add_multiple(with, 1, without);
    if (with.cells)
        CELL(with, without.rows, without.columns) =
            1 / sqrt(prepared_facts(work->request->prepared)->weight_sum);
    return with;
}

/* ---- Replaced columns ---- */

/* The residual has all the rounding of its parts, but only the solver's error of its own. */
static void measure_replacement(estimation *work, const struct replacement *made, double least) {
    const int column = made->column;
    const matrix weights = weights_of_given(work, work->scratch, unit_weights(work, column));
    double in_data = 0, stored = 0;
    for (int j = 0; j < weights.rows; j++) {
        in_data += CELL(weights, j, 0) * (CELL(weights, j, 0) * input_noise(work, j));
        stored += CELL(weights, j, 0) * (CELL(weights, j, 0) * storage_noise(work, j));
    }
    work->least[column] = least;
    work->column_noise[column] = stored + solver_noise(work, column);
    work->sum_noise[column] = sum_noise(work, column);
    work->noise[column] = in_data + work->column_noise[column];
}

fereg_status replace_column(estimation *work, int column, matrix weights, within_column *values,
                            double least) {
    const int count = work->request->column_count;
    struct replacement *made = algebra_alloc(work->scratch, 1, sizeof *made);
    estimate_request *request = algebra_alloc(work->scratch, 1, sizeof *request);
    model_column *columns = algebra_alloc(work->scratch, count, sizeof *columns);
    const matrix products = zero_matrix(work->scratch, count, count);
    if (!made || !request || !columns || !products.cells) {
        prepared_drop(work->request->prepared, values);
        return FAIL_NO_MEMORY(work->error);
    }
    *made = (struct replacement){work->replacements, column, weights, values};
    memcpy(columns, work->request->columns, (size_t)count * sizeof *columns);
    columns[column].values = values;
    *request = *work->request;
    request->columns = columns;
    request->products = products.cells;
    work->replacements = made;
    work->request = request;
    work->products = products;

    within_column **all = values_of(work, all_columns(work->scratch, count));
    TRY(check_memory(work));
    TRY(prepared_cross_products(request->prepared, all, count, products.cells, work->error));
    measure_replacement(work, made, least);
    return check_memory(work);
}

void end_estimation(estimation *work) {
    for (const struct replacement *each = work->replacements; each; each = each->earlier)
        prepared_drop(work->request->prepared, each->values);
    work->replacements = NULL;
}

/* The new column is the old one plus multiples of others. So a weight on it adds those multiples to the
 * others' weights, and with a `sign` of -1 that is undone. */
static void substitute(const struct replacement *made, double sign, matrix weights) {
    for (int j = 0; j < weights.rows; j++)
        if (j != made->column)
            add_multiple(row_of(weights, j), sign * CELL(made->weights, j, 0), row_of(weights, made->column));
}

matrix weights_of_given(const estimation *work, algebra *memory, matrix weights) {
    const matrix given = work->replacements ? copy_of(memory, weights) : weights;
    for (const struct replacement *each = work->replacements; each; each = each->earlier)
        substitute(each, 1, given);
    return given;
}

static void undo_substitutions(const struct replacement *latest, matrix weights) {
    if (!latest)
        return;
    undo_substitutions(latest->earlier, weights);
    substitute(latest, -1, weights);
}

matrix weights_of_present(const estimation *work, algebra *memory, matrix weights) {
    const matrix present = copy_of(memory, weights);
    undo_substitutions(work->replacements, present);
    return present;
}

/* ---- Residuals ---- */

matrix unit_weights(const estimation *work, int column) {
    matrix weights = zero_matrix(work->scratch, work->products.rows, 1);
    if (weights.cells)
        CELL(weights, column, 0) = 1;
    return weights;
}

combination combine_columns(const estimation *work, algebra *memory, matrix weights) {
    weights = weights_of_given(work, work->scratch, weights);
    combination sum = {.columns = algebra_alloc(memory, weights.rows, sizeof(within_column *))};
    sum.weights = algebra_alloc(memory, weights.rows, sizeof *sum.weights);
    for (int j = 0; sum.weights && j < weights.rows; j++) {
        if (CELL(weights, j, 0) == 0)
            continue;
        sum.columns[sum.count] = work->given->columns[j].values;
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
