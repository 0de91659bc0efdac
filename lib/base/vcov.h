/* What the kinds of standard error have in common. */
#ifndef FEREG_BASE_VCOV_H
#define FEREG_BASE_VCOV_H

#include "fereg.h"

/* Whether errors of this kind are correlated over time, and so take a panel and a lag. */
static inline bool is_over_time(fereg_vcov kind) {
    return kind == FEREG_VCOV_DRISCOLL_KRAAY || kind == FEREG_VCOV_NEWEY_WEST;
}

static inline bool uses_leverage(fereg_vcov kind) {
    return kind == FEREG_VCOV_HC2 || kind == FEREG_VCOV_HC3;
}

#endif
