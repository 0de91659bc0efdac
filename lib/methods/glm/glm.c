/* The fit of a family has four stages. Separated rows are dropped (separation.c), and the likelihood of the
 * others is maximised by weighted regressions (reweighting.c). A logit or probit with effects is then
 * corrected for its bias (bias.c). At the end the linear estimator takes the last regression as an ordinary
 * weighted model, and gives the covariance and the tests. A family itself is a few lines in
 * device/steps/families.h. */
#include "methods/glm/glm.h"

#include "base/error.h"
#include "base/notes.h"
#include "methods/glm/bias.h"
#include "methods/glm/separation.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

struct family_fit {
    family_model asked;    /* on the rows used */
    model_options options; /* those of `asked`, as the outcome has settled them */
    int64_t disconnected;  /* rows that were excluded from the start */
    prepared_problem *subset;
    scope rows, fitting; /* the second holds the arrays of one maximisation */
    likelihood_fit fitted;
    estimate *estimates;
    fereg_likelihood likelihood;
    region *memory;
};

static bool is_binary(const family_fit *fit) {
    return fit->fitted.seen.family != FEREG_POISSON;
}

/* A constant alone fits the outcome's mean. */
static double null_deviance(const family_fit *fit, const double *totals) {
    const double mean = fit->fitted.mean, of_zeros = is_binary(fit) ? (1 - mean) * log1p(-mean) : 0;
    return 2 * (totals[TOTAL_Y_LOG_Y] - totals[TOTAL_WEIGHT] * (mean * log(mean) + of_zeros));
}

static int64_t count_observations(const family_fit *fit) {
    return fit->asked.request.problem->weights_are_counts ? llround(fit->fitted.weight_sum)
                                                          : fit->fitted.seen.rows;
}

/* The variance of a share is not that of a 0 or 1, and neither is the bias that the effects cause. */
static bool settle_binary_options(family_fit *fit, bool has_shares) {
    if (has_shares && fit->options.is_vcov_implied)
        fit->options.vcov = FEREG_VCOV_ROBUST;
    return !has_shares && fit->options.bias_correction != BIAS_CORRECTION_NONE &&
           fit->asked.request.problem->effect_count > 0;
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
    const char *outcome = fit->asked.request.columns[0].name;
    if (!isfinite(totals[TOTAL_Y_LOG_Y]) || !isfinite(fitted->mean))
        return FAIL(error, FEREG_BAD_DATA, "the sum of %s overflows; rescale it", outcome);
    if (fitted->mean == 0 || (is_binary(fit) && fitted->mean >= 1))
        return FAIL(error, FEREG_BAD_DATA, "the outcome %s is %d in all the rows used", outcome,
                    fitted->mean > 0);
    const bool corrects = is_binary(fit) && settle_binary_options(fit, totals[TOTAL_SHARES] > 0);
    if (corrects)
        TRY(check_correctable(&fit->asked.request, count_observations(fit), error));
    TRY(maximise_likelihood(&fit->asked, fitted, corrects ? correct_bias : NULL, &fit->fitting, error));
    release_array(&fit->fitting, fitted->log_outcome.at);

    const double log_likelihood = totals[TOTAL_SATURATED] - fitted->deviance / 2;
    const double of_constant = totals[TOTAL_SATURATED] - null_deviance(fit, totals) / 2;
    fit->likelihood = (fereg_likelihood){fitted->deviance, log_likelihood, 1 - log_likelihood / of_constant,
                                         fitted->iterations, corrects};
    return FEREG_OK;
}

static const char *remedy_for_separation(const family_fit *fit) {
    return is_binary(fit) ? "drop the term, or the rows that it predicts"
           : fit->asked.request.options->separation == SEPARATION_ALL ? "drop the term"
                                                                      : "--separation all drops such rows";
}

static fereg_status fail_as_separated(const family_fit *fit, const char *term, fereg_error *error) {
    return FAIL(
        error, FEREG_BAD_DATA,
        "%s has no finite estimate: alone or with other terms, it separates some rows, whose outcome it "
        "predicts perfectly; %s",
        term, remedy_for_separation(fit));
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
static fereg_status reweigh_cohorts(family_fit *fit, model_column *columns, fereg_error *error) {
    const observed_rows seen = fit->fitted.seen;
    for (int j = 0; fit->subset && j < fit->asked.request.column_count; j++) {
        if (!columns[j].cohort)
            continue;
        cohort_period *cohort = region_alloc(&fit->memory, 1, sizeof *cohort);
        if (!cohort)
            return FAIL_NO_MEMORY(error);
        scope scratch = {fit->rows.on};
        const doubles dummy = prepared_upload(&scratch, fit->subset, fit->asked.listed->columns[j].source);
        *cohort = *columns[j].cohort;
        cohort->weight = sum_of_products(scratch.on, dummy, seen.weight, seen.rows);
        columns[j].cohort = cohort;
        release_scope(&scratch);
    }
    return engine_check(fit->rows.on, error);
}

/* One for each of the model's columns. */
static const double *coefficients_by_column(weighted_fit *last) {
    double *all = algebra_alloc(&last->memory, last->asked->request.column_count, sizeof *all);
    for (int j = 1; all && j < last->count; j++)
        all[last->places[j]] = last->coefficients[j];
    return all;
}

static fereg_status estimate_at_maximum(family_fit *fit, model_column *columns, fereg_result *result,
                                        fereg_error *error) {
    likelihood_fit *fitted = &fit->fitted;
    estimate_request request = fit->asked.request;
    const matrix products = zero_matrix(&fitted->last.memory, request.column_count, request.column_count);
    TRY(weighted_fit_complete(&fitted->last, columns, products.cells, error));
    request.prepared = fitted->last.fork;
    request.products = products.cells;
    request.observations = count_observations(fit);
    request.coefficients = fit->likelihood.is_bias_corrected ? coefficients_by_column(&fitted->last) : NULL;
    if (fitted->last.memory.failed)
        return FAIL_NO_MEMORY(error);
    TRY(estimate_model(&request, result, &fit->estimates, error));
    const char *misjudged = first_misjudged(&fitted->last, result);
    return misjudged ? fail_as_separated(fit, misjudged, error) : FEREG_OK;
}

static bool note_rows(family_fit *fit, const fereg_result *result, note_list *notes) {
    const likelihood_fit *fitted = &fit->fitted;
    bool fits = true;
    if (result->separated > 0)
        fits &= append_note(notes, &fit->memory, FEREG_NOTE,
                            "dropped %" PRId64 " separated row%s, whose outcome the model predicts perfectly",
                            result->separated, result->separated == 1 ? "" : "s");
    if (fitted->runaway_rows > 0)
        fits &= append_note(notes, &fit->memory, FEREG_WARNING,
                            "the fixed effects separate %" PRId64
                            " of the rows, which count in N but tell nothing; --separation all drops them",
                            fitted->runaway_rows);
    if (fitted->unsettled_rows > 0)
        fits &= append_note(notes, &fit->memory, FEREG_WARNING,
                            "the fitted means of %" PRId64
                            " rows are inexact: they are too small to bear on the estimates",
                            fitted->unsettled_rows);
    return fits;
}

static fereg_status describe(family_fit *fit, fereg_result *result, fereg_error *error) {
    const sample_facts *facts = prepared_facts(fit->asked.request.prepared);
    fereg_solver_report report = fit->fitted.last.report;
    report.device = result->solver.device;
    report.precision = result->solver.precision;
    result->solver = report;
    result->dropped.singletons = facts->singletons;
    result->separated = facts->excluded - fit->disconnected;
    result->outcome_mean = fit->fitted.mean;
    result->family = fit->fitted.seen.family;
    result->likelihood = &fit->likelihood;
    note_list notes = {0};
    if (!note_rows(fit, result, &notes) ||
        !append_notes(&notes, &fit->memory, (note_list){result->notes, result->note_count}))
        return FAIL_NO_MEMORY(error);
    result->notes = notes.notes;
    result->note_count = notes.count;
    return FEREG_OK;
}

/* Drops the separated rows that a search finds, with any that ran away in the last maximisation, and begins
 * another. */
static fereg_status fit_unseparated(family_fit *fit, fereg_error *error) {
    likelihood_fit *fitted = &fit->fitted;
    weighted_fit_close(&fitted->last);
    TRY(drop_separated_rows(&fit->asked, &fit->subset, &fit->rows, &fitted->seen, fitted->runs_away, error));
    release_scope(&fit->fitting);
    *fitted = (likelihood_fit){.seen = fitted->seen};
    const sample_facts *facts = prepared_facts(fit->asked.request.prepared);
    if (facts->rows == 0)
        return FAIL(error, FEREG_BAD_DATA,
                    "no rows are left: %" PRId64 " are separated, and %" PRId64 " are singletons",
                    facts->excluded - fit->disconnected, facts->singletons);
    TRY(maximise(fit, error));
    const char *unbounded = fitted->last.lost          ? fitted->last.lost
                            : fitted->runaway_rows > 0 ? fitted->runaway_term
                                                       : NULL;
    return unbounded ? fail_as_separated(fit, unbounded, error) : FEREG_OK;
}

static fereg_status fit_all(family_fit *fit, model_column *columns, fereg_result *result,
                            fereg_error *error) {
    do
        TRY(fit_unseparated(fit, error));
    while (fit->fitted.runaway_rows > 0 && fit->options.separation == SEPARATION_ALL);
    TRY(reweigh_cohorts(fit, columns, error));
    TRY(estimate_at_maximum(fit, columns, result, error));
    return describe(fit, result, error);
}

fereg_status fit_family(const family_model *asked, model_column *columns, fereg_result *result,
                        family_fit **made, fereg_error *error) {
    family_fit *fit = *made = malloc(sizeof *fit);
    if (!fit)
        return FAIL_NO_MEMORY(error);
    *fit = (family_fit){.asked = *asked,
                        .disconnected = prepared_facts(asked->request.prepared)->excluded,
                        .options = *asked->request.options,
                        .rows = {prepared_engine(asked->request.prepared)},
                        .fitting = {prepared_engine(asked->request.prepared)}};
    fit->asked.request.options = &fit->options;
    const fereg_status status = fit_all(fit, columns, result, error);
    if (status != FEREG_OK) {
        family_fit_free(fit);
        *made = NULL;
    }
    return status;
}

void family_drop_rows(family_fit *fit) {
    if (!fit)
        return;
    weighted_fit_close(&fit->fitted.last);
    release_scope(&fit->fitting);
    release_scope(&fit->rows);
    prepared_free(fit->subset);
    fit->subset = NULL;
}

void family_fit_free(family_fit *fit) {
    if (!fit)
        return;
    family_drop_rows(fit);
    estimate_free(fit->estimates);
    region_free(fit->memory);
    free(fit);
}

const estimate *family_estimates(const family_fit *fit) {
    return fit->estimates;
}

prepared_problem *family_problem(const family_fit *fit, bool is_reweighted) {
    return is_reweighted ? fit->fitted.last.fork : fit->asked.request.prepared;
}

fereg_status family_fetch(const family_fit *fit, bool wants_mean, double *values, fereg_error *error) {
    const int64_t rows = fit->asked.request.problem->rows;
    scope scratch = {fit->rows.on};
    const doubles out = new_doubles(&scratch, rows);
    RUN(scratch.on, fill_doubles, rows, out, NAN);
    RUN(scratch.on, restore_predictor, fit->fitted.seen.rows, fit->fitted.seen, fit->fitted.eta,
        prepared_order(fit->asked.request.prepared), wants_mean, out);
    engine_download(scratch.on, values, out.at, (size_t)rows * sizeof *values);
    release_scope(&scratch);
    return engine_check(scratch.on, error);
}
