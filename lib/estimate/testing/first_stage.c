#include "estimate/testing/first_stage.h"

#include "estimate/algebra/decompose.h"

#include <math.h>

typedef struct {
    estimation *work;
    const covariance_rule *rule;
    const basis *instruments;
    int exogenous_count;
    /* Row i picks endogenous regressor i from the request's columns. */
    matrix endogenous;
    /* The part of the instruments' basis that the excluded ones add. */
    matrix excluded_recipe, excluded_coordinates;
} first_stages;

/* Regresses `target`, a combination of the request's columns, on the instruments, and tests that its
 * coordinates vanish along `directions`: orthonormal rows over the excluded instruments' basis. */
static fereg_status test_directions(const first_stages *stages, matrix target, matrix directions, double *f) {
    estimation *work = stages->work;
    algebra *memory = work->scratch;
    column_list columns = stages->instruments->kept;
    *f = NAN;
    if (work->observations <= stages->rule->absorbed + columns.count)
        return FEREG_OK;

    const struct algebra_block *mark = memory->newest;
    projection fit = {.regressors = columns.count,
                      .columns = columns,
                      .vectors = product(memory, directions, stages->excluded_recipe)};
    matrix residual = residual_weights(memory, stages->instruments, target), covariance;
    TRY(form_residual(work, combine_columns(work, memory, residual), &fit.rss));
    TRY(coordinate_covariance(work, stages->rule, &fit, &covariance));
    matrix values = product(memory, directions, product(memory, stages->excluded_coordinates, target));
    *f = wald_f(memory, stages->rule, values, covariance, fit.rss / (double)work->observations);
    algebra_release(memory, mark);
    return check_memory(work);
}

/* Rows that make, from the request's columns, combinations of the endogenous regressors which are
 * orthonormal once the exogenous regressors are removed. */
static matrix standardised_endogenous(const first_stages *stages) {
    algebra *memory = stages->work->scratch;
    matrix coordinates = stages->instruments->coordinates;
    matrix exogenous = block_of(coordinates, 0, 0, stages->exogenous_count, coordinates.columns);
    matrix explained = product(memory, stages->endogenous, transposed(memory, exogenous));
    matrix left = sandwich(memory, stages->endogenous, stages->work->products);
    matrix negated = transposed(memory, explained);
    scale_matrix(negated, -1);
    add_product(memory, explained, negated, left);
    basis standard = find_full_basis(memory, left, 0);
    return standard.kept.count == left.rows ? product(memory, standard.recipe, stages->endogenous)
                                            : (matrix){0};
}

/* The rk Wald test that the first-stage coefficients of p regressors have rank p - 1. Its weakest
 * combination of the regressors is the last canonical variate; the test asks whether the instruments explain
 * that one in any direction that the p - 1 stronger ones have not taken. */
static fereg_status kleibergen_paap(const first_stages *stages, double *f) {
    algebra *memory = stages->work->scratch;
    matrix standard = standardised_endogenous(stages);
    if (standard.rows == 0)
        return check_memory(stages->work);
    matrix fits = product(memory, stages->excluded_coordinates, transposed(memory, standard));
    matrix variates = eigenvectors(memory, product(memory, transposed(memory, fits), fits));
    matrix weakest = product(memory, block_of(variates, 0, 0, 1, variates.columns), standard);
    matrix taken = product(memory, fits, transposed(memory, rows_from(variates, 1)));
    matrix directions = orthogonal_complement(memory, taken);
    TRY(test_directions(stages, transposed(memory, weakest), directions, f));
    *f *= (double)directions.rows / directions.columns; /* ivreg2 divides by all excluded instruments */
    return FEREG_OK;
}

fereg_status test_instruments(estimation *work, const covariance_rule *rule, const regression *solved,
                              fereg_result *result) {
    int exogenous = solved->exogenous_count, count = solved->regressors.kept.count - exogenous;
    result->first_stage = NULL;
    result->first_stage_count = (size_t)count;
    result->kleibergen_paap_f = NAN;
    if (count == 0)
        return FEREG_OK;

    first_stages stages = {.work = work,
                           .rule = rule,
                           .instruments = &solved->instruments,
                           .exogenous_count = exogenous,
                           .endogenous = zero_matrix(work->scratch, count, work->products.rows),
                           .excluded_recipe = rows_from(solved->instruments.recipe, exogenous),
                           .excluded_coordinates = rows_from(solved->instruments.coordinates, exogenous)};
    matrix all_directions = scaled_identity(work->scratch, stages.excluded_recipe.rows, 1);
    fereg_first_stage *tests = algebra_alloc(work->lasting, count, sizeof *tests);
    TRY(check_memory(work));
    for (int i = 0; i < count; i++) {
        int column = solved->regressors.kept.at[exogenous + i];
        CELL(stages.endogenous, i, column) = 1;
        tests[i].endogenous = name_of(work, column);
        matrix target = transposed(work->scratch, block_of(stages.endogenous, i, 0, 1, work->products.rows));
        TRY(test_directions(&stages, target, all_directions, &tests[i].f_statistic));
    }
    result->first_stage = tests;
    if (count > 1)
        return kleibergen_paap(&stages, &result->kleibergen_paap_f);
    result->kleibergen_paap_f = tests[0].f_statistic;
    return FEREG_OK;
}
