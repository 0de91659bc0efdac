/* How many parameters the fixed effects stand for, under each rule of --dof. */
#ifndef FEREG_METHODS_LINEAR_ABSORBED_H
#define FEREG_METHODS_LINEAR_ABSORBED_H

#include "methods/linear/estimation.h"

typedef struct {
    int64_t charged;     /* an effect nested in a cluster variable is nearly free */
    int64_t unclustered; /* the count as it would be without clusters */
} absorbed_parameters;

/* Also describes each effect, in an array that the caller owns. */
fereg_status count_absorbed(const estimation *work, fereg_fixed_effect *effects, absorbed_parameters *count);

/* The rank of all intercepts and slopes, whatever the rule and the clusters. With over 1,000 parameters
 * outside the largest effect, it may be overstated. */
fereg_status rank_of_effects(const estimation *work, int64_t *rank);

/* The directions in which the effects can move with no change in the fit, after they have been normalised as
 * prepared_solve_effects does. Where the rank may be overstated, some may be missed. */
fereg_status count_unidentified(const estimation *work, int64_t *count);

#endif
