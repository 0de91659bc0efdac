#include "base/error.h"
#include "base/numbers.h"
#include "save/outputs.h"

#include <stdlib.h>

/* y - Xb: the effects plus the residual. */
static void fill_unexplained(const void *state, int64_t first, int64_t count, double *out) {
    const struct fereg_fit *fit = state;
    const double *coefficients = estimate_column_coefficients(fit->estimates);
    const number_source *outcome = fit->listed->columns[0].source;
    outcome->fill(outcome->state, first, count, out);
    for (int j = 1; j < fit->listed->count; j++) {
        const number_source *source = fit->listed->columns[j].source;
        for (int64_t done = 0; done < count && coefficients[j] != 0; done += STRIP_ROWS) {
            const int64_t length = smaller(STRIP_ROWS, count - done);
            double strip[STRIP_ROWS];
            if (source)
                source->fill(source->state, first + done, length, strip);
            for (int64_t i = 0; i < length; i++)
                out[done + i] -= source ? coefficients[j] * strip[i] : coefficients[j];
        }
    }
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
    const number_source target = {fill_unexplained, fit};
    const fereg_status status =
        workspace_solve_effects(fit->space, &target, fit->max_iterations, fit->effects, error);
    if (status != FEREG_OK)
        forget_saved_effects(fit);
    return status;
}

static fereg_status save_kind(struct fereg_fit *fit, fereg_save_kind kind, const csv_output *output,
                              fereg_error *error) {
    switch (kind) {
    case FEREG_SAVE_ROWS:
        return save_rows(fit, output, error);
    case FEREG_SAVE_EFFECTS:
        return save_effects(fit, output, error);
    case FEREG_SAVE_WITHIN:
        return save_within(fit, output, error);
    }
    return FAIL(error, FEREG_BAD_USAGE, "%d is no kind of output", (int)kind);
}

fereg_status fereg_save(const fereg_result *result, fereg_save_kind kind, fereg_sink sink, void *user,
                        fereg_error *error) {
    struct fereg_fit *fit = result->fit;
    if (!fit)
        return FAIL(error, FEREG_BAD_USAGE, "nothing can be saved from %s",
                    result->error ? "a model that failed" : "the single-precision half of a comparison");
    if (fit->workspace_is_spoilt)
        return FAIL(error, FEREG_BAD_USAGE, "nothing more can be saved after an earlier failure");
    const fereg_status status = save_kind(fit, kind, &(csv_output){fit->context, sink, user}, error);
    fit->workspace_is_spoilt = status != FEREG_OK && status != FEREG_IO_FAILURE &&
                               status != FEREG_NOT_CONVERGED && status != FEREG_BAD_USAGE;
    return status;
}
