/* Every step. Each family lists its own as X(name, cost), with the rough cost of one item, from which the CPU
 * sizes its threads' shares. */
#ifndef FEREG_DEVICE_STEPS_ALL_H
#define FEREG_DEVICE_STEPS_ALL_H

#include "device/steps/columns.h"
#include "device/steps/labels.h"
#include "device/steps/lsmr.h"
#include "device/steps/multigrid.h"
#include "device/steps/singletons.h"
#include "device/steps/terms.h"

#define FOR_EACH_STEP(X)                                                                                     \
    FOR_EACH_COLUMN_STEP(X)                                                                                  \
    FOR_EACH_LABEL_STEP(X)                                                                                   \
    FOR_EACH_LSMR_STEP(X)                                                                                    \
    FOR_EACH_MULTIGRID_STEP(X)                                                                               \
    FOR_EACH_SINGLETON_STEP(X)                                                                               \
    FOR_EACH_TALLY_STEP(X)                                                                                   \
    FOR_EACH_TERM_STEP(X)

#define STEP_NUMBER(name, cost) STEP_##name,
enum { FOR_EACH_STEP(STEP_NUMBER) STEP_COUNT };

#endif
