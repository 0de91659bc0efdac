/* The effects, from what the regressors leave of the outcome. */
#include "base/error.h"
#include "base/numbers.h"
#include "save/outputs.h"

#include <stdlib.h>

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

/* y - Xb: the effects plus the residual. */
static void fill_unexplained(const void *state, int64_t first, int64_t count, double *out) {
    const struct fereg_fit *fit = state;
    const double *coefficients = estimate_column_coefficients(fit->estimates);
    const number_source *outcome = fit->listed->columns[0].source;
    outcome->fill(outcome->state, first, count, out);
    for (int j = 1; j < fit->listed->count; j++)
        if (coefficients[j] != 0)
            add_source(fit->listed->columns[j].source, -coefficients[j], first, count, out);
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
    const number_source target = {.fill = fill_unexplained, .state = fit};
    const fereg_status status =
        workspace_solve_effects(fit->space, &target, fit->max_iterations, fit->effects, error);
    if (status != FEREG_OK)
        forget_saved_effects(fit);
    return status;
}
