/* The effects, from what the regressors leave of the outcome. */
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "report/rows/outputs.h"

#include <stdlib.h>
#include <string.h>

void add_source(const number_source *source, double factor, int64_t first, int64_t count, double *out) {
    for (int64_t done = 0; done < count; done += STRIP_ROWS) {
        const int64_t length = smaller(STRIP_ROWS, count - done);
        double strip[STRIP_ROWS];
        if (source)
            source->fill(source->state, first + done, length, strip);
        for (int64_t i = 0; i < length; i++)
            out[done + i] += source ? factor * strip[i] : factor;
    }
}

static void subtract_regressors(const struct fereg_fit *fit, int64_t first, int64_t count, double *out) {
    const double *coefficients = estimate_column_coefficients(fit->estimates);
    for (int j = 1; j < fit->listed->count; j++)
        if (coefficients[j] != 0)
            add_source(fit->listed->columns[j].source, -coefficients[j], first, count, out);
}

static void fill_from_outcome(const void *state, int64_t first, int64_t count, double *out) {
    const struct fereg_fit *fit = state;
    const number_source *outcome = fit->listed->columns[0].source;
    outcome->fill(outcome->state, first, count, out);
    subtract_regressors(fit, first, count, out);
}

number_source unexplained_outcome(const struct fereg_fit *fit) {
    return (number_source){.fill = fill_from_outcome, .state = fit};
}

typedef struct {
    const struct fereg_fit *fit;
    const double *predictor; /* a family's, with the offset */
} predicted_rows;

static void fill_from_predictor(const void *state, int64_t first, int64_t count, double *out) {
    const predicted_rows *rows = state;
    memcpy(out, rows->predictor + first, (size_t)count * sizeof *out);
    if (rows->fit->rows->problem.offset)
        add_source(rows->fit->rows->problem.offset, -1, first, count, out);
    subtract_regressors(rows->fit, first, count, out);
}

static fereg_status regress_on_effects(struct fereg_fit *fit, prepared_problem *prepared,
                                       number_source target, fereg_error *error) {
    return prepared_solve_effects(prepared, &target, fit->max_iterations, fit->effects, error);
}

/* The predictor lies in the model's span, so any weights find the effects, and the given ones do it best. */
static fereg_status regress_predictor(struct fereg_fit *fit, fereg_error *error) {
    const size_t bytes = (size_t)fit->rows->problem.rows * sizeof(double);
    double *predictor = rows_alloc(bytes);
    fereg_status status =
        predictor ? family_fetch(fit->family, false, predictor, error) : FAIL_NO_MEMORY(error);
    if (status == FEREG_OK)
        status = regress_on_effects(
            fit, family_problem(fit->family, false),
            (number_source){.fill = fill_from_predictor, .state = &(predicted_rows){fit, predictor}}, error);
    rows_free(predictor, bytes);
    return status;
}

void forget_saved_effects(struct fereg_fit *fit) {
    for (int i = 0; fit->effects && i < fit->rows->problem.effect_count; i++)
        effect_estimates_free(&fit->effects[i]);
    free(fit->effects);
    fit->effects = NULL;
}

fereg_status solve_for_effects(struct fereg_fit *fit, fereg_error *error) {
    const int count = fit->rows->problem.effect_count;
    if (fit->effects || count == 0)
        return FEREG_OK;
    fit->effects = calloc((size_t)count, sizeof *fit->effects);
    if (!fit->effects)
        return FAIL_NO_MEMORY(error);
    const fereg_status status = fit->family
                                    ? regress_predictor(fit, error)
                                    : regress_on_effects(fit, fit->prepared, unexplained_outcome(fit), error);
    if (status != FEREG_OK)
        forget_saved_effects(fit);
    return status;
}
