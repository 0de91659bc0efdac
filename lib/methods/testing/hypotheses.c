/* --test and --combine: functions of the coefficients, by the delta method. A name that is no coefficient,
 * and restrictions that contradict each other, fail the model. */
#include "formula/terms.h"
#include "methods/method.h"
#include "methods/testing/functions.h"

#include <math.h>

/* A row for each restriction. */
typedef struct {
    matrix gradients, values;
} restrictions;

static restrictions new_restrictions(const fitted_model *fit, int count) {
    return (restrictions){zero_matrix(fit->work->scratch, count, fit->listed.count),
                          zero_matrix(fit->work->scratch, count, 1)};
}

static fereg_status restrict_matches(const coefficient_names *names, const char *pattern,
                                     restrictions *made) {
    column_list matches;
    TRY(match_coefficients(names, pattern, &matches));
    *made = new_restrictions(names->fit, matches.count);
    for (int i = 0; i < made->values.rows; i++) {
        CELL(made->gradients, i, matches.at[i]) = 1;
        CELL(made->values, i, 0) = names->fit->listed.table[matches.at[i]].estimate;
    }
    return check_memory(names->fit->work);
}

static fereg_status restrict_by_equations(const coefficient_names *names, const joint_hypothesis *asked,
                                          restrictions *made) {
    estimation *work = names->fit->work;
    *made = new_restrictions(names->fit, asked->count);
    TRY(check_memory(work));
    for (int i = 0; i < asked->count; i++) {
        double left, right;
        TRY(evaluate_function(names, asked->equations[i].right, &right, row_of(made->gradients, i)));
        scale_matrix(row_of(made->gradients, i), -1);
        TRY(evaluate_function(names, asked->equations[i].left, &left, row_of(made->gradients, i)));
        CELL(made->values, i, 0) = left - right;
    }
    if (!is_finite_matrix(made->values) || !is_finite_matrix(made->gradients))
        return FAIL(work->error, FEREG_BAD_DATA,
                    "--test '%.200s' has no finite value or derivative at the estimates", asked->text);
    return FEREG_OK;
}

static fereg_status run_test(const fitted_model *fit, const fereg_result *result,
                             const joint_hypothesis *asked, fereg_test *test) {
    const coefficient_names names = {fit, result, "--test"};
    estimation *work = fit->work;
    restrictions made;
    TRY(asked->count == 0 ? restrict_matches(&names, asked->text, &made)
                          : restrict_by_equations(&names, asked, &made));
    test->hypothesis = asked->text;
    bool is_consistent = test_restrictions(fit, made.gradients, made.values, test);
    TRY(check_memory(work));
    if (!is_consistent || test->df == 0)
        return FAIL(work->error, FEREG_BAD_DATA, "--test '%.200s' %s", asked->text,
                    is_consistent ? "restricts no coefficient" : "contradicts itself");
    if (isnan(test->f_statistic))
        explain_missing_test(fit, region_printf(work->texts, "--test '%.200s'", asked->text), test->df,
                             "restrictions");
    return FEREG_OK;
}

static fereg_status combine(const fitted_model *fit, const fereg_result *result,
                            const named_expression *asked, fereg_coefficient *made) {
    matrix gradient = zero_matrix(fit->work->scratch, 1, fit->listed.count);
    TRY(check_memory(fit->work));
    made->term = asked->name;
    TRY(evaluate_function(&(coefficient_names){fit, result, "--combine"}, asked->value, &made->estimate,
                          gradient));
    if (!isfinite(made->estimate) || !is_finite_matrix(gradient)) {
        ADD_NOTE(fit->work, FEREG_WARNING, "--combine: %.200s has no finite %s at the estimates", asked->name,
                 isfinite(made->estimate) ? "derivative" : "value");
        made->estimate = isfinite(made->estimate) ? made->estimate : NAN;
        scale_matrix(gradient, NAN);
    }
    infer_function(fit, gradient, made);
    return FEREG_OK;
}

static fereg_status test_hypotheses(model_fit *whole) {
    const fitted_model *fit = &whole->model;
    estimation *work = fit->work;
    fereg_result *result = &whole->result;
    const hypotheses asked = whole->parsed->terms->asked;
    const int first = (int)result->combination_count, count = first + asked.combination_count;
    fereg_test *tests = algebra_alloc(work->lasting, asked.test_count, sizeof *tests);
    fereg_coefficient *combinations = algebra_alloc(work->lasting, count, sizeof *combinations);
    TRY(check_memory(work));
    const struct algebra_block *mark = work->scratch->newest;
    for (int i = 0; i < asked.test_count; i++) {
        TRY(run_test(fit, result, &asked.tests[i], &tests[i]));
        algebra_release(work->scratch, mark);
    }
    for (int i = 0; i < first; i++)
        combinations[i] = result->combinations[i];
    for (int i = first; i < count; i++)
        TRY(combine(fit, result, &asked.combinations[i - first], &combinations[i]));
    result->test_count = (size_t)asked.test_count;
    result->tests = asked.test_count > 0 ? tests : NULL;
    result->combination_count = (size_t)count;
    result->combinations = count > 0 ? combinations : NULL;
    return check_memory(work);
}

static bool is_asked(const model *parsed) {
    return parsed->terms->asked.test_count + parsed->terms->asked.combination_count > 0;
}

static const option_row OPTIONS[] = {
    {"test", "HYPOTHESIS", "a joint Wald test: 'a = b, c = 0', or a pattern", set_list, BY_NAME},
    {"combine", "EXPR", "an expression in the coefficients, perhaps NAME:=EXPR", set_list, BY_NAME},
    {0}};

const method HYPOTHESES = {AFTER_STAGE, .options = OPTIONS, .is_asked = is_asked,
                           .reads_only_estimates = true, .run = test_hypotheses};
