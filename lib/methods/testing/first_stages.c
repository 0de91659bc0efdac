/* --first-stage: the least-squares fit of each endogenous regressor, and then of the outcome, on the
 * exogenous regressors and the instruments. These use the model's rows, effects, weights and kind of errors,
 * and their results follow its own. */
#include "methods/method.h"

#include <stdlib.h>
#include <string.h>

/* NULL when memory runs out. */
static const regressors *on_instruments(const regressors *whole, int outcome, region **memory) {
    regressors *made = region_alloc(memory, 1, sizeof *made);
    regressor *columns = region_alloc(memory, (size_t)whole->count, sizeof *columns);
    if (!made || !columns)
        return NULL;
    const int first_instrument = 1 + whole->exogenous + whole->endogenous;
    columns[0] = whole->columns[outcome];
    memcpy(columns + 1, whole->columns + 1, (size_t)whole->exogenous * sizeof *columns);
    memcpy(columns + 1 + whole->exogenous, whole->columns + first_instrument,
           (size_t)whole->instruments * sizeof *columns);
    *made = (regressors){.count = whole->count - whole->endogenous,
                         .exogenous = whole->exogenous + whole->instruments,
                         .has_intercept = whole->has_intercept,
                         .columns = columns};
    return made;
}

/* Each has its own times. One that cannot be fitted fails alone, unless single precision may be the cause. */
static fereg_status fit_one(model_fit *parent, int outcome, model_fit **made) {
    const regressors *listed = on_instruments(parent->request.listed, outcome, &parent->memory);
    model_fit *fit = *made = listed ? malloc(sizeof *fit) : NULL;
    if (!fit)
        return FAIL_NO_MEMORY(&parent->error);
    stopwatch watch = stopwatch_start();
    *fit = derived_fit(parent, listed);
    fit->watch = &watch;
    const fereg_status status = fit_model(fit);
    fit->watch = NULL;
    parent->watch->lap_start += watch.seconds.total;
    fit->result.role = outcome > 0 ? FEREG_FIRST_STAGE : FEREG_REDUCED_FORM;
    if (status == FEREG_BAD_DATA && fit->request.solving.precision != FEREG_SINGLE)
        set_failed(fit);
    else if (status != FEREG_OK)
        return (parent->error = fit->error).status;
    return FEREG_OK;
}

/* Without instruments there are none, so that the option may stand for a whole batch. */
static fereg_status fit_first_stages(model_fit *fit) {
    const regressors *whole = fit->request.listed;
    model_fit **next = &fit->next;
    for (int j = 1; j <= whole->endogenous; j++, next = &(*next)->next)
        TRY(fit_one(fit, whole->exogenous + j, next));
    return whole->endogenous > 0 ? fit_one(fit, 0, next) : FEREG_OK;
}

static const option_row OPTIONS[] = {
    {"first-stage", NULL, "also fit each first stage and the reduced form", set_flag, BY_NAME}, {0}};

const method FIRST_STAGES = {AFTER_STAGE, .options = OPTIONS, .run = fit_first_stages};
