/* Tidy CSV: a line for each model and term. A model without terms, or one that failed, has one line.
 * Tests and the like, which only their options bring, are further lines that their `term` tells apart. */
#include "base/numbers.h"
#include "base/text/number_text.h"
#include "report/csv_cell.h"
#include "report/formats.h"
#include "report/result.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const char HEADER[] =
    "model,formula,by,level,outcome,term,estimate,std_error,statistic,p_value,conf_low,conf_high,"
    "n_obs,df_residual,r2,r2_within,vcov_type,precision,error,title,filter,weights,cluster\n";

/* What all lines of a model have before their term, and after its numbers, is made once. */
typedef struct {
    FILE *out;
    const fereg_result *result;
    scratch *memory;
    const char *start, *fit, *setup;
} csv_model;

/* NULL gives an empty cell. */
static const char *text_cell(scratch *memory, const char *text) {
    if (!text)
        return "";
    char *cell = NEW_ARRAY(memory, csv_cell_size(strlen(text)), char);
    write_csv_cell(cell, text);
    return cell;
}

/* Each comes after a comma. What is not finite is left empty. */
static const char *number_cells(scratch *memory, const double *numbers, size_t count) {
    char *cells = NEW_ARRAY(memory, count * (NUMBER_TEXT_SIZE + 1), char), *end = cells;
    for (size_t i = 0; i < count; i++) {
        *end++ = ',';
        end = isfinite(numbers[i]) ? write_double(end, numbers[i]) : end;
    }
    return cells;
}

static const char *line_start(scratch *memory, const fereg_result *result, size_t number) {
    return NEW_TEXT(memory, "%zu,%s,%s,%s,%s,", number, text_cell(memory, result->formula),
                    text_cell(memory, result->by_name), text_cell(memory, result->by_level),
                    text_cell(memory, result->outcome));
}

static const char *fit_cells(scratch *memory, const fereg_result *result) {
    if (result->error)
        return NEW_TEXT(memory, ",,,,,,,%s", text_cell(memory, result->error->message));
    if (result->summary)
        return NEW_TEXT(memory, ",%" PRId64 ",,,,,,", result->n_obs);
    const double numbers[] = {(double)result->n_obs,
                              result->df_residual > 0 ? (double)result->df_residual : NAN, result->r2,
                              result->r2_within};
    return NEW_TEXT(memory, "%s,%s,%s,", number_cells(memory, numbers, COUNT_OF(numbers)),
                    VCOV_NAMES[result->vcov_type], PRECISION_NAMES[result->solver.precision]);
}

static const char *option_cell(scratch *memory, const fereg_result *result, const char *name) {
    const fereg_given_option *given = find_given_option(result->options, result->option_count, name);
    return text_cell(memory, given && given->value_count > 0 ? given->values[0] : NULL);
}

static const char *cluster_cell(scratch *memory, const fereg_result *result) {
    const char *names = NULL;
    for (size_t i = 0; i < result->cluster_count; i++)
        names = joined(memory, names, ",", result->clusters[i].name);
    return text_cell(memory, names);
}

/* The last cells, which tell apart the models of one formula. One that failed has only its options. */
static const char *setup_cells(scratch *memory, const fereg_result *result, const char *title) {
    return NEW_TEXT(memory, ",%s,%s,%s,%s\n", text_cell(memory, title), text_cell(memory, result->filter),
                    result->error ? option_cell(memory, result, "weights")
                                  : text_cell(memory, result->weights),
                    result->error ? option_cell(memory, result, "cluster") : cluster_cell(memory, result));
}

static void put_line(const csv_model *model, const fereg_coefficient *term) {
    const double numbers[] = {term->estimate, term->std_error, term->statistic,
                              term->p_value,  term->conf_low,  term->conf_high};
    fputs(model->start, model->out);
    fputs(text_cell(model->memory, term->term), model->out);
    fputs(number_cells(model->memory, numbers, COUNT_OF(numbers)), model->out);
    fputs(model->fit, model->out);
    fputs(model->setup, model->out);
}

static void put_estimate(const csv_model *model, const char *term, double estimate) {
    fereg_coefficient line = without_estimate(term);
    line.estimate = estimate;
    put_line(model, &line);
}

static void put_test(const csv_model *model, const char *term, double statistic, double p_value) {
    fereg_coefficient line = without_estimate(term);
    line.statistic = statistic;
    line.p_value = p_value;
    put_line(model, &line);
}

static void put_iv_tests(const csv_model *model, const fereg_iv_tests *tests) {
    if (tests->overidentification_df > 0)
        put_test(model, NEW_TEXT(model->memory, "overidentification (%d df)", tests->overidentification_df),
                 tests->overidentification, tests->overidentification_p_value);
    put_test(model, "endogeneity", tests->endogeneity_f, tests->endogeneity_p_value);
    if (!tests->has_one_endogenous)
        return;
    put_test(model, "anderson_rubin", tests->anderson_rubin_f, tests->anderson_rubin_p_value);
    for (size_t i = 0; i < tests->anderson_rubin_count; i++) {
        fereg_coefficient line = without_estimate("anderson_rubin: set");
        line.conf_low = tests->anderson_rubin_set[i].low;
        line.conf_high = tests->anderson_rubin_set[i].high;
        put_line(model, &line);
    }
    put_test(model, "effective_f", tests->effective_f, NAN);
}

static void put_band(const csv_model *model, const fereg_coefficient *of) {
    fereg_coefficient line = without_estimate(NEW_TEXT(model->memory, "band: %s", of->term));
    line.estimate = of->estimate;
    line.conf_low = of->band->low;
    line.conf_high = of->band->high;
    put_line(model, &line);
}

/* A p-value from resampling stands beside the estimate that it is of. */
static void put_resampled(const csv_model *model, const char *method, const char *term, double p_value,
                          fereg_interval ends) {
    fereg_coefficient line = without_estimate(NEW_TEXT(model->memory, "%s: %s", method, term));
    const fereg_coefficient *fitted = find_estimate(model->result, term);
    line.estimate = fitted ? fitted->estimate : NAN;
    line.p_value = p_value;
    line.conf_low = ends.low;
    line.conf_high = ends.high;
    put_line(model, &line);
}

static void put_margin(const csv_model *model, const fereg_margin *margin) {
    fereg_coefficient line = margin->effect;
    line.term = NEW_TEXT(model->memory, "margin: %s", line.term);
    if (margin->at_column)
        line.term =
            NEW_TEXT(model->memory, "%s at %s=%s", line.term, margin->at_column,
                     margin->at_level ? margin->at_level : number_cells(model->memory, &margin->at, 1) + 1);
    put_line(model, &line);
}

static void put_adjusted(const csv_model *model, const fereg_coefficient *of) {
    const fereg_adjusted *adjusted = of->adjusted;
    put_test(model, NEW_TEXT(model->memory, "holm: %s", of->term), NAN, adjusted->holm);
    put_test(model, NEW_TEXT(model->memory, "bh: %s", of->term), NAN, adjusted->bh);
    if (adjusted->stepdown)
        put_test(model, NEW_TEXT(model->memory, "stepdown: %s", of->term), NAN, *adjusted->stepdown);
}

static void put_variances(const csv_model *model, const char *kind, fereg_variances variances) {
    static const char *const PARTS[VARIANCE_PARTS] = {"var_first", "var_second", "covariance", "correlation"};
    for (int part = 0; part < VARIANCE_PARTS; part++)
        put_estimate(model, NEW_TEXT(model->memory, "%s: %s", kind, PARTS[part]),
                     variance_part(variances, part));
}

static void put_summary(const csv_model *model, const fereg_summary *summary) {
    put_estimate(model, "count", (double)summary->count);
    put_estimate(model, "mean", summary->mean);
    put_estimate(model, "sd", summary->sd);
    put_estimate(model, "minimum", summary->minimum);
    put_estimate(model, "median", summary->median);
    put_estimate(model, "maximum", summary->maximum);
}

static void put_model(const csv_model *model) {
    const fereg_result *result = model->result;
    if (result->summary)
        put_summary(model, result->summary);
    else if (result->coefficient_count == 0)
        put_estimate(model, NULL, NAN);
    for (size_t i = 0; i < result->coefficient_count; i++)
        put_line(model, &result->coefficients[i]);
    for (size_t i = 0; i < result->combination_count; i++)
        put_line(model, &result->combinations[i]);
    for (size_t i = 0; i < result->margin_count; i++)
        put_margin(model, &result->margins[i]);
    for (size_t i = 0; i < result->test_count; i++) {
        const fereg_test *test = &result->tests[i];
        put_test(model, NEW_TEXT(model->memory, "test (%d df): %s", test->df, test->hypothesis),
                 test->f_statistic, test->p_value);
    }
    if (result->iv_tests)
        put_iv_tests(model, result->iv_tests);
    for (size_t i = 0; i < result->coefficient_count; i++)
        if (result->coefficients[i].band)
            put_band(model, &result->coefficients[i]);
    for (size_t i = 0; i < result->bootstrap_count; i++) {
        const fereg_bootstrap *drawn = &result->bootstrap[i];
        put_resampled(model, "bootstrap", drawn->term, drawn->p_value,
                      (fereg_interval){drawn->conf_low, drawn->conf_high});
    }
    for (size_t i = 0; i < result->permutation_count; i++)
        put_resampled(model, "permutation", result->permutation[i].term, result->permutation[i].p_value,
                      (fereg_interval){NAN, NAN});
    for (size_t i = 0; i < result->coefficient_count; i++)
        if (result->coefficients[i].adjusted)
            put_adjusted(model, &result->coefficients[i]);
    if (result->decomposition) {
        put_estimate(model, "var_outcome", result->decomposition->var_outcome);
        put_variances(model, "plug_in", result->decomposition->plug_in);
        put_variances(model, "leave_out", result->decomposition->leave_out);
    }
}

void write_csv(FILE *out, const styled_result *model) {
    const fereg_shard *shard = model->result->shard;
    if (shard ? shard->position == 1 : model->number == 1)
        fputs(HEADER, out);
    scratch *memory = model->memory;
    for (const fereg_result *result = model->result; result; result = result->single)
        put_model(&(csv_model){out, result, memory, line_start(memory, result, model->number),
                               fit_cells(memory, result),
                               setup_cells(memory, model->result, model->style->title)});
}
