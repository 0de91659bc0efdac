/* Results whose JSON has no schema. */
#ifndef FEREG_REPORT_JSON_UNVERSIONED_H
#define FEREG_REPORT_JSON_UNVERSIONED_H

#include "base/region.h"
#include "fereg.h"

/* Fills in what such JSON lacks. All that the result points to must be in `memory`. False when that runs
 * out. */
bool complete_unversioned(fereg_result *result, region **memory);

#endif
