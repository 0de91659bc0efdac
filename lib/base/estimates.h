/* Finds a result's estimates by name. */
#ifndef FEREG_BASE_ESTIMATES_H
#define FEREG_BASE_ESTIMATES_H

#include "fereg.h"

#include <string.h>

static inline const fereg_coefficient *find_among(const fereg_coefficient *estimates, size_t count,
                                                  const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(estimates[i].term, name) == 0)
            return &estimates[i];
    return NULL;
}

/* NULL if the model has no estimate for it. */
static inline const fereg_coefficient *find_coefficient(const fereg_result *result, const char *name) {
    return find_among(result->coefficients, result->coefficient_count, name);
}

/* The same, or else the combination of that name, such as ATT. */
static inline const fereg_coefficient *find_estimate(const fereg_result *result, const char *name) {
    const fereg_coefficient *found = find_coefficient(result, name);
    return found ? found : find_among(result->combinations, result->combination_count, name);
}

#endif
