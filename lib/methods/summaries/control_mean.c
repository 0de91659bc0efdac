/* The outcome's weighted mean in the rows used whose first regressor is 0. If that is a dummy of a factor,
 * these are the rows in which all of the factor's dummies are 0, so that another treatment arm is no control.
 *
 * A table may ask a stored result for it, so small samples always get it. It takes a pass over the rows on
 * the host, which large ones make only for --stats control_mean. */
#include "base/numbers.h"
#include "methods/predictions.h"

#include <math.h>
#include <string.h>

enum { ALWAYS_UP_TO_ROWS = 100000 }; /* the manual states it */

/* That of a table's first row. NULL if there is none but the intercept. */
static const regressor *first_regressor(const regressors *all) {
    const int first = 1 + all->has_intercept;
    return first <= all->exogenous + all->endogenous ? &all->columns[first] : NULL;
}

/* False if there is none among these rows. */
static bool find_controls(const regressor *first, int64_t start, int64_t count, bool *is_control) {
    const code_source *factor = first->dummy.codes;
    const number_source *numbers = factor ? first->dummy.multiplier : first->source;
    double values[BLOCK_ROWS];
    int32_t codes[BLOCK_ROWS];
    if (numbers)
        numbers->fill(numbers->state, start, count, values);
    if (factor)
        factor->fill(factor->state, start, count, codes);
    bool has_any = false;
    for (int64_t i = 0; i < count; i++)
        has_any |= is_control[i] = (numbers && values[i] == 0) || (factor && codes[i] == factor->range - 1);
    return has_any;
}

/* Leaves `kept` NULL if all rows are used. */
static fereg_status find_used_rows(model_fit *fit, uint8_t **kept) {
    const int64_t rows = fit->request.problem->rows;
    if (*kept || prepared_facts(fit->used)->rows == rows)
        return FEREG_OK;
    *kept = algebra_alloc(&fit->scratch, (int)rows, sizeof **kept);
    TRY(check_memory(&fit->work));
    return prepared_fetch_kept(fit->used, *kept, &fit->error);
}

static fereg_status average_controls(model_fit *fit, const regressors *all, double *mean) {
    const problem *rows = fit->request.problem;
    const bool lacks_offset = rows->offset && fit->result.family == FEREG_GAUSSIAN;
    uint8_t *kept = NULL;
    double sum = 0, weight = 0;
    for (int64_t start = 0; start < rows->rows; start += BLOCK_ROWS) {
        const int64_t count = smaller(BLOCK_ROWS, rows->rows - start);
        bool is_control[BLOCK_ROWS];
        if (!find_controls(first_regressor(all), start, count, is_control))
            continue;
        TRY(find_used_rows(fit, &kept));
        double outcomes[BLOCK_ROWS], weights[BLOCK_ROWS];
        all->columns->source->fill(all->columns->source->state, start, count, outcomes);
        if (lacks_offset)
            add_source(rows->offset, 1, start, count, outcomes);
        if (rows->weights)
            rows->weights->fill(rows->weights->state, start, count, weights);
        for (int64_t i = 0; i < count; i++) {
            const double own =
                (is_control[i] & (!kept || kept[start + i])) * (rows->weights ? weights[i] : 1);
            sum += own * outcomes[i];
            weight += own;
        }
    }
    *mean = weight > 0 ? sum / weight : NAN;
    return FEREG_OK;
}

static fereg_status find_control_mean(model_fit *fit) {
    const char *stats = option_text(fit->request.options, "stats");
    if (fit->request.problem->rows > ALWAYS_UP_TO_ROWS && !(stats && strcasestr(stats, "control_mean")))
        return FEREG_OK;
    double *mean = region_alloc(&fit->memory, 1, sizeof *mean);
    if (!mean)
        return FAIL_NO_MEMORY(&fit->error);
    *mean = NAN;
    fit->result.control_mean = mean;
    return first_regressor(fit->request.listed) ? average_controls(fit, fit->request.listed, mean) : FEREG_OK;
}

const method CONTROL_MEAN = {AFTER_STAGE, .run = find_control_mean};
