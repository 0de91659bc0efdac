/* From demeaned columns to coefficients. By the theorem of Frisch, Waugh and Lovell, regressing
 * the demeaned columns on each other gives the coefficients and residuals of the model with a dummy for every
 * level. Only the count of parameters differs, which absorbed.c supplies. */
#include "methods/linear/least_squares.h"

#include "methods/convergence.h"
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
    result->df_absorbed = absorbed->charged;
    result->fixed_effects = effects;
    result->fixed_effect_count = (size_t)effect_count;
    result->clusters = clusters;
    result->cluster_count = (size_t)request->rows->dependence.cluster_count;
    result->components = 0;
    return effect_count < 2 ? FEREG_OK
                            : prepared_components(request->prepared, 0, 1, &result->components, work->error);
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

static void describe_fit(const estimation *work, double rss, int64_t unclustered_parameters,
                         fereg_result *result) {
    rss = is_linear(work) ? rss : NAN; /* and so is all that follows from it */
    /* Weights that are no counts are scaled to a mean of 1, which puts the RMSE in the outcome's units. */
    result->rss = rss * ((double)work->observations / prepared_facts(work->request->prepared)->weight_sum);
    result->outcome_mean =
        is_linear(work) ? prepared_column_facts(work->request->columns[work->outcome].values)->mean : NAN;
    double spare = (double)(work->observations - unclustered_parameters);
    double unexplained = rss / loaded_squares(work, work->outcome), within = within_squares(work);
    bool has_within = work->request->problem->effect_count > 0 &&
                      within > NOISE_MARGIN * work->collinearity.noise[work->outcome];
    result->rmse = spare > 0 ? sqrt(result->rss / spare) : NAN;
    result->r2 = 1 - unexplained;
    result->r2_adjusted = spare > 0 ? 1 - unexplained * (double)(work->observations - 1) / spare : NAN;
    result->r2_within = has_within ? 1 - rss / within : NAN;
}

static fereg_status find_rss(model_fit *fit) {
    estimation *work = &fit->work;
    fit->residual = combine_columns(work, work->lasting, fit->model.solved.residual);
    if (fit->model.solved.regressors.kept.count > 0)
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
    TRY(choose_covariance(work, absorbed.charged, &fitted->rule));
    TRY(solve_regression(work, &fitted->solved));
    TRY(check_observations(fitted, absorbed));
    TRY(list_coefficients(work, &fitted->solved, fit->column_coefficients, &fitted->listed, &fit->result));
    TRY(find_rss(fit));
    prepare_inference(fitted);
    describe_fit(work, fitted->rss, absorbed.unclustered + fitted->solved.regressors.kept.count,
                 &fit->result);
    judge_accuracy(work, &fitted->solved, fitted->rss);
    return FEREG_OK;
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

const method LEAST_SQUARES = {ESTIMATOR_STAGE, .run = estimate};
