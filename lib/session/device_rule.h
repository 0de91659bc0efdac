/* The rule behind FEREG_DEVICE_AUTO. */
#ifndef FEREG_SESSION_DEVICE_RULE_H
#define FEREG_SESSION_DEVICE_RULE_H

#include "device/engine.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t rows;
    int64_t columns; /* distinct ones, over all the models */
    int64_t models;
    bool iterates; /* there are several effects */
    bool in_float; /* the iterations are in single precision */
} workload;

/* Whether the GPU would finish before `threads` cores do. `card` is NULL until it is known, and is then taken
 * to be as fast as any. */
bool gpu_finishes_first(workload work, int threads, bool gpu_is_started, const gpu_rates *card);

#endif
