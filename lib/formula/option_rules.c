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
    require(in, !options->cluster || (asked != FEREG_VCOV_IID && !is_over_time(asked) && !is_conley),
            "--cluster and --vcov ask for different standard errors; give one of them");
    require(in, options->cluster || asked != FEREG_VCOV_CLUSTER, "clustered errors need --cluster");
    require(in, options->panel || !is_over_time(asked),
            "Driscoll-Kraay and Newey-West errors need --panel ID,TIME");
    require(in, options->weight_type != PROBABILITY_WEIGHTS || asked != FEREG_VCOV_IID,
            "probability weights imply robust errors, not --vcov iid");
    const bool is_weighted_family =
        options->family != FEREG_GAUSSIAN && options->weights && options->weight_type == ANALYTIC_WEIGHTS;
    const bool implies_robust =
        options->weight_type == PROBABILITY_WEIGHTS || options->family == FEREG_POISSON || is_weighted_family;
    options->is_vcov_implied = asked == FEREG_VCOV_DEFAULT && !options->cluster;
    if (options->cluster)
        options->vcov = FEREG_VCOV_CLUSTER;
    else if (asked == FEREG_VCOV_DEFAULT)
        options->vcov = implies_robust ? FEREG_VCOV_ROBUST : FEREG_VCOV_IID;
}

void settle_options(parser *in, model_options *options) {
    check_values(in, options);
    settle_vcov(in, options);
    if (options->dof == DOF_DEFAULT)
        options->dof = DOF_EXACT;
}
