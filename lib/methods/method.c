#include "methods/method.h"

#include "base/numbers.h"
#include "formula/terms.h"

#include <math.h>
#include <stdlib.h>

/* The prepared problem keeps one residual at a time. The bootstrap reads the model's, and the tests of
 * instruments replace it, so they come in that order. --adjust must have listed its members before any draws
 * are made. */
#define FOR_EACH_METHOD(DO)                                                                                  \
    DO(CONNECTED_SET)                                                                                        \
    DO(DESCRIPTION)                                                                                          \
    DO(CALLAWAY)                                                                                             \
    DO(IMPUTATION)                                                                                           \
    DO(MAXIMUM_LIKELIHOOD)                                                                                   \
    DO(LEAST_SQUARES)                                                                                        \
    DO(JACKKNIFE)                                                                                            \
    DO(CONLEY)                                                                                               \
    DO(LEVERAGE)                                                                                             \
    DO(SANDWICH)                                                                                             \
    DO(CONTROL_MEAN)                                                                                         \
    DO(HYPOTHESES)                                                                                           \
    DO(MARGINS)                                                                                              \
    DO(BANDS)                                                                                                \
    DO(ADJUSTMENT)                                                                                           \
    DO(BOOTSTRAP)                                                                                            \
    DO(INSTRUMENT_TESTS)                                                                                     \
    DO(DECOMPOSITION)                                                                                        \
    DO(BINSCATTER)                                                                                           \
    DO(PERMUTATION)                                                                                          \
    DO(FIRST_STAGES)

#define DECLARE(name) extern const method name;
#define ADDRESS(name) &(name),
FOR_EACH_METHOD(DECLARE)
static const method *const METHODS[] = {FOR_EACH_METHOD(ADDRESS) NULL};

const method *method_at(size_t index) {
    return METHODS[index];
}

static bool is_asked(const method *each, const model *parsed) {
    if (each->is_asked)
        return each->is_asked(parsed);
    return !each->options || has_option(&parsed->options, each->options->name);
}

/* NULL if none is. */
static const method *first_asked(method_stage stage, const model *parsed) {
    const method *const *each = METHODS;
    while (*each && ((*each)->stage != stage || !is_asked(*each, parsed)))
        each++;
    return *each;
}

/* ---- Before the data are read ---- */

bool want_columns(model_options *options, wanted_columns wanted, region **memory) {
    wanted_list *list = &options->wanted_columns;
    wanted_columns *all = region_append(memory, list->at, (size_t)list->count, sizeof *all);
    if (all) {
        all[list->count] = wanted;
        *list = (wanted_list){all, list->count + 1};
    }
    return all;
}

fereg_status imply_options(model_options *options, region **memory, fereg_error *error) {
    for (const method *const *each = METHODS; *each; each++)
        if ((*each)->imply && !(*each)->imply(options, memory))
            return FAIL_NO_MEMORY(error);
    return FEREG_OK;
}

static fereg_status check_needs(const method *asked, const model *parsed, fereg_error *error) {
    const model_terms *terms = parsed->terms;
    const struct {
        unsigned need;
        bool is_met;
        const char *refusal;
    } rules[] = {
        {NEEDS_ONE_WAY_CLUSTERS, terms->clusters.count == 1, "needs one-way --cluster"},
        {NEEDS_NO_WEIGHTS, !terms->weights, "takes no weights"},
        {NEEDS_LINEAR_MODEL, parsed->options.family == FEREG_GAUSSIAN,
         "is for linear models, not for this --family"},
        {NEEDS_INSTRUMENTS, terms->endogenous.count > 0, "needs a model with instruments"},
        {NEEDS_NO_INSTRUMENTS, terms->endogenous.count == 0,
         "is for least squares, and this model has instruments"},
        {NEEDS_TWO_EFFECTS, terms->effect_count >= 2, "needs two fixed effects, the workers and the firms"},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (asked->needs & rules[i].need && !rules[i].is_met)
            return FAIL(error, FEREG_BAD_USAGE, "%s %s", asked->name, rules[i].refusal);
    return FEREG_OK;
}

/* A method without options is its stage's default, which nobody has asked for by name. */
static fereg_status check_pair(const method *estimator, const method *asked, fereg_error *error) {
    if (!estimator->brings_covariance || !asked->options || asked->reads_only_estimates)
        return FEREG_OK;
    return FAIL(error, FEREG_BAD_USAGE, "%s does not combine with --%s", estimator->name,
                asked->options->name);
}

static fereg_status check_method(const method *asked, const model *parsed, fereg_error *error) {
    TRY(check_needs(asked, parsed, error));
    return asked->check ? asked->check(parsed, error) : FEREG_OK;
}

/* From the last back, so that a method is named before another that it implies. An estimator that excludes
 * others gives its own reasons first, since they may be asked for by the formula and not by their options. */
fereg_status check_methods(const model *parsed, fereg_error *error) {
    const method *estimator = first_asked(ESTIMATOR_STAGE, parsed);
    if (estimator->brings_covariance)
        TRY(check_method(estimator, parsed, error));
    for (size_t i = COUNT_OF(METHODS) - 1; i-- > 0;) {
        if (!is_asked(METHODS[i], parsed))
            continue;
        TRY(check_pair(estimator, METHODS[i], error));
        TRY(check_method(METHODS[i], parsed, error));
    }
    return FEREG_OK;
}

fereg_status check_saving(const model *parsed, fereg_error *error) {
    const method *estimator = first_asked(ESTIMATOR_STAGE, parsed);
    if (!estimator->brings_covariance)
        return FEREG_OK;
    return FAIL(error, FEREG_BAD_USAGE,
                "%s has no fitted values, residuals, effects or demeaned columns to save", estimator->name);
}

const method *method_over_run(const model *parsed) {
    const method *const *each = METHODS;
    while (*each && (!(*each)->conclude || !is_asked(*each, parsed)))
        each++;
    return *each;
}

row_subset subset_of_rows(const model *parsed) {
    const method *asked = first_asked(ROWS_STAGE, parsed);
    return asked ? asked->subset(&parsed->options) : (row_subset){0};
}

int cost_of_methods(const model *parsed) {
    int cost = 0;
    for (const method *const *each = METHODS; *each; each++)
        cost += is_asked(*each, parsed) ? (*each)->cost : 0;
    return cost;
}

/* ---- One fit ---- */

static column_role role_at(const regressors *columns, int index) {
    if (index == 0)
        return COLUMN_OUTCOME;
    if (index <= columns->exogenous)
        return index == 1 && columns->has_intercept ? COLUMN_INTERCEPT : COLUMN_EXOGENOUS;
    return index <= columns->exogenous + columns->endogenous ? COLUMN_ENDOGENOUS : COLUMN_INSTRUMENT;
}

/* As yet without values. NULL when memory runs out. */
static model_column *describe_columns(const regressors *listed, region **memory) {
    model_column *columns = region_alloc(memory, (size_t)listed->count, sizeof *columns);
    for (int j = 0; columns && j < listed->count; j++) {
        const regressor *column = &listed->columns[j];
        columns[j] = (model_column){.role = role_at(listed, j),
                                    .name = column->name,
                                    .family = column->family,
                                    .level = column->level,
                                    .reference = column->reference,
                                    .cohort = column->cohort,
                                    .parts = column->parts,
                                    .source = column->source,
                                    .variable = column->variable,
                                    .inputs = column->inputs};
    }
    return columns;
}

static fereg_status begin_fit(model_fit *fit) {
    estimate_request *request = &fit->request;
    request->columns = fit->columns = describe_columns(request->listed, &fit->memory);
    request->column_count = request->listed->count;
    fit->used = request->prepared;
    fit->scratch.pool = fit->lasting.pool = request->pool;
    fit->work = (estimation){request, &fit->error, &fit->scratch, &fit->lasting, .texts = &fit->memory};
    fit->model.work = &fit->work;
    fit->result = *fit->start;
    fit->result.solver.precision = request->solving.precision;
    fit->result.outcome = request->listed->columns->name;
    fit->result.outcome_parts = request->listed->columns->parts;
    fit->result.kleibergen_paap_f = NAN;
    fit->result.comparison = (fereg_comparison){NAN, NAN, NAN, NAN};
    return fit->columns ? FEREG_OK : FAIL_NO_MEMORY(&fit->error);
}

static fereg_status find_errors(model_fit *fit, const method *estimator, const method *covariance) {
    TRY(covariance->run(fit));
    const matrix reported = reported_covariance(&fit->model);
    if (fit->work.variance_shares || !needs_finer_basis(&fit->model, reported))
        return infer_coefficients(&fit->model, reported, &fit->result);
    TRY(estimator->refine(fit));
    return find_errors(fit, estimator, covariance);
}

static fereg_status run_stages(model_fit *fit) {
    TRY(begin_fit(fit));
    const method *estimator = first_asked(ESTIMATOR_STAGE, fit->parsed);
    const method *covariance = first_asked(COVARIANCE_STAGE, fit->parsed);
    if (covariance->check_sample)
        TRY(covariance->check_sample(fit));
    TRY(estimator->run(fit));
    if (fit->is_complete)
        return FEREG_OK;
    if (!estimator->brings_covariance)
        TRY(find_errors(fit, estimator, covariance));
    for (const method *const *each = METHODS; *each && !fit->is_derived; each++)
        if ((*each)->stage == AFTER_STAGE && is_asked(*each, fit->parsed) &&
            (!estimator->brings_covariance || (*each)->reads_only_estimates))
            TRY((*each)->run(fit));
    if (fit->follow)
        TRY(fit->follow(fit));
    return check_memory(&fit->work);
}

fereg_status fit_model(model_fit *fit) {
    const fereg_status status = run_stages(fit);
    end_estimation(&fit->work);
    algebra_release(&fit->scratch, NULL);
    TRY(status);
    fit->result.notes = fit->work.notes.notes;
    fit->result.note_count = fit->work.notes.count;
    fit->result.fit = fit;
    fit->result.solver.peak_bytes = prepared_take_peak_bytes(fit->used);
    stopwatch_lap(fit->watch, &fit->watch->seconds.estimate);
    fit->result.seconds = fit->watch->seconds;
    return FEREG_OK;
}

model_fit derived_fit(const model_fit *parent, const regressors *listed) {
    model_fit derived = {parent->start,   parent->parsed, parent->request,   parent->solver,
                         parent->context, parent->watch,  .is_derived = true};
    derived.request.listed = listed;
    return derived;
}

static void clear_followers(model_fit *fit) {
    if (fit->next)
        clear_fit(fit->next);
    free(fit->next);
    fit->next = NULL;
}

void set_failed(model_fit *fit) {
    clear_followers(fit);
    fit->for_run.state = NULL;
    const fereg_result *named = &fit->result;
    fit->result = (fereg_result){.formula = named->formula,
                                 .role = named->role,
                                 .tag = named->tag,
                                 .by_name = named->by_name,
                                 .by_level = named->by_level,
                                 .error = &fit->error};
}

void forget_effects(model_fit *fit) {
    for (int i = 0; fit->effects && i < fit->request.problem->effect_count; i++)
        effect_estimates_free(&fit->effects[i]);
    free(fit->effects);
    fit->effects = NULL;
}

void release_rows(model_fit *fit) {
    for (; fit; fit = fit->next) {
        forget_effects(fit);
        if (fit->release)
            fit->release(fit->estimator);
        fit->release = NULL;
        fit->result.fit = NULL;
    }
}

void clear_fit(model_fit *fit) {
    release_rows(fit);
    clear_followers(fit);
    algebra_release(&fit->lasting, NULL);
    region_free(fit->memory);
    region_free(fit->for_run.memory);
    *fit = (model_fit){0};
}
