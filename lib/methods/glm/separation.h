/* Rows that the model can fit ever better by sending their linear predictor to infinity. They tell nothing
 * about the other rows' estimates, and while they stay the likelihood has no maximum. */
#ifndef FEREG_METHODS_GLM_SEPARATION_H
#define FEREG_METHODS_GLM_SEPARATION_H

#include "base/option.h"
#include "methods/linear/request.h"
#include "solve/on_device.h"

typedef enum { SEPARATION_ALL, SEPARATION_EFFECTS, SEPARATION_NONE } separation_rule;

static inline separation_rule separation_of(const model_options *options) {
    return (separation_rule)option_number(options, "separation", SEPARATION_ALL);
}

/* Drops them as the model's options say, with the singletons that this makes, until none is left. If any go,
 * the request's prepared problem becomes `*subset`, which the caller frees, also after a failure. `*seen`
 * gets the rows that are left, in arrays of `owner`, which holds nothing else.
 *
 * `known` is absent in the first call. Later it flags rows of `*seen` that a fit has found separated. */
fereg_status drop_separated_rows(estimate_request *asked, prepared_problem **subset, scope *owner,
                                 observed_rows *seen, ints known, fereg_error *error);

#endif
