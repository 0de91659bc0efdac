#include "formula/option_rules.h"

#include "base/vcov.h"

static void require(parser *in, bool holds, const char *complaint) {
    if (!holds)
        fail_at(in, -1, "%s", complaint);
}

static void check_values(parser *in, const model_options *options) {
    require(in, !options->has_lag || (options->lag >= 0 && options->lag <= MAX_LAG),
            "the lag of --vcov must be from 0 to 10000");
    require(in, options->weights || options->weight_type == ANALYTIC_WEIGHTS,
            "--weight-type needs --weights");
}

static void settle_vcov(parser *in, model_options *options) {
    const fereg_vcov asked = options->vcov;
    const bool is_conley = asked == FEREG_VCOV_CONLEY;
    options->jackknife |= asked == FEREG_VCOV_JACKKNIFE;
    require(in, !options->cluster || (asked != FEREG_VCOV_IID && !is_over_time(asked) && !is_conley),
            "--cluster and --vcov ask for different standard errors; give one of them");
    require(in, options->cluster || asked != FEREG_VCOV_CLUSTER, "clustered errors need --cluster");
    require(in, options->panel || !is_over_time(asked),
            "Driscoll-Kraay and Newey-West errors need --panel ID,TIME");
    require(in, !is_conley || (options->coordinates && options->conley_km > 0),
            "Conley's errors need --vcov conley:KM and --coordinates LAT,LON");
    require(in, options->weight_type != PROBABILITY_WEIGHTS || asked != FEREG_VCOV_IID,
            "probability weights imply robust errors, not --vcov iid");
    const bool is_weighted_family =
        options->family != FEREG_GAUSSIAN && options->weights && options->weight_type == ANALYTIC_WEIGHTS;
    const bool implies_robust =
        options->weight_type == PROBABILITY_WEIGHTS || options->family == FEREG_POISSON || is_weighted_family;
    options->is_vcov_implied = asked == FEREG_VCOV_DEFAULT && !options->cluster;
    if (options->cluster)
        options->vcov = options->jackknife ? FEREG_VCOV_JACKKNIFE : FEREG_VCOV_CLUSTER;
    else if (asked == FEREG_VCOV_DEFAULT)
        options->vcov = implies_robust ? FEREG_VCOV_ROBUST : FEREG_VCOV_IID;
}

static void settle_decomposition(parser *in, model_options *options) {
    require(in, !options->weights, "--decompose takes no weights");
    require(in, options->family == FEREG_GAUSSIAN, "--decompose is for linear models, not for this --family");
    require(in, options->connected != CONNECTED_LARGEST,
            "--decompose needs the leave-out set, not --connected largest");
    options->connected = CONNECTED_LEAVE_OUT;
}

void settle_options(parser *in, model_options *options) {
    check_values(in, options);
    settle_vcov(in, options);
    if (options->dof == DOF_DEFAULT)
        options->dof = DOF_EXACT;
    if (options->decompose)
        settle_decomposition(in, options);
}

static void check_resampling(parser *in, const char *option, const model_options *options,
                             const model_terms *terms) {
    if (terms->clusters.count != 1)
        fail_at(in, -1, "%s needs one-way --cluster", option);
    if (options->family != FEREG_GAUSSIAN)
        fail_at(in, -1, "%s is for linear models, not for this --family", option);
    if (terms->endogenous.count > 0)
        fail_at(in, -1, "%s is for least squares, and this model has instruments", option);
}

void check_options_against_terms(parser *in, const model_options *options, const model_terms *terms) {
    const bool has_instruments = terms->endogenous.count > 0;
    require(in, !has_instruments || options->family == FEREG_GAUSSIAN,
            "instruments are for linear models, not for Poisson, logit or probit");
    require(in, has_instruments || !options->iv_tests, "--iv-tests needs a model with instruments");
    if (options->jackknife)
        check_resampling(in, "--jackknife", options, terms);
    if (options->bootstrapped.count > 0)
        check_resampling(in, "--bootstrap", options, terms);
    if (options->connected != CONNECTED_ANY && terms->effect_count < 2)
        fail_at(in, -1, "%s needs two fixed effects, the workers and the firms",
                options->decompose ? "--decompose" : "--connected");
    for (int i = 0; options->decompose && i < terms->effect_count && i < 2; i++)
        if (terms->effects[i].slopes.count > 0)
            fail_at(in, -1, "--decompose needs workers and firms without slopes, not %s",
                    terms->effects[i].name);
}
