/* The default estimator, from demeaned columns to a result. regression.c finds the coefficients, which are
 * those of the model with a dummy for every level, and absorbed.c counts the parameters of those dummies. The
 * rest is the measures of fit, under the conventions of the command that a Stata line names. */
#include "methods/linear/least_squares.h"

#include "base/numbers.h"
#include "methods/demeaning.h"
#include "methods/linear/absorbed.h"

#include <inttypes.h>
#include <math.h>

static fereg_status describe_sample(estimation *work, absorbed_parameters *absorbed, fereg_result *result) {
    const estimate_request *request = work->request;
    int effect_count = request->problem->effect_count;
    fereg_fixed_effect *effects = algebra_alloc(work->lasting, effect_count, sizeof *effects);
    fereg_cluster *clusters =
        algebra_alloc(work->lasting, request->rows->dependence.cluster_count, sizeof *clusters);
    TRY(check_memory(work));
    TRY(count_absorbed(work, effects, absorbed));
    for (int way = 0; way < request->rows->dependence.cluster_count; way++)
        clusters[way] = (fereg_cluster){request->rows->cluster_names[way],
                                        prepared_facts(request->prepared)->clusters[way]};
    result->n_obs = work->observations;
    result->fixed_effects = effects;
    result->fixed_effect_count = (size_t)effect_count;
    result->clusters = clusters;
    result->cluster_count = (size_t)request->rows->dependence.cluster_count;
    result->components = 0;
    return effect_count < 2 ? FEREG_OK
                            : prepared_components(request->prepared, 0, 1, &result->components, work->error);
}

/* Those of the effects that lie within the clusters. */
static int64_t count_nested_levels(const fereg_result *result) {
    int64_t levels = 0;
    for (size_t i = 0; i < result->fixed_effect_count; i++)
        levels += result->fixed_effects[i].nested ? result->fixed_effects[i].levels : 0;
    return levels;
}

/* The charge includes a constant in place of any nested effects. ivreghdfe does without it unless it is all
 * that is left, and so does reghdfe under Driscoll and Kraay's errors. Gives the parameters that the RMSE
 * allows for. */
static int64_t count_as_command(const estimation *work, const fereg_result *result,
                                absorbed_parameters *absorbed) {
    const command_conventions *conventions = conventions_of(work);
    const int64_t nested = count_nested_levels(result), others = absorbed->charged - (nested > 0);
    if (conventions->count == COUNT_AS_IVREGHDFE)
        return absorbed->charged = larger(others, 1);
    if (conventions->count != COUNT_AS_REGHDFE)
        return absorbed->unclustered;
    if (conventions->periods_are_clusters)
        absorbed->charged = others;
    return others + nested;
}

static fereg_status check_nesting(const estimation *work, const fereg_result *result) {
    if (!conventions_of(work)->needs_nesting || result->cluster_count == 0 ||
        prepared_facts(work->request->prepared)->effects->nested)
        return FEREG_OK;
    return FAIL(work->error, FEREG_BAD_DATA,
                "%s needs the panels of %s to be nested within the clusters, and %s splits some; areg and "
                "reghdfe allow that",
                conventions_of(work)->command, result->fixed_effects->name, result->clusters->name);
}

/* What the effects alone leave of the outcome. Slopes alone do not absorb the mean that centring took out,
 * so that is put back through the intercept's column. */
static double within_squares(const estimation *work) {
    int outcome = work->outcome;
    double sum = CELL(work->products, outcome, outcome), mean = shift_of(work, outcome);
    for (int j = 0; j < work->request->column_count; j++)
        if (role_of(work, j) == COLUMN_INTERCEPT)
            sum += mean * (2 * CELL(work->products, outcome, j) + mean * CELL(work->products, j, j));
    return sum;
}

/* The sum of squares that R2 is a share of has N - 1 degrees of freedom. Stata gives it N where it is not
 * about a constant of the model's own. */
static double adjusted_r2(const estimation *work, double unexplained, int64_t parameters) {
    const command_conventions *conventions = conventions_of(work);
    const bool lacks_constant =
        conventions->r2 == R2_PARTIALLED || (conventions->command && !work->request->problem->has_constant);
    const double spare = (double)(work->observations - parameters);
    return spare > 0 ? 1 - unexplained * (double)(work->observations - !lacks_constant) / spare : NAN;
}

/* `absorbed` counts the effects' parameters for the RMSE. */
static void describe_fit(const fitted_model *fit, int64_t absorbed, bool is_large_sample,
                         fereg_result *result) {
    const estimation *work = fit->work;
    const int64_t kept = fit->solved.regressors.kept.count;
    const double rss = is_linear(work) ? fit->rss : NAN; /* and so is all that follows from it */
    /* Weights that are no counts are scaled to a mean of 1, which puts the RMSE in the outcome's units. */
    result->rss = rss * ((double)work->observations / prepared_facts(work->request->prepared)->weight_sum);
    result->outcome_mean =
        is_linear(work) ? prepared_column_facts(work->request->columns[work->outcome].values)->mean : NAN;
    double spare = (double)(work->observations - (is_large_sample ? 0 : absorbed + kept));
    double unexplained = rss / loaded_squares(work, work->outcome), within = within_squares(work);
    bool has_within = work->request->problem->effect_count > 0 &&
                      within > NOISE_MARGIN * work->collinearity.noise[work->outcome];
    result->rmse = spare > 0 ? sqrt(result->rss / spare) : NAN;
    result->r2_within = has_within ? 1 - rss / within : NAN;
    const bool is_total = conventions_of(work)->r2 == R2_TOTAL;
    result->r2 = is_total ? 1 - unexplained : result->r2_within;
    result->r2_adjusted = is_total ? adjusted_r2(work, unexplained, absorbed + kept)
                                   : adjusted_r2(work, 1 - result->r2, fit->rule.absorbed + kept);
}

static fereg_status find_rss(model_fit *fit) {
    estimation *work = &fit->work;
    fit->residual = combine_columns(work, work->lasting, fit->model.solved.residual);
    if (fit->model.solved.regressors.kept.count > 0 || conventions_of(work)->reports_constant)
        return form_residual(work, fit->residual, &fit->model.rss);
    fit->model.rss = CELL(work->products, work->outcome, work->outcome);
    return FEREG_OK;
}

/* Effects that are nested in the clusters are free in the covariance's factor, but still use up rows. */
static fereg_status check_observations(fitted_model *fit, absorbed_parameters counted) {
    const estimation *work = fit->work;
    int64_t kept = fit->solved.regressors.kept.count, absorbed = counted.unclustered;
    if (work->observations <= absorbed + kept) /* the peers' counts can be too high */
        TRY(rank_of_effects(work, &absorbed));
    absorbed = larger(absorbed, counted.charged);
    fit->spare_rows = work->observations - absorbed;
    int64_t parameters = absorbed + kept;
    if (work->observations > parameters)
        return FEREG_OK;
    return FAIL(work->error, FEREG_BAD_DATA,
                "too few observations: %" PRId64 ", for %" PRId64 " parameters (%" PRId64
                " of them absorbed)",
                work->observations, parameters, absorbed);
}

/* All that any kind of covariance needs to know. */
static void prepare_inference(fitted_model *fit) {
    fit->is_perfect = is_perfect_fit(fit->work, &fit->solved, fit->rss);
    fit->rounding = fit->is_perfect ? 0 : rounding_variance(fit->work, &fit->rule, fit->rss);
    fit->df = residual_df(&fit->rule, fit->solved.regressors.kept.count);
}

fereg_status solve_least_squares(model_fit *fit) {
    estimation *work = &fit->work;
    fitted_model *fitted = &fit->model;
    absorbed_parameters absorbed;
    fit->column_coefficients = algebra_alloc(work->lasting, work->request->column_count, sizeof(double));
    TRY(begin_estimation(work));
    TRY(describe_sample(work, &absorbed, &fit->result));
    TRY(check_nesting(work, &fit->result));
    const int64_t in_rmse = count_as_command(work, &fit->result, &absorbed);
    const bool is_large_sample = conventions_of(work)->is_large_sample && !fit->is_derived;
    fit->result.df_absorbed = absorbed.charged;
    TRY(choose_covariance(work, absorbed.charged, &fitted->rule));
    fitted->rule.dof = is_large_sample ? DOF_NONE : fitted->rule.dof;
    fitted->rule.charges_for_nesting = fitted->rule.ways > 0 && count_nested_levels(&fit->result) > 0;
    TRY(solve_regression(work, &fitted->solved));
    TRY(check_observations(fitted, absorbed));
    TRY(list_coefficients(work, &fitted->solved, fit->column_coefficients, &fitted->listed, &fit->result));
    TRY(find_rss(fit));
    prepare_inference(fitted);
    describe_fit(fitted, in_rmse, is_large_sample, &fit->result);
    if (fitted->is_perfect)
        ADD_NOTE(work, FEREG_WARNING, "the fit is perfect, so its errors are zero and it has no tests");
    return FEREG_OK;
}

fereg_status refine_least_squares(model_fit *fit) {
    fitted_model *fitted = &fit->model;
    TRY(solve_regression(&fit->work, &fitted->solved));
    TRY(list_coefficients(&fit->work, &fitted->solved, fit->column_coefficients, &fitted->listed,
                          &fit->result));
    return find_rss(fit);
}

static fereg_status estimate(model_fit *fit) {
    estimate_request *request = &fit->request;
    const matrix products = zero_matrix(&fit->scratch, request->column_count, request->column_count);
    TRY(check_memory(&fit->work));
    TRY(fit->solver->demean(fit->solver, fit, products.cells));
    request->products = products.cells;
    TRY(report_progress(fit->context, (fereg_progress){.phase = "estimate", .fraction = NAN}, &fit->error));
    TRY(check_convergence(fit->columns, request->column_count, &request->solving, &fit->result.solver,
                          &fit->error));
    return solve_least_squares(fit);
}

const method LEAST_SQUARES = {ESTIMATOR_STAGE, .run = estimate, .refine = refine_least_squares};
