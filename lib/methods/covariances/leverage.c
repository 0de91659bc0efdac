/* HC2 and HC3 (MacKinnon and White, 1985, Journal of Econometrics 29). A row with the leverage h pulls the
 * fit towards itself, so that under iid errors its residual keeps only 1 - h of the variance. HC2 is the
 * robust covariance with each squared residual divided by 1 - h, and HC3 divides by the square of that.
 * Neither has a small-sample factor. The leverages, which count the effects, are found in
 * solve/leverage.c. */
#include "methods/method.h"

#include "base/settings.h"
#include "formula/terms.h"
#include "solve/leverage.h"
#include "solve/rank.h"

#include <float.h>
#include <inttypes.h>

static const char *name_of_kind(const model *parsed) {
    return VCOV_NAMES[parsed->options.vcov];
}

static double error_of_columns(const estimation *work, column_list columns) {
    double error = work->request->solving.precision == FEREG_SINGLE ? FLT_EPSILON : 0;
    for (int i = 0; i < columns.count; i++)
        error =
            fmax(error, prepared_column_facts(work->given->columns[columns.at[i]].values)->error_estimate);
    return error;
}

/* Later methods read the kept residual, so it is formed again at the end. */
static fereg_status find_covariance(model_fit *fit) {
    estimation *work = &fit->work;
    const basis *spanned = &fit->model.solved.regressors;
    if (spanned->kept.count == 0 && !conventions_of(work)->reports_constant)
        return sum_sandwich(&fit->model);
    const regressor_basis kept = {values_of(work, spanned->kept), spanned->recipe.cells, spanned->kept.count,
                                  (int)spanned->recipe.stride, error_of_columns(work, spanned->kept)};
    TRY(check_memory(work));
    TRY(prepared_find_leverage(fit->request.prepared, work->error));
    TRY(prepared_inflate_residual(fit->request.prepared, kept, fit->model.rule.type == FEREG_VCOV_HC2,
                                  work->error));
    TRY(sum_sandwich(&fit->model));
    double rss;
    return form_residual(work, fit->residual, &rss);
}

static fereg_status check_size(model_fit *fit) {
    if (fit->request.problem->effect_count < 2)
        return FEREG_OK;
    const int64_t count = count_other_parameters(fit->request.prepared, (term_set){~(effect_set)0, true});
    if (count <= MOST_INVERTED)
        return FEREG_OK;
    return FAIL(
        &fit->error, FEREG_BAD_DATA,
        "--vcov %s takes up to 5,000 parameters outside the largest effect, and this model has %" PRId64
        "; use --vcov robust or --cluster",
        name_of_kind(fit->parsed), count);
}

/* Stata's leverage under analytic and probability weights lacks the row's own weight. */
static bool differs_from_stata(const model *parsed) {
    const char *command = parsed->options.conventions.command;
    return command && (strcmp(command, "regress") == 0 || strcmp(command, "areg") == 0) &&
           parsed->terms->weights && parsed->options.weight_type != FREQUENCY_WEIGHTS;
}

static fereg_status check_model(const model *parsed, fereg_error *error) {
    if (differs_from_stata(parsed))
        return FAIL(error, FEREG_BAD_USAGE,
                    "under these weights Stata's %s is another estimator than fereg's, which is R's; write a "
                    "formula with --weights and --vcov",
                    name_of_kind(parsed));
    if (parsed->options.family == FEREG_GAUSSIAN && parsed->terms->endogenous.count == 0)
        return FEREG_OK;
    return FAIL(
        error, FEREG_BAD_USAGE, "--vcov %s is for least squares, and this model has %s; use --vcov robust",
        name_of_kind(parsed), parsed->terms->endogenous.count > 0 ? "instruments" : "another --family");
}

static bool is_asked(const model *parsed) {
    return uses_leverage(parsed->options.vcov);
}

const method LEVERAGE = {COVARIANCE_STAGE, .is_asked = is_asked, .check = check_model,
                         .check_sample = check_size, .run = find_covariance};
