#include "estimate/estimation.h"

#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A regressor must keep this share of its centred sum of squares. */
#define COLLINEAR_SHARE 1e-9

/* The error that storing and demeaning leave in a column, relative to the column as loaded. */
#define DOUBLE_COLUMN_ROUNDING (16 * DBL_EPSILON)
#define SINGLE_COLUMN_ROUNDING FLT_EPSILON

static const column_facts *facts_of(const estimation *work, int column) {
    return workspace_column_facts(work->request->columns[column].values);
}

static bool was_centred(const estimation *work, int column) {
    return work->request->problem->has_constant && role_of(work, column) != COLUMN_INTERCEPT;
}

static double uncentred_squares(const estimation *work, int column) {
    const column_facts *facts = facts_of(work, column);
    double mean = role_of(work, column) == COLUMN_INTERCEPT ? 1 : facts->mean;
    return facts->centred_ss + mean * mean * workspace_facts(work->request->space)->weight_sum;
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
    bool single = work->request->precision == FEREG_SINGLE;
    double rounding = single ? SINGLE_COLUMN_ROUNDING : DOUBLE_COLUMN_ROUNDING;
    double tolerance = fmax(work->request->options->tolerance, single ? SINGLE_TOLERANCE : DOUBLE_TOLERANCE);
    double unsolved = fmin(facts_of(work, column)->error_estimate, tolerance);
    return input_noise(work, column) + rounding * rounding * loaded_squares(work, column) +
           unsolved * unsolved * CELL(work->products, column, column);
}

static fereg_status measure_columns(estimation *work) {
    int count = work->request->column_count;
    double *least = algebra_alloc(work->scratch, count, sizeof *least);
    double *noise = algebra_alloc(work->scratch, count, sizeof *noise);
    if (!least || !noise)
        return FAIL_NO_MEMORY(work->error);
    for (int j = 0; j < count; j++) {
        least[j] = COLLINEAR_SHARE *
                   (is_constant(work, j) ? uncentred_squares(work, j) : facts_of(work, j)->centred_ss);
        noise[j] = noise_of(work, j);
        if (!isfinite(noise[j]) || !isfinite(CELL(work->products, j, j)))
            return FAIL(work->error, FEREG_BAD_DATA, "the sum of squares of %s overflows; rescale it",
                        name_of(work, j));
        if (role_of(work, j) == COLUMN_OUTCOME)
            work->outcome = j;
    }
    work->collinearity = (rank_rule){least, noise};
    return FEREG_OK;
}

fereg_status begin_estimation(estimation *work) {
    const estimate_request *request = work->request;
    const sample_facts *sample = workspace_facts(request->space);
    int count = request->column_count;
    work->products = (matrix){(double *)request->products, count, count, count};
    work->observations = request->problem->weights_are_counts ? llround(sample->weight_sum) : sample->rows;
    work->notes = algebra_alloc(work->lasting, MAX_NOTES, sizeof *work->notes);
    TRY(check_memory(work));
    if (request->problem->weights_are_counts && !(sample->weight_sum < 0x1p62))
        return FAIL(work->error, FEREG_BAD_DATA, "the frequency weights add up to too many observations");
    TRY(measure_columns(work));
    if (is_constant(work, work->outcome))
        return FAIL(work->error, FEREG_BAD_DATA, "the outcome %s is constant in the rows used",
                    name_of(work, work->outcome));
    return FEREG_OK;
}

void add_note(estimation *work, fereg_severity severity, const char *format, ...) {
    char line[sizeof work->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    size_t size = strlen(line) + 1;
    char *text = algebra_alloc(work->lasting, 1, size);
    if (text && work->note_count < MAX_NOTES)
        work->notes[work->note_count++] = (fereg_note){severity, memcpy(text, line, size)};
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
    TRY(workspace_set_residual(work->request->space, residual.columns, residual.weights, residual.count, rss,
                               work->error));
    return isfinite(*rss) ? FEREG_OK
                          : FAIL(work->error, FEREG_BAD_DATA,
                                 "the residual sum of squares overflows; rescale the variables");
}
