#include "methods/testing/first_stage.h"

#include "stats/decompose.h"

#include <assert.h>
#include <math.h>

/* Staiger and Stock's rule of thumb. */
#define WEAK_F 10

first_stages describe_first_stages(const fitted_model *fit) {
    const basis *instruments = &fit->solved.instruments;
    column_list kept = fit->solved.regressors.kept;
    int exogenous = fit->solved.exogenous_count, size = fit->work->products.rows;
    assert(kept.count > exogenous);
    first_stages stages = {.fit = fit,
                           .exogenous = {{instruments->kept.at, exogenous},
                                         block_of(instruments->recipe, 0, 0, exogenous, exogenous),
                                         block_of(instruments->coordinates, 0, 0, exogenous, size)},
                           .endogenous = zero_matrix(fit->work->scratch, size, kept.count - exogenous),
                           .excluded_recipe = rows_from(instruments->recipe, exogenous),
                           .excluded_coordinates = rows_from(instruments->coordinates, exogenous)};
    for (int i = 0; i < stages.endogenous.columns; i++)
        CELL(stages.endogenous, kept.at[exogenous + i], i) = 1;
    return stages;
}

fereg_status fit_auxiliary(const fitted_model *fit, projection on, matrix residual, auxiliary_fit *made) {
    estimation *work = fit->work;
    made->rss = NAN;
    made->covariance = (matrix){0};
    if (fit->spare_rows <= on.regressors)
        return FEREG_OK;
    TRY(form_residual(work, combine_columns(work, work->scratch, residual), &on.rss));
    made->rss = on.rss;
    return coordinate_covariance(work, &fit->rule, &on, &made->covariance);
}

fereg_status fit_on_instruments(const first_stages *stages, matrix target, auxiliary_fit *made) {
    algebra *memory = stages->fit->work->scratch;
    const basis *instruments = &stages->fit->solved.instruments;
    projection on = {.regressors = instruments->kept.count,
                     .columns = instruments->kept,
                     .vectors = stages->excluded_recipe};
    made->values = product(memory, stages->excluded_coordinates, target);
    return fit_auxiliary(stages->fit, on, residual_weights(memory, instruments, target), made);
}

double auxiliary_f(const fitted_model *fit, auxiliary_fit tested) {
    return wald_f(fit->work->scratch, &fit->rule, tested.values, tested.covariance,
                  rounding_variance(fit->work, &fit->rule, tested.rss));
}

/* Rows that make, from the request's columns, combinations of the endogenous regressors which are
 * orthonormal once the exogenous regressors are removed. */
static matrix standardised_endogenous(const first_stages *stages) {
    const estimation *work = stages->fit->work;
    algebra *memory = work->scratch;
    matrix left = transposed(memory, residual_weights(memory, &stages->exogenous, stages->endogenous));
    basis standard = find_full_basis(memory, sandwich(memory, left, work->products), 0);
    return standard.kept.count == left.rows
               ? product(memory, standard.recipe, transposed(memory, stages->endogenous))
               : (matrix){0};
}

/* The rk Wald test that the first-stage coefficients of p regressors have rank p - 1. Its weakest
 * combination of the regressors is the last canonical variate; the test asks whether the instruments explain
 * that one in any direction that the p - 1 stronger ones have not taken. */
static fereg_status kleibergen_paap(const first_stages *stages, double *f) {
    algebra *memory = stages->fit->work->scratch;
    matrix standard = standardised_endogenous(stages);
    if (standard.rows == 0)
        return FEREG_OK;
    matrix fits = product(memory, stages->excluded_coordinates, transposed(memory, standard));
    matrix variates = eigenvectors(memory, product(memory, transposed(memory, fits), fits));
    matrix taken = product(memory, fits, transposed(memory, rows_from(variates, 1)));
    matrix directions = orthogonal_complement(memory, taken);
    auxiliary_fit weakest;
    TRY(fit_on_instruments(stages, transposed(memory, product(memory, row_of(variates, 0), standard)),
                           &weakest));
    if (isnan(weakest.rss))
        return FEREG_OK;
    weakest.values = product(memory, directions, weakest.values);
    weakest.covariance = sandwich(memory, directions, weakest.covariance);
    /* ivreg2 divides by all excluded instruments. */
    *f = auxiliary_f(stages->fit, weakest) * directions.rows / directions.columns;
    return FEREG_OK;
}

void explain_if_missing(const first_stages *stages, double statistic, const char *name) {
    const fitted_model *fit = stages->fit;
    if (!isnan(statistic))
        return;
    if (fit->spare_rows <= fit->solved.instruments.kept.count)
        ADD_NOTE(fit->work, FEREG_WARNING, "%s has no statistic: the instruments leave no degree of freedom",
                 name);
    else
        explain_missing_test(fit, name, stages->excluded_recipe.rows, "instruments");
}

static void note_weakness(estimation *work, const fereg_result *result) {
    bool is_single = result->first_stage_count == 1;
    if (result->kleibergen_paap_f < WEAK_F)
        ADD_NOTE(work, FEREG_NOTE, "the instruments are weak: %s F is %.3g, under %d%s",
                 is_single ? "the first stage's" : "Kleibergen and Paap's", result->kleibergen_paap_f, WEAK_F,
                 is_single && !work->request->options->iv_tests
                     ? "; --iv-tests gives the Anderson-Rubin set, which allows for that"
                     : "");
}

fereg_status test_first_stages(first_stages *stages, fereg_result *result) {
    estimation *work = stages->fit->work;
    int count = stages->endogenous.columns;
    const int *columns = stages->fit->solved.regressors.kept.at + stages->exogenous.kept.count;
    fereg_first_stage *tests = algebra_alloc(work->lasting, count, sizeof *tests);
    TRY(check_memory(work));
    const struct algebra_block *mark = work->scratch->newest;
    for (int i = 0; i < count; i++) {
        algebra_release(work->scratch, mark);
        TRY(fit_on_instruments(stages, column_of(stages->endogenous, i), &stages->last));
        tests[i] = (fereg_first_stage){name_of(work, columns[i]), auxiliary_f(stages->fit, stages->last)};
        explain_if_missing(stages, tests[i].f_statistic, "the first stage's F");
    }
    result->first_stage = tests;
    result->first_stage_count = (size_t)count;
    if (count > 1)
        TRY(kleibergen_paap(stages, &result->kleibergen_paap_f));
    else
        result->kleibergen_paap_f = tests[0].f_statistic;
    if (count > 1)
        explain_if_missing(stages, result->kleibergen_paap_f, "Kleibergen and Paap's F");
    note_weakness(work, result);
    return check_memory(work);
}
