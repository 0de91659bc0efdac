/* --describe has no formula of the user's, so the plan asks here for the one that stands in for it. */
#ifndef FEREG_METHODS_SUMMARIES_DESCRIBE_H
#define FEREG_METHODS_SUMMARIES_DESCRIBE_H

#include "base/option.h"
#include "frame/frame.h"

/* With --describe, replaces the empty formula by one in `memory`, and refuses any other. */
fereg_status formula_to_describe(const model_options *options, const char **formula, region **memory,
                                 fereg_error *error);

/* Completes the result of a column whose sample is empty. */
void describe_no_values(const regressor *column, fereg_result *result);

#endif
