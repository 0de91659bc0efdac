#include "methods/predictions.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

void add_source(const number_source *source, double factor, int64_t first, int64_t count, double *out) {
    for (int64_t done = 0; done < count; done += BLOCK_ROWS) {
        const int64_t length = smaller(BLOCK_ROWS, count - done);
        double block[BLOCK_ROWS];
        if (source)
            source->fill(source->state, first + done, length, block);
        for (int64_t i = 0; i < length; i++)
            out[done + i] += source ? factor * block[i] : factor;
    }
}

/* Fails if rounding has left some row of the latest solve inaccurate. */
static fereg_status check_row_error(prepared_problem *prepared, fereg_error *error) {
    const double row_error = prepared_take_row_error(prepared);
    if (row_error > DOUBTFUL_ROW_ERROR)
        return FAIL(
            error, FEREG_NOT_CONVERGED,
            "the weights span so many digits that the saved values of rows of little weight would be off by "
            "%.1g of a typical residual; leave those rows out with --if",
            row_error);
    return FEREG_OK;
}

fereg_status fetch_rows(const model_fit *fit, within_column *column, double *values, fereg_error *error) {
    TRY(prepared_fetch_refined(fit->request.prepared, column, fit->request.solving.max_iterations, values,
                               error));
    return check_row_error(fit->request.prepared, error);
}

/* ---- The effects, from what the regressors leave of the outcome ---- */

static void subtract_regressors(const model_fit *fit, int64_t first, int64_t count, double *out) {
    const double *coefficients = fit->column_coefficients;
    for (int j = 1; j < fit->request.listed->count; j++)
        if (coefficients[j] != 0)
            add_source(fit->request.listed->columns[j].source, -coefficients[j], first, count, out);
}

static void fill_from_outcome(const void *state, int64_t first, int64_t count, double *out) {
    const model_fit *fit = state;
    const number_source *outcome = fit->request.listed->columns[0].source;
    outcome->fill(outcome->state, first, count, out);
    subtract_regressors(fit, first, count, out);
}

number_source unexplained_outcome(const model_fit *fit) {
    return (number_source){.fill = fill_from_outcome, .state = fit};
}

typedef struct {
    const model_fit *fit;
    const double *predictor; /* a family's, with the offset */
} predicted_rows;

static void fill_from_predictor(const void *state, int64_t first, int64_t count, double *out) {
    const predicted_rows *rows = state;
    memcpy(out, rows->predictor + first, (size_t)count * sizeof *out);
    if (rows->fit->request.problem->offset)
        add_source(rows->fit->request.problem->offset, -1, first, count, out);
    subtract_regressors(rows->fit, first, count, out);
}

static fereg_status regress_on_effects(model_fit *fit, prepared_problem *prepared, number_source target,
                                       fereg_error *error) {
    TRY(prepared_solve_effects(prepared, &target, fit->request.solving.max_iterations, fit->effects, error));
    return check_row_error(prepared, error);
}

/* The predictor lies in the model's span, so any weights find the effects, and the given ones do it best. */
static fereg_status regress_predictor(model_fit *fit, fereg_error *error) {
    const size_t bytes = (size_t)fit->request.problem->rows * sizeof(double);
    double *predictor = rows_alloc(bytes);
    fereg_status status = predictor ? fit->predict(fit, false, predictor, error) : FAIL_NO_MEMORY(error);
    if (status == FEREG_OK)
        status = regress_on_effects(
            fit, fit->used,
            (number_source){.fill = fill_from_predictor, .state = &(predicted_rows){fit, predictor}}, error);
    rows_free(predictor, bytes);
    return status;
}

fereg_status solve_for_effects(model_fit *fit, fereg_error *error) {
    const int count = fit->request.problem->effect_count;
    if (fit->effects || count == 0)
        return FEREG_OK;
    fit->effects = calloc((size_t)count, sizeof *fit->effects);
    if (!fit->effects)
        return FAIL_NO_MEMORY(error);
    const fereg_status status =
        fit->predict ? regress_predictor(fit, error)
                     : regress_on_effects(fit, fit->request.prepared, unexplained_outcome(fit), error);
    if (status != FEREG_OK)
        forget_effects(fit);
    return status;
}
