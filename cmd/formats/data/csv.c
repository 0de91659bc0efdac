/* Tidy CSV: a line for each model and term. A model without terms, or one that failed, has one line.
 * Tests and the like, which only their options bring, are further lines that their `term` tells apart. */
#include "../../scratch.h"
#include "../formats.h"
#include "base/csv_cell.h"
#include "base/number_text.h"
#include "base/numbers.h"
#include "session/options/table.h"
#include "session/terms.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char HEADER[] =
    "model,formula,by,level,outcome,term,estimate,std_error,statistic,p_value,conf_low,conf_high,"
    "n_obs,df_residual,r2,r2_within,vcov_type,precision,error\n";

static void put_cell(FILE *out, const char *text) {
    fputc(',', out);
    if (!text)
        return;
    char *cell = or_exit(malloc(csv_cell_size(strlen(text))));
    write_csv_cell(cell, text);
    fputs(cell, out);
    free(cell);
}

typedef struct {
    FILE *out;
    const fereg_result *result;
    size_t number;
    region *memory;
} csv_model;

static void put_line(const csv_model *model, const fereg_coefficient *term) {
    FILE *out = model->out;
    const fereg_result *result = model->result;
    const double df_residual = result->family == FEREG_GAUSSIAN ? (double)result->df_residual : NAN;
    const bool is_fitted = !result->error;
    const char *names[] = {result->formula, result->by_name, result->by_level, result->outcome, term->term};
    const double numbers[] = {term->estimate, term->std_error,  term->statistic,       term->p_value,
                              term->conf_low, term->conf_high,  (double)result->n_obs, df_residual,
                              result->r2,     result->r2_within};
    fprintf(out, "%zu", model->number);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        put_cell(out, names[i]);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        char text[NUMBER_TEXT_SIZE];
        write_double(text, numbers[i]);
        fprintf(out, ",%s", is_fitted && isfinite(numbers[i]) ? text : "");
    }
    put_cell(out, is_fitted ? VCOV_NAMES[result->vcov_type] : NULL);
    put_cell(out, is_fitted ? PRECISION_NAMES[result->solver.precision] : NULL);
    put_cell(out, is_fitted ? NULL : result->error->message);
    fputc('\n', out);
}

static fereg_coefficient blank_line(const char *term) {
    return (fereg_coefficient){term, NAN, NAN, NAN, NAN, NAN, NAN, NULL, NULL, NULL, 0, NULL};
}

static void put_estimate(const csv_model *model, const char *term, double estimate) {
    fereg_coefficient line = blank_line(term);
    line.estimate = estimate;
    put_line(model, &line);
}

static void put_test(const csv_model *model, const char *term, double statistic, double p_value) {
    fereg_coefficient line = blank_line(term);
    line.statistic = statistic;
    line.p_value = p_value;
    put_line(model, &line);
}

static void put_iv_tests(csv_model *model, const fereg_iv_tests *tests) {
    if (tests->overidentification_df > 0)
        put_test(model, NEW_TEXT(&model->memory, "overidentification (%d df)", tests->overidentification_df),
                 tests->overidentification, tests->overidentification_p_value);
    put_test(model, "endogeneity", tests->endogeneity_f, tests->endogeneity_p_value);
    if (!tests->has_one_endogenous)
        return;
    put_test(model, "anderson_rubin", tests->anderson_rubin_f, tests->anderson_rubin_p_value);
    for (size_t i = 0; i < tests->anderson_rubin_count; i++) {
        fereg_coefficient line = blank_line("anderson_rubin: set");
        line.conf_low = tests->anderson_rubin_set[i].low;
        line.conf_high = tests->anderson_rubin_set[i].high;
        put_line(model, &line);
    }
    put_test(model, "effective_f", tests->effective_f, NAN);
}

static void put_bootstrap(csv_model *model, const fereg_bootstrap *drawn) {
    fereg_coefficient line = blank_line(NEW_TEXT(&model->memory, "bootstrap: %s", drawn->term));
    const fereg_coefficient *fitted = find_coefficient(model->result, drawn->term);
    line.estimate = fitted ? fitted->estimate : NAN;
    line.p_value = drawn->p_value;
    line.conf_low = drawn->conf_low;
    line.conf_high = drawn->conf_high;
    put_line(model, &line);
}

static void put_variances(csv_model *model, const char *kind, fereg_variances variances) {
    static const char *const PARTS[VARIANCE_PARTS] = {"var_first", "var_second", "covariance", "correlation"};
    for (int part = 0; part < VARIANCE_PARTS; part++)
        put_estimate(model, NEW_TEXT(&model->memory, "%s: %s", kind, PARTS[part]),
                     variance_part(variances, part));
}

static void put_model(csv_model *model) {
    const fereg_result *result = model->result;
    if (result->coefficient_count == 0)
        put_estimate(model, NULL, NAN);
    for (size_t i = 0; i < result->coefficient_count; i++)
        put_line(model, &result->coefficients[i]);
    for (size_t i = 0; i < result->combination_count; i++)
        put_line(model, &result->combinations[i]);
    for (size_t i = 0; i < result->test_count; i++) {
        const fereg_test *test = &result->tests[i];
        put_test(model, NEW_TEXT(&model->memory, "test (%d df): %s", test->df, test->hypothesis),
                 test->f_statistic, test->p_value);
    }
    if (result->iv_tests)
        put_iv_tests(model, result->iv_tests);
    for (size_t i = 0; i < result->bootstrap_count; i++)
        put_bootstrap(model, &result->bootstrap[i]);
    if (result->decomposition) {
        put_estimate(model, "var_outcome", result->decomposition->var_outcome);
        put_variances(model, "plug_in", result->decomposition->plug_in);
        put_variances(model, "leave_out", result->decomposition->leave_out);
    }
}

void write_csv(FILE *out, const fereg_result *result, size_t number) {
    if (number == 1)
        fputs(HEADER, out);
    csv_model model = {out, result, number, NULL};
    for (; model.result; model.result = model.result->single)
        put_model(&model);
    region_free(model.memory);
}
