/* Refuses a column that has a value which the model cannot take. */
#ifndef FEREG_METHODS_RANGES_H
#define FEREG_METHODS_RANGES_H

#include "methods/method.h"

typedef struct {
    double least, most;
    const char *rule; /* ends the message */
} value_range;

/* Looks at all the rows of the sample, and names the first that is out of range by its place in the file. */
fereg_status check_range(model_fit *fit, const char *name, const number_source *values,
                         const value_range *range);

#endif
