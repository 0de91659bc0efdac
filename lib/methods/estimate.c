/* One model, from its demeaned columns to its result. By the theorem of Frisch, Waugh and Lovell, regressing
 * the demeaned columns on each other gives the coefficients and residuals of the model with a dummy for every
 * level. Only the count of parameters differs, which linear/absorbed.c supplies.
 *
 * The prepared problem keeps one residual at a time. The tests of instruments replace it with their own, and
 * so come last. */
#include "methods/estimate.h"

#include "methods/linear/absorbed.h"
#include "methods/linear/inference.h"
#include "methods/resampling/bootstrap.h"
#include "methods/resampling/jackknife.h"
#include "methods/testing/hypotheses.h"
#include "methods/testing/instruments.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

struct estimate {
    algebra memory;
    region *texts;
    prepared_problem *prepared;
    combination residual;
    double *column_coefficients;
};

static fereg_status describe_sample(estimation *work, absorbed_parameters *absorbed, fereg_result *result) {
    const estimate_request *request = work->request;
    int effect_count = request->problem->effect_count;
    fereg_fixed_effect *effects = algebra_alloc(work->lasting, effect_count, sizeof *effects);
    fereg_cluster *clusters = algebra_alloc(work->lasting, request->cluster_count, sizeof *clusters);
    TRY(check_memory(work));
    TRY(count_absorbed(work, effects, absorbed));
    for (int way = 0; way < request->cluster_count; way++)
        clusters[way] =
            (fereg_cluster){request->cluster_names[way], prepared_facts(request->prepared)->clusters[way]};
    result->n_obs = work->observations;
    result->df_absorbed = absorbed->charged;
    result->fixed_effects = effects;
    result->fixed_effect_count = (size_t)effect_count;
    result->clusters = clusters;
    result->cluster_count = (size_t)request->cluster_count;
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

static fereg_status find_rss(estimation *work, const regression *solved, estimate *fit, double *rss) {
    fit->residual = combine_columns(work, work->lasting, solved->residual);
    if (solved->regressors.kept.count > 0)
        return form_residual(work, fit->residual, rss);
    *rss = CELL(work->products, work->outcome, work->outcome);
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

/* The prepared problem's kept residual must be the model's. */
static fereg_status find_covariance(fitted_model *fit, fereg_result *result) {
    const regression *solved = &fit->solved;
    projection on_scores = {fit->rss, solved->regressors.kept.count, solved->instruments.kept,
                            solved->scores};
    fit->is_perfect = is_perfect_fit(fit->work, solved, fit->rss);
    fit->rounding = fit->is_perfect ? 0 : rounding_variance(fit->work, &fit->rule, fit->rss);
    fit->df = residual_df(fit->work, &fit->rule, on_scores.regressors);
    result->vcov_type = fit->rule.type;
    result->lag = fit->rule.lag;
    result->df_residual = isfinite(fit->df) ? (int64_t)fit->df : 0;
    if (fit->rule.type == FEREG_VCOV_JACKKNIFE)
        return jackknife(fit);
    return coordinate_covariance(fit->work, &fit->rule, &on_scores, &fit->covariance);
}

static fereg_status fit_model(estimation *work, estimate *made, fereg_result *result) {
    absorbed_parameters absorbed;
    fitted_model fit = {.work = work};
    made->column_coefficients = algebra_alloc(work->lasting, work->request->column_count, sizeof(double));
    TRY(begin_estimation(work));
    TRY(describe_sample(work, &absorbed, result));
    TRY(choose_covariance(work, absorbed.charged, &fit.rule));
    TRY(solve_regression(work, &fit.solved));
    TRY(check_observations(&fit, absorbed));
    TRY(list_coefficients(work, &fit.solved, made->column_coefficients, &fit.listed, result));

    TRY(find_rss(work, &fit.solved, made, &fit.rss));
    TRY(find_covariance(&fit, result));
    TRY(infer_coefficients(&fit, result));
    describe_fit(work, fit.rss, absorbed.unclustered + fit.solved.regressors.kept.count, result);
    judge_accuracy(work, &fit.solved, fit.rss);

    TRY(test_hypotheses(&fit, result));
    TRY(bootstrap_coefficients(&fit, result));
    TRY(test_instruments(&fit, result));
    result->notes = work->notes.notes;
    result->note_count = work->notes.count;
    return check_memory(work);
}

fereg_status estimate_model(const estimate_request *request, fereg_result *result, estimate **made,
                            fereg_error *error) {
    *made = NULL;
    estimate *fit = calloc(1, sizeof *fit);
    if (!fit)
        return FAIL_NO_MEMORY(error);
    fit->prepared = request->prepared;
    fit->memory.pool = request->pool;
    algebra scratch = {.pool = request->pool};
    estimation work = {.request = request,
                       .error = error,
                       .scratch = &scratch,
                       .lasting = &fit->memory,
                       .texts = &fit->texts};
    fereg_result filled = *result; /* so that a failure leaves no pointer to freed memory */
    fereg_status status = fit_model(&work, fit, &filled);
    end_estimation(&work);
    algebra_release(&scratch, NULL);
    if (status != FEREG_OK) {
        estimate_free(fit);
        return status;
    }
    *result = filled;
    *made = fit;
    return FEREG_OK;
}

void estimate_free(estimate *fit) {
    if (!fit)
        return;
    algebra_release(&fit->memory, NULL);
    region_free(fit->texts);
    free(fit);
}

const double *estimate_column_coefficients(const estimate *fit) {
    return fit->column_coefficients;
}

fereg_status estimate_keep_residual(const estimate *fit, fereg_error *error) {
    double rss = 0;
    return prepared_set_residual(fit->prepared, fit->residual.columns, fit->residual.weights,
                                 fit->residual.count, &rss, error);
}
