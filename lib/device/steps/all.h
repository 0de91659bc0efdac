/* Every step. Each family lists its own as X(name, cost), with the rough cost of one item, from which the CPU
 * sizes its threads' shares. A new family adds its header and its list here. */
#ifndef FEREG_DEVICE_STEPS_ALL_H
#define FEREG_DEVICE_STEPS_ALL_H

#include "device/steps/absorbed_terms.h"
#include "device/steps/arithmetic.h"
#include "device/steps/bootstrap.h"
#include "device/steps/callaway.h"
#include "device/steps/cell_products.h"
#include "device/steps/codes.h"
#include "device/steps/columns.h"
#include "device/steps/cycle.h"
#include "device/steps/digits.h"
#include "device/steps/dummies.h"
#include "device/steps/elimination.h"
#include "device/steps/graphs.h"
#include "device/steps/imputation.h"
#include "device/steps/leverage.h"
#include "device/steps/lsmr.h"
#include "device/steps/margins.h"
#include "device/steps/masked_rows.h"
#include "device/steps/merged_groups.h"
#include "device/steps/offsets.h"
#include "device/steps/pair_table.h"
#include "device/steps/places.h"
#include "device/steps/projections.h"
#include "device/steps/rank.h"
#include "device/steps/resampling.h"
#include "device/steps/reweighting.h"
#include "device/steps/separation.h"
#include "device/steps/singletons.h"
#include "device/steps/staggered.h"
#include "device/steps/workers.h"

#define FOR_EACH_STEP(X)                                                                                     \
    FOR_EACH_ABSORBED_TERM_STEP(X)                                                                           \
    FOR_EACH_ACCUMULATOR_STEP(X)                                                                             \
    FOR_EACH_ARITHMETIC_STEP(X)                                                                              \
    FOR_EACH_BOOTSTRAP_STEP(X)                                                                               \
    FOR_EACH_CALLAWAY_STEP(X)                                                                                \
    FOR_EACH_CELL_PRODUCT_STEP(X)                                                                            \
    FOR_EACH_CODE_STEP(X)                                                                                    \
    FOR_EACH_COLUMN_STEP(X)                                                                                  \
    FOR_EACH_CYCLE_STEP(X)                                                                                   \
    FOR_EACH_DIGIT_STEP(X)                                                                                   \
    FOR_EACH_DUMMY_STEP(X)                                                                                   \
    FOR_EACH_ELIMINATION_STEP(X)                                                                             \
    FOR_EACH_GRAPH_STEP(X)                                                                                   \
    FOR_EACH_IMPUTATION_STEP(X)                                                                              \
    FOR_EACH_LEVERAGE_STEP(X)                                                                                \
    FOR_EACH_LSMR_STEP(X)                                                                                    \
    FOR_EACH_MARGIN_STEP(X)                                                                                  \
    FOR_EACH_MASKED_ROW_STEP(X)                                                                              \
    FOR_EACH_MERGED_GROUP_STEP(X)                                                                            \
    FOR_EACH_OFFSET_STEP(X)                                                                                  \
    FOR_EACH_PAIR_TABLE_STEP(X)                                                                              \
    FOR_EACH_PLACE_STEP(X)                                                                                   \
    FOR_EACH_PROJECTION_STEP(X)                                                                              \
    FOR_EACH_RANK_STEP(X)                                                                                    \
    FOR_EACH_RESAMPLING_STEP(X)                                                                              \
    FOR_EACH_REWEIGHTING_STEP(X)                                                                             \
    FOR_EACH_SEPARATION_STEP(X)                                                                              \
    FOR_EACH_SINGLETON_STEP(X)                                                                               \
    FOR_EACH_STAGGERED_STEP(X)                                                                               \
    FOR_EACH_WORKER_STEP(X)

#define STEP_NUMBER(name, cost) STEP_##name,
enum { FOR_EACH_STEP(STEP_NUMBER) STEP_COUNT };

#endif
