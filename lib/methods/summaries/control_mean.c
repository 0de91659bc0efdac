/* The outcome's weighted mean in the rows used whose first regressor is 0. If that is a dummy of a factor,
 * these are the rows in which all of the factor's dummies are 0, so that another treatment arm is no control.
 *
 * A table may ask a stored result for it, so small samples always get it. It takes a pass over the rows on
 * the host, which large ones make only for --stats control_mean. */
#include "base/numbers.h"
#include "frame/node.h"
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

typedef struct {
    double sum, weight;
} control_sums;

typedef struct {
    const model_fit *fit;
    const uint8_t *kept;    /* NULL if all rows are used */
    control_sums *by_range; /* added up in order, so that the threads leave no trace */
} averaging;

static void add_controls(const averaging *work, int64_t start, int64_t count, control_sums *sums) {
    const problem *rows = work->fit->request.problem;
    const regressors *all = work->fit->request.listed;
    bool is_control[BLOCK_ROWS];
    if (!find_controls(first_regressor(all), start, count, is_control))
        return;
    double outcomes[BLOCK_ROWS], weights[BLOCK_ROWS];
    all->columns->source->fill(all->columns->source->state, start, count, outcomes);
    if (rows->offset && work->fit->result.family == FEREG_GAUSSIAN)
        add_source(rows->offset, 1, start, count, outcomes);
    if (rows->weights)
        rows->weights->fill(rows->weights->state, start, count, weights);
    for (int64_t i = 0; i < count; i++) {
        const double own =
            (is_control[i] & (!work->kept || work->kept[start + i])) * (rows->weights ? weights[i] : 1);
        sums->sum += own * outcomes[i];
        sums->weight += own;
    }
}

static void sum_range(void *state, int64_t begin, int64_t end, int thread) {
    const averaging *work = state;
    control_sums sums = {0};
    (void)thread;
    for (int64_t start = begin; start < end; start += BLOCK_ROWS)
        add_controls(work, start, smaller(BLOCK_ROWS, end - start), &sums);
    work->by_range[begin / ROW_GRAIN] = sums;
}

static fereg_status average_controls(model_fit *fit, double *mean) {
    const int64_t rows = fit->request.problem->rows, ranges = divide_up(rows, ROW_GRAIN);
    uint8_t *kept =
        prepared_facts(fit->used)->rows < rows ? algebra_alloc(&fit->scratch, (int)rows, 1) : NULL;
    averaging work = {fit, kept, algebra_alloc(&fit->scratch, (int)ranges, sizeof(control_sums))};
    TRY(check_memory(&fit->work));
    if (kept)
        TRY(prepared_fetch_kept(fit->used, kept, &fit->error));
    parallel_for(fit->request.pool, rows, ROW_GRAIN, sum_range, &work);
    control_sums total = {0};
    for (int64_t i = 0; i < ranges; i++)
        total = (control_sums){total.sum + work.by_range[i].sum, total.weight + work.by_range[i].weight};
    *mean = total.weight > 0 ? total.sum / total.weight : NAN;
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
    return first_regressor(fit->request.listed) ? average_controls(fit, mean) : FEREG_OK;
}

const method CONTROL_MEAN = {AFTER_STAGE, .run = find_control_mean};
