/* --precision both: how a model's two fits differ, and whether single precision is enough for it. */
#ifndef FEREG_REPORT_PRECISIONS_H
#define FEREG_REPORT_PRECISIONS_H

#include "fereg.h"
#include "report/scratch.h"

#include <stdio.h>

/* Neither fit may have failed. */
fereg_comparison compare_precisions(const fereg_result *in_double, const fereg_result *in_single);

/* The two fits side by side, and then the verdict, for a result that has its `single`. */
void write_comparison(FILE *out, const fereg_result *result, scratch *memory);

#endif
