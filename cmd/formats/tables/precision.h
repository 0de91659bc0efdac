/* --precision both, as text. */
#ifndef FEREG_CMD_FORMATS_PRECISION_H
#define FEREG_CMD_FORMATS_PRECISION_H

#include "fereg.h"

#include <stdio.h>

/* The coefficients and the effort of both fits, and whether single precision is enough. */
void write_precision_comparison(FILE *out, const fereg_result *in_double);

#endif
