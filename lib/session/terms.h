/* Finds a result's terms by name. */
#ifndef FEREG_SESSION_TERMS_H
#define FEREG_SESSION_TERMS_H

#include "fereg.h"

#include <string.h>

/* NULL if the model has no estimate for it. */
static inline const fereg_coefficient *find_coefficient(const fereg_result *result, const char *name) {
    for (size_t i = 0; i < result->coefficient_count; i++)
        if (strcmp(result->coefficients[i].term, name) == 0)
            return &result->coefficients[i];
    return NULL;
}

#endif
