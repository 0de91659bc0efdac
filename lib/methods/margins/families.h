/* The margins of Poisson, logit and probit. */
#ifndef FEREG_METHODS_MARGINS_FAMILIES_H
#define FEREG_METHODS_MARGINS_FAMILIES_H

#include "methods/margins/terms.h"

/* Sets the numbers of each one's `reported`. The fit must be at the plain maximum. */
fereg_status find_family_margins(model_fit *fit, const margin_request *asked, int count);

#endif
