/* Charges every moment of a run to one phase, once. */
#ifndef FEREG_BASE_STOPWATCH_H
#define FEREG_BASE_STOPWATCH_H

#include "base/context.h"

typedef struct {
    double lap_start;
    fereg_seconds seconds;
} stopwatch;

static inline stopwatch stopwatch_start(void) {
    return (stopwatch){.lap_start = seconds_now()};
}

/* Adds the time since the last lap to the total and to `phase`, which is one of watch->seconds. */
static inline void stopwatch_lap(stopwatch *watch, double *phase) {
    const double now = seconds_now();
    *phase += now - watch->lap_start;
    watch->seconds.total += now - watch->lap_start;
    watch->lap_start = now;
}

#endif
