#include "methods/testing/instruments.h"

#include "methods/testing/anderson_rubin.h"
#include "stats/decompose.h"
#include "stats/distributions.h"

#include <math.h>

/* With moments m, their covariance S and their derivatives A, two-step GMM leaves J = m'N (N'SN)^-1 N'm,
 * where N spans all that is orthogonal to A. So J is a Wald test on the directions among the excluded
 * instruments that no first stage takes, and needs no second estimate. Under iid errors it is Sargan's. */
static fereg_status test_overidentification(const first_stages *stages, fereg_iv_tests *tests) {
    const fitted_model *fit = stages->fit;
    algebra *memory = fit->work->scratch;
    int df = tests->overidentification_df = stages->excluded_recipe.rows - stages->endogenous.columns;
    /* Two-step GMM inverts S, which G clusters or periods make of rank G at most. */
    if (df == 0 || fit->is_perfect || fit->is_all_rounding ||
        has_too_few_groups(&fit->rule, stages->excluded_recipe.rows - 1))
        return FEREG_OK;
    matrix spare =
        orthogonal_complement(memory, product(memory, stages->excluded_coordinates, stages->endogenous));
    projection on = {fit->rss, fit->solved.regressors.kept.count, fit->solved.instruments.kept,
                     product(memory, spare, stages->excluded_recipe)};
    auxiliary_fit moments = {
        .values = product(memory, spare, column_of(stages->excluded_coordinates, fit->work->outcome)),
        .rss = fit->rss};
    TRY(coordinate_covariance(fit->work, &fit->rule, &on, &moments.covariance));
    double f = auxiliary_f(fit, moments) * small_sample_factor(fit->work, &fit->rule, on.regressors);
    tests->overidentification = f * df;
    tests->overidentification_p_value = f_p_value(f, df, INFINITY);
    return FEREG_OK;
}

/* Orthonormal vectors, as rows of weights on the request's columns, that span what the exogenous regressors
 * leave of the endogenous ones, and then of their fits. A fit that adds nothing has no vector, as where
 * schooling and experience add up to age, and that is an instrument. */
static matrix span_with_fits(const first_stages *stages) {
    const estimation *work = stages->fit->work;
    algebra *memory = work->scratch;
    int count = stages->endogenous.columns, size = work->products.rows;
    matrix left = residual_weights(memory, &stages->exogenous, stages->endogenous);
    matrix both = zero_matrix(memory, size, 2 * count), fits = block_of(both, 0, count, size, count);
    add_multiple(both, 1, left);
    add_multiple(fits, 1, left);
    add_multiple(fits, -1, residual_weights(memory, &stages->fit->solved.instruments, stages->endogenous));
    matrix rows = transposed(memory, both), products = sandwich(memory, rows, work->products);
    double *least = algebra_alloc(memory, 2 * count, sizeof *least);
    for (int i = count; least && i < 2 * count; i++)
        least[i] = COLLINEAR_SHARE * CELL(products, i, i);
    basis span = find_basis(memory, products, all_columns(memory, 2 * count), (rank_rule){.least = least});
    return product(memory, span.recipe, transposed(memory, picked_columns(memory, both, span.kept)));
}

/* The instruments, and then the endogenous regressors. */
static column_list all_but_the_outcome(const first_stages *stages) {
    const regression *solved = &stages->fit->solved;
    column_list list = {.at =
                            algebra_alloc(stages->fit->work->scratch, stages->endogenous.rows, sizeof(int))};
    for (int i = 0; list.at && i < solved->instruments.kept.count; i++)
        list.at[list.count++] = solved->instruments.kept.at[i];
    for (int i = solved->exogenous_count; list.at && i < solved->regressors.kept.count; i++)
        list.at[list.count++] = solved->regressors.kept.at[i];
    return list;
}

/* Beside the endogenous regressors, their first-stage residuals span what their fits do. */
static fereg_status test_endogeneity(const first_stages *stages, fereg_iv_tests *tests) {
    const fitted_model *fit = stages->fit;
    algebra *memory = fit->work->scratch;
    int count = stages->endogenous.columns;
    matrix vectors = span_with_fits(stages);
    if (vectors.rows <= count) {
        ADD_NOTE(fit->work, FEREG_WARNING,
                 "the test of endogeneity has no statistic: the instruments fit the regressors exactly");
        return FEREG_OK;
    }
    matrix residual = residual_weights(memory, &stages->exogenous, outcome_weights(fit->work));
    matrix coordinates = product(memory, vectors, product(memory, fit->work->products, residual));
    add_multiple(residual, -1, product(memory, transposed(memory, vectors), coordinates));

    projection on = {.regressors = stages->exogenous.kept.count + vectors.rows,
                     .columns = all_but_the_outcome(stages)};
    on.vectors = picked_columns(memory, rows_from(vectors, count), on.columns);
    auxiliary_fit augmented = {.values = rows_from(coordinates, count)};
    TRY(fit_auxiliary(fit, on, residual, &augmented));
    tests->endogeneity_f = fit->is_perfect ? NAN : auxiliary_f(fit, augmented);
    if (isnan(tests->endogeneity_f))
        explain_missing_test(fit, "the test of endogeneity", on.vectors.rows, "first-stage residuals");
    tests->endogeneity_p_value =
        f_p_value(tests->endogeneity_f, on.vectors.rows, residual_df(fit->work, &fit->rule, on.regressors));
    return FEREG_OK;
}

/* Montiel Olea and Pflueger's, which on orthonormal instruments is |pi|^2 / trace V. */
static double effective_f(const fitted_model *fit, auxiliary_fit first_stage) {
    double variance = trace_of(first_stage.covariance);
    return variance > rounding_variance(fit->work, &fit->rule, first_stage.rss)
               ? sum_of_squares(first_stage.values) / variance
               : NAN;
}

static fereg_status run_all_tests(first_stages *stages, fereg_result *result) {
    fereg_iv_tests *tests = algebra_alloc(stages->fit->work->lasting, 1, sizeof *tests);
    TRY(check_memory(stages->fit->work));
    result->iv_tests = tests;
    tests->overidentification = tests->overidentification_p_value = NAN;
    tests->endogeneity_f = tests->endogeneity_p_value = NAN;
    tests->anderson_rubin_f = tests->anderson_rubin_p_value = tests->effective_f = NAN;
    TRY(test_overidentification(stages, tests));
    if (tests->overidentification_df > 0)
        explain_if_missing(stages, tests->overidentification, "the test of overidentification");
    TRY(test_endogeneity(stages, tests));
    TRY(test_first_stages(stages, result));
    tests->has_one_endogenous = stages->endogenous.columns == 1;
    if (!tests->has_one_endogenous)
        return FEREG_OK;
    tests->effective_f = effective_f(stages->fit, stages->last);
    explain_if_missing(stages, tests->effective_f, "the effective F");
    TRY(anderson_rubin(stages, tests));
    explain_if_missing(stages, tests->anderson_rubin_f, "Anderson and Rubin's test");
    return FEREG_OK;
}

fereg_status test_instruments(const fitted_model *fit, fereg_result *result) {
    result->first_stage = NULL;
    result->first_stage_count = 0;
    result->kleibergen_paap_f = NAN;
    if (fit->solved.regressors.kept.count == fit->solved.exogenous_count)
        return FEREG_OK;
    first_stages stages = describe_first_stages(fit);
    return fit->work->request->options->iv_tests ? run_all_tests(&stages, result)
                                                 : test_first_stages(&stages, result);
}
