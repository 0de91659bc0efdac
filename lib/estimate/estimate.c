#include "estimate/estimate.h"

#include "estimate/absorbed.h"
#include "estimate/first_stage.h"
#include "estimate/inference.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

struct estimate {
    algebra memory;
    workspace *space;
    combination residual;
    double *column_coefficients;
};

static fereg_status describe_sample(estimation *work, absorbed_parameters *absorbed, fereg_result *result) {
    const estimate_request *request = work->request;
    int effect_count = request->problem->effect_count;
    fereg_fixed_effect *effects = algebra_alloc(work->lasting, effect_count, sizeof *effects);
    fereg_cluster *clusters = algebra_alloc(work->lasting, request->cluster_count, sizeof *clusters);
    TRY(check_memory(work));
    TRY(count_absorbed(request, effects, absorbed, work->error));
    for (int way = 0; way < request->cluster_count; way++)
        clusters[way] =
            (fereg_cluster){request->cluster_names[way], workspace_facts(request->space)->clusters[way]};
    result->n_obs = work->observations;
    result->df_absorbed = absorbed->charged;
    result->fixed_effects = effects;
    result->fixed_effect_count = (size_t)effect_count;
    result->clusters = clusters;
    result->cluster_count = (size_t)request->cluster_count;
    return FEREG_OK;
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

static void describe_fit(const estimation *work, int64_t unclustered_parameters, fereg_result *result) {
    double spare = (double)(work->observations - unclustered_parameters);
    double unexplained = result->rss / loaded_squares(work, work->outcome), within = within_squares(work);
    bool has_within = work->request->problem->effect_count > 0 &&
                      within > NOISE_MARGIN * work->collinearity.noise[work->outcome];
    result->rmse = spare > 0 ? sqrt(result->rss / spare) : NAN;
    result->r2 = 1 - unexplained;
    result->r2_adjusted = spare > 0 ? 1 - unexplained * (double)(work->observations - 1) / spare : NAN;
    result->r2_within = has_within ? 1 - result->rss / within : NAN;
}

static fereg_status find_rss(estimation *work, const regression *solved, estimate *fit, double *rss) {
    fit->residual = combine_columns(work, work->lasting, solved->residual);
    if (solved->regressors.kept.count > 0)
        return form_residual(work, fit->residual, rss);
    *rss = CELL(work->products, work->outcome, work->outcome);
    return FEREG_OK;
}

static fereg_status fit_model(estimation *work, estimate *fit, fereg_result *result) {
    absorbed_parameters absorbed;
    covariance_rule rule;
    regression solved;
    fit->column_coefficients = algebra_alloc(work->lasting, work->request->column_count, sizeof(double));
    TRY(begin_estimation(work));
    TRY(describe_sample(work, &absorbed, result));
    TRY(choose_covariance(work, absorbed.charged, &rule));
    TRY(solve_regression(work, &solved));

    int regressors = solved.regressors.kept.count;
    if (work->observations <= absorbed.charged + regressors)
        return FAIL(work->error, FEREG_BAD_DATA,
                    "too few observations: %" PRId64 ", for %" PRId64 " parameters (%" PRId64
                    " of them absorbed)",
                    work->observations, absorbed.charged + regressors, absorbed.charged);
    result->vcov_type = rule.type;
    result->lag = rule.lag;
    result->df_residual = residual_df(work, &rule, regressors);

    TRY(test_instruments(work, &rule, &solved, result));
    TRY(find_rss(work, &solved, fit, &result->rss));
    TRY(infer_coefficients(work, &rule, &solved, fit->column_coefficients, result));
    describe_fit(work, absorbed.unclustered + regressors, result);
    judge_accuracy(work, &solved, result->rss);
    result->notes = work->notes;
    result->note_count = work->note_count;
    return check_memory(work);
}

fereg_status estimate_model(const estimate_request *request, fereg_result *result, estimate **made,
                            fereg_error *error) {
    *made = NULL;
    estimate *fit = calloc(1, sizeof *fit);
    if (!fit)
        return FAIL_NO_MEMORY(error);
    fit->space = request->space;
    algebra scratch = {.pool = request->pool};
    estimation work = {.request = request, .error = error, .scratch = &scratch, .lasting = &fit->memory};
    fereg_result filled = *result; /* so that a failure leaves no pointer to freed memory */
    fereg_status status = fit_model(&work, fit, &filled);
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
    free(fit);
}

const double *estimate_column_coefficients(const estimate *fit) {
    return fit->column_coefficients;
}

fereg_status estimate_keep_residual(const estimate *fit, fereg_error *error) {
    double rss = 0;
    return workspace_set_residual(fit->space, fit->residual.columns, fit->residual.weights,
                                  fit->residual.count, &rss, error);
}
