/* The usual standard errors: iid, robust, clustered, or correlated over time. The formulas are in
 * linear/covariance.c, since the tests of instruments use them too. */
#include "methods/method.h"

#include <inttypes.h>

enum { FEW_CLUSTERS = 30 };

static bool could_resample(const fitted_model *fit) {
    return fit->rule.ways == 1 && fit->rule.is_linear && fit->listed.count > 0 &&
           fit->solved.exogenous_count == fit->solved.regressors.kept.count;
}

static fereg_status find_covariance(model_fit *fit) {
    const int64_t clusters = fit->model.rule.groups;
    if (clusters < FEW_CLUSTERS && could_resample(&fit->model) && !fit->is_derived &&
        !has_option(fit->request.options, "bootstrap"))
        ADD_NOTE(&fit->work, FEREG_ADVICE,
                 "with only %" PRId64
                 " clusters, tests may reject too often; --bootstrap and --jackknife allow for that",
                 clusters);
    return sum_sandwich(&fit->model);
}

const method SANDWICH = {COVARIANCE_STAGE, .run = find_covariance};
