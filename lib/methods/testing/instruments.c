/* The tests of a model's instruments. Each is a Wald test in some auxiliary regression, under the model's own
 * kind of covariance. The instruments have an orthonormal basis, so a regression on them is a product with
 * that basis, and only its covariance takes a pass over the rows.
 *
 * - Strength: each first stage's F, the rank test of Kleibergen and Paap (2006, Journal of Econometrics
 *   133), and the effective F of Montiel Olea and Pflueger (2013, Journal of Business and Economic
 *   Statistics 31).
 * - Overidentification: Sargan's test, or the J of Hansen (1982, Econometrica 50).
 * - Endogeneity: the regression form of the test of Durbin, Wu and Hausman.
 * - The test and confidence set of Anderson and Rubin (1949, Annals of Mathematical Statistics 20). */
#include "formula/terms.h"
#include "methods/method.h"

#include "stats/decompose.h"
#include "stats/distributions.h"
#include "stats/eigen.h"

#include <assert.h>
#include <math.h>

/* Staiger and Stock's rule of thumb. */
#define WEAK_F 10

/* A regression's coordinates on some orthonormal vectors, and their covariance, of the model's kind. */
typedef struct {
    matrix values, covariance;
    double rss; /* NaN, and the covariance empty, if no degree of freedom is left */
} auxiliary_fit;

typedef struct {
    const fitted_model *fit;
    basis exogenous;   /* the first part of the instruments' basis */
    matrix endogenous; /* column i picks endogenous regressor i from the request's columns */
    /* The part of the instruments' basis that the excluded ones add. */
    matrix excluded_recipe, excluded_coordinates;
    auxiliary_fit last; /* the last endogenous regressor's, on that part, once it has been tested */
} first_stages;

/* ---- First stages ---- */

/* For a model with endogenous regressors. */
static first_stages describe_first_stages(const fitted_model *fit) {
    const basis *instruments = &fit->solved.instruments;
    column_list kept = fit->solved.regressors.kept;
    int exogenous = fit->solved.exogenous_count, size = fit->work->products.rows;
    assert(kept.count > exogenous);
    first_stages stages = {.fit = fit,
                           .exogenous = leading_basis(instruments, exogenous),
                           .endogenous = zero_matrix(fit->work->scratch, size, kept.count - exogenous),
                           .excluded_recipe = rows_from(instruments->recipe, exogenous),
                           .excluded_coordinates = rows_from(instruments->coordinates, exogenous)};
    for (int i = 0; i < stages.endogenous.columns; i++)
        CELL(stages.endogenous, kept.at[exogenous + i], i) = 1;
    return stages;
}

/* Sets the covariance and the RSS of a regression whose residual has these weights on the request's columns.
 * Like all that follows, it replaces the prepared problem's kept residual. */
static fereg_status fit_auxiliary(const fitted_model *fit, projection on, matrix residual,
                                  auxiliary_fit *made) {
    estimation *work = fit->work;
    made->rss = NAN;
    made->covariance = (matrix){0};
    if (fit->spare_rows <= on.regressors)
        return FEREG_OK;
    TRY(form_residual(work, combine_columns(work, work->scratch, residual), &on.rss));
    made->rss = on.rss;
    return coordinate_covariance(work, &fit->rule, &on, &made->covariance);
}

/* Regresses `target`, a combination of the request's columns, on the instruments, and gives its coordinates
 * on the excluded ones. */
static fereg_status fit_on_instruments(const first_stages *stages, matrix target, auxiliary_fit *made) {
    algebra *memory = stages->fit->work->scratch;
    const basis *instruments = &stages->fit->solved.instruments;
    projection on = {.regressors = instruments->kept.count,
                     .columns = instruments->kept,
                     .vectors = stages->excluded_recipe};
    made->values = product(memory, stages->excluded_coordinates, target);
    return fit_auxiliary(stages->fit, on, residual_weights(memory, instruments, target), made);
}

/* The Wald statistic that its coordinates vanish, over their number. */
static double auxiliary_f(const fitted_model *fit, auxiliary_fit tested) {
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

/* Warns, with the cause, if a statistic of the excluded instruments is NaN. */
static void explain_if_missing(const first_stages *stages, double statistic, const char *name) {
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
                 is_single && !has_option(work->request->options, "iv-tests")
                     ? "; --iv-tests gives the Anderson-Rubin set, which allows for that"
                     : "");
}

/* Sets the result's first_stage, first_stage_count and kleibergen_paap_f, and notes a weak one. */
static fereg_status test_first_stages(first_stages *stages, fereg_result *result) {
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
    if (count > 1) {
        TRY(kleibergen_paap(stages, &result->kleibergen_paap_f));
        explain_if_missing(stages, result->kleibergen_paap_f, "Kleibergen and Paap's F");
    } else {
        result->kleibergen_paap_f = tests[0].f_statistic;
    }
    note_weakness(work, result);
    return check_memory(work);
}

/* ---- Anderson and Rubin ----
 *
 * The test of b is that the instruments explain nothing of y - b e, and its level holds however weak they
 * are. The coordinates g of y - b e on the k excluded instruments are linear in b, and their covariance V is
 * quadratic, so three regressions give the test at every b. With c for the critical value of F, it accepts b
 * where g'V^-1 g <= k c, that is where k c V - g g' has no negative eigenvalue. So the set's ends are among
 * the 2k roots of that matrix's determinant. */

typedef struct {
    const fitted_model *fit;
    double base;            /* the b at which the residual is orthogonal to the first stage's */
    auxiliary_fit at_base;  /* of y - base e */
    auxiliary_fit per_unit; /* of e */
    matrix cross;           /* V(base + t) = V(base) - t cross + t^2 V(e) */
    double critical_value;
} test_family;

static fereg_status regress_difference(const first_stages *stages, double b, auxiliary_fit *made) {
    matrix target = outcome_weights(stages->fit->work);
    add_multiple(target, -b, stages->endogenous);
    return fit_on_instruments(stages, target, made);
}

/* The cross term comes by difference, from a sum of two residuals of equal length. */
static fereg_status regress_family(const first_stages *stages, test_family *family) {
    const estimation *work = stages->fit->work;
    algebra *memory = work->scratch;
    const basis *instruments = &stages->fit->solved.instruments;
    matrix left = transposed(memory, residual_weights(memory, instruments, stages->endogenous));
    matrix with_outcome = product(memory, left, column_of(work->products, work->outcome));
    TRY(check_memory(work));
    double squares = fmax(stages->last.rss, COLLINEAR_SHARE * sum_of_squares(stages->last.values));
    family->base = CELL(with_outcome, 0, 0) / squares;
    TRY(regress_difference(stages, family->base, &family->at_base));

    double distance = family->at_base.rss > 0 ? sqrt(family->at_base.rss / squares) : 1;
    auxiliary_fit aside;
    TRY(regress_difference(stages, family->base - distance, &aside));
    family->cross = aside.covariance;
    add_multiple(family->cross, -1, family->at_base.covariance);
    add_multiple(family->cross, -distance * distance, family->per_unit.covariance);
    scale_matrix(family->cross, 1 / distance);
    return FEREG_OK;
}

static auxiliary_fit regression_at(const test_family *family, double b) {
    algebra *memory = family->fit->work->scratch;
    double t = b - family->base;
    auxiliary_fit at = {copy_of(memory, family->at_base.values), copy_of(memory, family->at_base.covariance),
                        family->at_base.rss + t * t * family->per_unit.rss};
    add_multiple(at.values, -t, family->per_unit.values);
    add_multiple(at.covariance, -t, family->cross);
    add_multiple(at.covariance, t * t, family->per_unit.covariance);
    return at;
}

static double f_at(const test_family *family, double b) {
    algebra *memory = family->fit->work->scratch;
    const struct algebra_block *mark = memory->newest;
    double f = auxiliary_f(family->fit, regression_at(family, b));
    algebra_release(memory, mark);
    return f;
}

/* k c V - g g'. */
static matrix margin_of(const test_family *family, auxiliary_fit at) {
    algebra *memory = family->fit->work->scratch;
    matrix margin = product(memory, at.values, transposed(memory, at.values));
    scale_matrix(margin, -1);
    add_multiple(margin, at.values.rows * family->critical_value, at.covariance);
    return margin;
}

/* The roots s of the determinant at b = centre + s unit. */
static matrix find_ends(const test_family *family, double centre, double unit) {
    matrix constant = margin_of(family, regression_at(family, centre));
    matrix quadratic = margin_of(family, family->per_unit);
    matrix linear = margin_of(family, regression_at(family, centre + unit));
    scale_matrix(quadratic, unit * unit);
    add_multiple(linear, -1, constant);
    add_multiple(linear, -1, quadratic);
    return singular_points(family->fit->work->scratch, constant, linear, quadratic);
}

static double point_between(double low, double high) {
    if (isinf(low))
        return isinf(high) ? 0 : high - 1 - fabs(high);
    return isinf(high) ? low + 1 + fabs(low) : (low + high) / 2;
}

/* Around the estimate and in about its standard errors, the polynomial's three matrices are of one size. */
static fereg_status find_set(const test_family *family, double centre, fereg_iv_tests *tests) {
    estimation *work = family->fit->work;
    double unit =
        sqrt(fabs(trace_of(regression_at(family, centre).covariance)) /
             (sum_of_squares(family->per_unit.values) + fabs(trace_of(family->per_unit.covariance))));
    matrix ends = find_ends(family, centre, unit);
    fereg_interval *set = algebra_alloc(work->lasting, ends.rows + 1, sizeof *set);
    TRY(check_memory(work));
    if (!ends.cells)
        return FEREG_OK;
    size_t count = 0;
    bool was_accepted = false;
    for (int i = 0; i <= ends.rows; i++) {
        double low = i > 0 ? CELL(ends, i - 1, 0) : -INFINITY,
               high = i < ends.rows ? CELL(ends, i, 0) : INFINITY;
        bool is_accepted = f_at(family, centre + unit * point_between(low, high)) <= family->critical_value;
        if (is_accepted && !was_accepted)
            set[count++].low = centre + unit * low;
        if (is_accepted)
            set[count - 1].high = centre + unit * high;
        was_accepted = is_accepted;
    }
    tests->anderson_rubin_set = set;
    tests->anderson_rubin_count = count;
    return FEREG_OK;
}

/* Sets the test of b = 0 and the set of accepted b, for one endogenous regressor whose first stage has been
 * tested. Where the statistic is undefined, so is the set, and it stays NULL. */
static fereg_status anderson_rubin(const first_stages *stages, fereg_iv_tests *tests) {
    const fitted_model *fit = stages->fit;
    if (isnan(stages->last.rss))
        return FEREG_OK;
    double count = stages->excluded_recipe.rows;
    double df = residual_df(&fit->rule, fit->solved.instruments.kept.count);
    test_family family = {.fit = fit,
                          .per_unit = stages->last,
                          .critical_value = f_critical_value(significance_of(fit->work), count, df)};
    TRY(regress_family(stages, &family));
    tests->anderson_rubin_f = f_at(&family, 0);
    tests->anderson_rubin_p_value = f_p_value(tests->anderson_rubin_f, count, df);
    if (isnan(tests->anderson_rubin_f))
        return FEREG_OK;
    column_list kept = fit->solved.regressors.kept;
    return find_set(&family, -CELL(fit->solved.residual, kept.at[kept.count - 1], 0), tests);
}

/* ---- Overidentification and endogeneity ---- */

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
                     .vectors = product(memory, spare, stages->excluded_recipe)};
    auxiliary_fit moments = {
        .values = product(memory, spare, column_of(stages->excluded_coordinates, fit->work->outcome)),
        .rss = fit->rss};
    TRY(coordinate_covariance(fit->work, &fit->rule, &on, &moments.covariance));
    double f = auxiliary_f(fit, moments) * small_sample_factor(&fit->rule, on.regressors);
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
    basis spanned = find_basis(memory, products, all_columns(memory, 2 * count), (rank_rule){.least = least});
    return product(memory, spanned.recipe, transposed(memory, picked_columns(memory, both, spanned.kept)));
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
        f_p_value(tests->endogeneity_f, on.vectors.rows, residual_df(&fit->rule, on.regressors));
    return FEREG_OK;
}

/* ---- All tests ---- */

/* Montiel Olea and Pflueger's F, which on orthonormal instruments is |pi|^2 / trace V. */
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

/* The first stages' F statistics come with every model that has instruments, and the rest on request. */
static fereg_status test_instruments(model_fit *whole) {
    fitted_model fit = whole->model;
    if (fit.solved.regressors.kept.count == fit.solved.exogenous_count)
        return FEREG_OK;
    fit.rule = small_sample_rule(&fit);
    first_stages stages = describe_first_stages(&fit);
    return has_option(whole->request.options, "iv-tests") ? run_all_tests(&stages, &whole->result)
                                                          : test_first_stages(&stages, &whole->result);
}

static bool is_asked(const model *parsed) {
    return parsed->terms->endogenous.count > 0 || has_option(&parsed->options, "iv-tests");
}

static const option_row OPTIONS[] = {
    {"iv-tests", NULL, "overidentification, endogeneity, Anderson-Rubin, effective F", set_flag, BY_NAME},
    {0}};

const method INSTRUMENT_TESTS = {AFTER_STAGE, "--iv-tests",      OPTIONS,
                                 is_asked,    NEEDS_INSTRUMENTS, .run = test_instruments};
