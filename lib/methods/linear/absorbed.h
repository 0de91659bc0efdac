/* How many parameters the fixed effects stand for, by reghdfe's rule or by fixest's. */
#ifndef FEREG_METHODS_LINEAR_ABSORBED_H
#define FEREG_METHODS_LINEAR_ABSORBED_H

#include "methods/linear/request.h"

typedef struct {
    int64_t charged;     /* an effect nested in a cluster variable is nearly free */
    int64_t unclustered; /* the count as it would be without clusters */
} absorbed_parameters;

/* Also describes each effect, in an array that the caller owns. Fails only if the prepared problem does. */
fereg_status count_absorbed(const estimate_request *request, fereg_fixed_effect *effects,
                            absorbed_parameters *count, fereg_error *error);

#endif
