/* How strong the excluded instruments are. */
#ifndef FEREG_ESTIMATE_FIRST_STAGE_H
#define FEREG_ESTIMATE_FIRST_STAGE_H

#include "estimate/linear/covariance.h"
#include "estimate/linear/regression.h"

/* Sets the result's first_stage, first_stage_count and kleibergen_paap_f, under the model's own kind of
 * covariance. Replaces the workspace's kept residual. */
fereg_status test_instruments(estimation *work, const covariance_rule *rule, const regression *solved,
                              fereg_result *result);

#endif
