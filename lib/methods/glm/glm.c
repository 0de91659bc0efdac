/* Poisson, logit and probit, by maximum likelihood. Separated rows are dropped (separation.c), and the
 * likelihood of the others is maximised by weighted regressions (reweighting.c). A logit or probit with
 * effects is then corrected for its bias (bias.c). At the end the linear estimator takes the last regression
 * as an ordinary weighted model, and gives the covariance and the tests. A family itself is a few lines in
 * device/steps/families.h. */
#include "methods/glm/glm.h"

#include "formula/terms.h"
#include "methods/glm/bias.h"
#include "methods/glm/separation.h"
#include "methods/linear/least_squares.h"
#include "methods/ranges.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

enum { BIAS_CORRECTION_ANALYTIC, BIAS_CORRECTION_NONE };

enum { SEPARATION_OPTION, BIAS_CORRECTION_OPTION }; /* their places below */

static const option_row OPTIONS[] = {
    {"separation", "RULE", "drop separated rows: all (default), effects or none", set_choice, BY_NAME,
     .choices = WORDS("all", "effects", "none")},
    {"bias-correction", "KIND", "of logit and probit with effects: analytic (default) or none", set_choice,
     BY_NAME, .choices = WORDS("analytic", "none")},
    {0}};

typedef struct {
    estimate_request asked;           /* on the rows used */
    model_options options;            /* those of `asked`, as the outcome has settled them */
    int64_t disconnected;             /* rows that were excluded from the start */
    prepared_problem *whole, *subset; /* with the separated rows, and without if there are any */
    scope rows, fitting;              /* the second holds the arrays of one maximisation */
    likelihood_fit fitted;
    fereg_likelihood likelihood;
} family_fit;

static bool is_binary(const family_fit *fit) {
    return fit->fitted.seen.family != FEREG_POISSON;
}

/* A constant alone fits the outcome's mean. */
static double null_deviance(const family_fit *fit, const double *totals) {
    const double mean = fit->fitted.mean, of_zeros = is_binary(fit) ? (1 - mean) * log1p(-mean) : 0;
    return 2 * (totals[TOTAL_Y_LOG_Y] - totals[TOTAL_WEIGHT] * (mean * log(mean) + of_zeros));
}

static int64_t observations_of(const family_fit *fit) {
    return fit->asked.problem->weights_are_counts ? llround(fit->fitted.weight_sum) : fit->fitted.seen.rows;
}

/* The variance of a share is not that of a 0 or 1, and neither is the bias that the effects cause. */
static bool settle_binary_options(family_fit *fit, bool has_shares) {
    if (has_shares && fit->options.is_vcov_implied)
        fit->options.vcov = FEREG_VCOV_ROBUST;
    return !has_shares &&
           option_number(&fit->options, "bias-correction", BIAS_CORRECTION_ANALYTIC) != BIAS_CORRECTION_NONE;
}

static fereg_status maximise(family_fit *fit, fereg_error *error) {
    likelihood_fit *fitted = &fit->fitted;
    double totals[OUTCOME_TOTALS];
    fitted->log_outcome = is_binary(fit) ? (doubles){0} : new_doubles(&fit->fitting, fitted->seen.rows);
    SUM_OVER_ROWS(fit->rows.on, sum_outcomes, fitted->seen.rows, totals, fitted->seen, fitted->log_outcome);
    fitted->eta = new_doubles(&fit->fitting, fitted->seen.rows);
    TRY(engine_check(fit->rows.on, error));
    fitted->weight_sum = totals[TOTAL_WEIGHT];
    fitted->mean = totals[TOTAL_OUTCOME] / totals[TOTAL_WEIGHT];
    const char *outcome = fit->asked.columns[0].name;
    if (!isfinite(totals[TOTAL_Y_LOG_Y]) || !isfinite(fitted->mean))
        return FAIL(error, FEREG_BAD_DATA, "the sum of %s overflows; rescale it", outcome);
    if (fitted->mean == 0 || (is_binary(fit) && fitted->mean >= 1))
        return FAIL(error, FEREG_BAD_DATA, "the outcome %s is %d in all the rows used", outcome,
                    fitted->mean > 0);
    const bool minds_bias = is_binary(fit) && settle_binary_options(fit, totals[TOTAL_SHARES] > 0),
               corrects = minds_bias && fit->asked.problem->effect_count > 0;
    if (minds_bias)
        TRY(check_correctable(&fit->asked, observations_of(fit), error));
    TRY(maximise_likelihood(&fit->asked, fitted, corrects ? correct_bias : NULL, &fit->fitting, error));
    double of_null = null_deviance(fit, totals);
    if (fit->options.conventions.null_model_has_offset && fit->asked.problem->offset)
        TRY(find_null_deviance(&fit->asked, fitted, &of_null, error));
    release_array(&fit->fitting, fitted->log_outcome.at);

    const double log_likelihood = totals[TOTAL_SATURATED] - fitted->deviance / 2;
    const double of_constant = totals[TOTAL_SATURATED] - of_null / 2;
    fit->likelihood = (fereg_likelihood){fitted->deviance, log_likelihood, 1 - log_likelihood / of_constant,
                                         fitted->iterations, corrects};
    return FEREG_OK;
}

static const char *remedy_for_separation(const family_fit *fit) {
    return is_binary(fit) ? "drop the term, or the rows that it predicts"
           : separation_of(fit->asked.options) == SEPARATION_ALL ? "drop the term"
                                                                 : "--separation all drops such rows";
}

static fereg_status fail_as_separated(const family_fit *fit, const char *name, fereg_error *error) {
    return FAIL(
        error, FEREG_BAD_DATA,
        "%s has no finite estimate: alone or with other terms, it separates some rows, whose outcome it "
        "predicts perfectly; %s",
        name, remedy_for_separation(fit));
}

/* The last weights must leave the same regressors as the first. */
static const char *first_misjudged(const weighted_fit *last, const fereg_result *result) {
    for (size_t i = 0; i < result->omitted_count; i++)
        for (int j = 1; j < last->count; j++)
            if (result->omitted[i] == last->columns[j].name)
                return result->omitted[i];
    return NULL;
}

/* sunab() averages its dummies by their weighted rows, of which some may have gone. */
static fereg_status reweigh_cohorts(family_fit *fit, model_column *columns, region **memory,
                                    fereg_error *error) {
    const int count = fit->asked.column_count, first = first_cohort_column(&fit->asked);
    if (!fit->subset || first == count)
        return FEREG_OK;
    cohort_period *cohorts = region_alloc(memory, (size_t)count, sizeof *cohorts);
    double *weights = region_alloc(memory, (size_t)count, sizeof *weights);
    if (!cohorts || !weights)
        return FAIL_NO_MEMORY(error);
    const int end = first + sum_term(&fit->asked, first, fit->fitted.seen.weight, weights);
    for (int j = first; j < end; j++) {
        cohorts[j] = *columns[j].cohort;
        cohorts[j].weight = weights[j];
        columns[j].cohort = &cohorts[j];
    }
    return engine_check(fit->rows.on, error);
}

/* One for each of the model's columns. */
static const double *coefficients_by_column(weighted_fit *last) {
    double *all = algebra_alloc(&last->memory, last->asked->column_count, sizeof *all);
    for (int j = 1; all && j < last->count; j++)
        all[last->places[j]] = last->coefficients[j];
    return all;
}

/* For ppmlhdfe's constant: the means of the linear predictor less the offset, and then of the regressors,
 * under the weights times the fitted means. */
static const double *means_by_column(family_fit *fit) {
    likelihood_fit *fitted = &fit->fitted;
    const int64_t rows = fitted->seen.rows;
    const int count = fit->asked.column_count;
    double *means = algebra_alloc(&fitted->last.memory, count, sizeof *means);
    if (!means)
        return NULL;
    scope scratch = {fit->rows.on};
    const doubles weights = new_doubles(&scratch, rows);
    RUN(scratch.on, restore_predictor, rows, fitted->seen, fitted->eta, .wants_mean = true, .out = weights);
    RUN(scratch.on, gather_doubles, rows, .raw = weights, .factor = fitted->seen.weight, .out = weights);
    means[0] = sum_of_products(scratch.on, weights, fitted->eta, rows);
    if (fit->asked.problem->offset)
        means[0] -=
            sum_of_products(scratch.on, weights,
                            prepared_upload(&scratch, fit->asked.prepared, fit->asked.problem->offset), rows);
    for (int j = 1; j < count;)
        j += sum_term(&fit->asked, j, weights, means);
    scale_matrix((matrix){means, 1, count, count},
                 1 / sum_of_products(scratch.on, weights, (doubles){0}, rows));
    release_scope(&scratch);
    return means;
}

static fereg_status estimate_at_maximum(family_fit *fit, model_fit *whole) {
    likelihood_fit *fitted = &fit->fitted;
    estimate_request *request = &whole->request;
    *request = fit->asked;
    const matrix products = zero_matrix(&fitted->last.memory, request->column_count, request->column_count);
    TRY(weighted_fit_complete(&fitted->last, whole->columns, products.cells, &whole->error));
    request->prepared = fitted->last.fork;
    request->products = products.cells;
    request->observations = observations_of(fit);
    request->coefficients = fit->likelihood.is_bias_corrected ? coefficients_by_column(&fitted->last) : NULL;
    if (fit->options.conventions.reports_constant && !request->listed->has_intercept)
        request->means = means_by_column(fit);
    if (fitted->last.memory.failed)
        return FAIL_NO_MEMORY(&whole->error);
    TRY(solve_least_squares(whole));
    const char *misjudged = first_misjudged(&fitted->last, &whole->result);
    return misjudged ? fail_as_separated(fit, misjudged, &whole->error) : FEREG_OK;
}

static void describe_rows(const family_fit *fit, model_fit *whole) {
    const likelihood_fit *fitted = &fit->fitted;
    const sample_facts *facts = prepared_facts(fit->asked.prepared);
    const int64_t separated = whole->result.separated = facts->excluded - fit->disconnected;
    whole->result.dropped.singletons = facts->singletons;
    if (separated > 0)
        ADD_NOTE(&whole->work, FEREG_NOTE,
                 "dropped %" PRId64 " separated row%s, whose outcome the model predicts perfectly", separated,
                 separated == 1 ? "" : "s");
    if (fitted->runaway_rows > 0)
        ADD_NOTE(&whole->work, FEREG_WARNING,
                 "the fixed effects separate %" PRId64
                 " of the rows, which count in N but tell nothing; --separation all drops them",
                 fitted->runaway_rows);
    if (fitted->unsettled_rows > 0)
        ADD_NOTE(&whole->work, FEREG_WARNING,
                 "the fitted means of %" PRId64
                 " rows are inexact: they are too small to bear on the estimates",
                 fitted->unsettled_rows);
}

static void describe_likelihood(const family_fit *fit, fereg_result *result) {
    fereg_solver_report report = fit->fitted.last.report;
    report.device = result->solver.device;
    report.precision = result->solver.precision;
    result->solver = report;
    result->outcome_mean = fit->fitted.mean;
    result->family = fit->fitted.seen.family;
    result->likelihood = &fit->likelihood;
}

/* Drops the separated rows that a search finds, with any that ran away in the last maximisation, and begins
 * another. */
static fereg_status fit_unseparated(family_fit *fit, fereg_error *error) {
    likelihood_fit *fitted = &fit->fitted;
    weighted_fit_close(&fitted->last);
    TRY(drop_separated_rows(&fit->asked, &fit->subset, &fit->rows, &fitted->seen, fitted->runs_away, error));
    release_scope(&fit->fitting);
    *fitted = (likelihood_fit){.seen = fitted->seen};
    const sample_facts *facts = prepared_facts(fit->asked.prepared);
    if (facts->rows == 0)
        return FAIL(error, FEREG_BAD_DATA,
                    "no rows are left: %" PRId64 " are separated, and %" PRId64 " are singletons",
                    facts->excluded - fit->disconnected, facts->singletons);
    TRY(maximise(fit, error));
    const bool drops_rows =
        fit->options.conventions.omits_separating_terms && separation_of(&fit->options) == SEPARATION_ALL;
    const char *unbounded = fitted->last.lost                         ? fitted->last.lost
                            : fitted->runaway_rows > 0 && !drops_rows ? fitted->runaway_term
                                                                      : NULL;
    return unbounded ? fail_as_separated(fit, unbounded, error) : FEREG_OK;
}

static void release(void *state) {
    family_fit *fit = state;
    weighted_fit_close(&fit->fitted.last);
    release_scope(&fit->fitting);
    release_scope(&fit->rows);
    prepared_free(fit->subset);
}

static fereg_status predict(const model_fit *whole, bool wants_mean, double *values, fereg_error *error) {
    const family_fit *fit = whole->estimator;
    const int64_t rows = fit->asked.problem->rows;
    scope scratch = {fit->rows.on};
    const doubles out = new_doubles(&scratch, rows);
    RUN(scratch.on, fill_doubles, rows, out, NAN);
    RUN(scratch.on, restore_predictor, fit->fitted.seen.rows, fit->fitted.seen, fit->fitted.eta,
        prepared_order(fit->asked.prepared), wants_mean, out);
    engine_download(scratch.on, values, out.at, (size_t)rows * sizeof *values);
    release_scope(&scratch);
    return engine_check(scratch.on, error);
}

family_rows rows_of_family(const model_fit *fitted) {
    const family_fit *fit = fitted->estimator;
    return (family_rows){fit->fitted.eta, fit->whole,
                         fit->subset ? prepared_excluded(fit->subset) : (ints){0}};
}

fereg_status derive_uncorrected(model_fit *corrected, model_fit *derived) {
    const family_fit *fit = corrected->estimator;
    model_options *options = region_alloc(&corrected->memory, 1, sizeof *options);
    if (!options)
        return FAIL_NO_MEMORY(&corrected->error);
    *options = fit->options;
    *derived = derived_fit(corrected, fit->asked.listed);
    derived->request = fit->asked;
    derived->request.prepared = fit->whole;
    derived->request.options = options;
    const option_value none = {&OPTIONS[BIAS_CORRECTION_OPTION], "none", &corrected->memory,
                               &corrected->error};
    return give_option(&none, options, options);
}

static fereg_status check_outcome(model_fit *whole) {
    static const value_range COUNT = {0, INFINITY, "a Poisson outcome cannot be negative"};
    static const value_range CHOICE = {
        0, 1, "the outcome of a logit or probit must be 0, 1 or a share between them"};
    return check_range(whole, whole->columns->name, whole->columns->source,
                       whole->request.options->family == FEREG_POISSON ? &COUNT : &CHOICE);
}

static fereg_status check_exposure(model_fit *whole) {
    static const value_range POSITIVE = {DBL_TRUE_MIN, INFINITY, "an exposure must be positive"};
    const number_source *exposure = sample_numbers(whole->request.rows, EXPOSURE_OPTION, 0);
    return exposure ? check_range(whole, whole->parsed->terms->offset->text, exposure, &POSITIVE) : FEREG_OK;
}

/* The regressions count as demeaning. */
static fereg_status estimate(model_fit *whole) {
    TRY(check_outcome(whole));
    TRY(check_exposure(whole));
    stopwatch_lap(whole->watch, &whole->watch->seconds.prepare);
    family_fit *fit = region_alloc(&whole->memory, 1, sizeof *fit);
    if (!fit)
        return FAIL_NO_MEMORY(&whole->error);
    *fit = (family_fit){.asked = whole->request,
                        .whole = whole->used,
                        .disconnected = prepared_facts(whole->used)->excluded,
                        .options = *whole->request.options,
                        .rows = {prepared_engine(whole->used)},
                        .fitting = {prepared_engine(whole->used)}};
    fit->asked.options = &fit->options;
    whole->estimator = fit;
    whole->release = release;
    whole->predict = predict;
    do
        TRY(fit_unseparated(fit, &whole->error));
    while (fit->fitted.runaway_rows > 0 && separation_of(&fit->options) == SEPARATION_ALL);
    whole->used = fit->asked.prepared;
    describe_rows(fit, whole);
    TRY(reweigh_cohorts(fit, whole->columns, &whole->memory, &whole->error));
    TRY(estimate_at_maximum(fit, whole));
    describe_likelihood(fit, &whole->result);
    stopwatch_lap(whole->watch, &whole->watch->seconds.demean);
    return FEREG_OK;
}

static bool is_asked(const model *parsed) {
    return parsed->options.family != FEREG_GAUSSIAN;
}

static fereg_status check_model(const model *parsed, fereg_error *error) {
    return parsed->terms->endogenous.count == 0
               ? FEREG_OK
               : FAIL(error, FEREG_BAD_USAGE,
                      "instruments are for linear models, not for Poisson, logit or probit");
}

const method MAXIMUM_LIKELIHOOD = {ESTIMATOR_STAGE,      .options = OPTIONS, .is_asked = is_asked,
                                   .check = check_model, .run = estimate,    .refine = refine_least_squares};
