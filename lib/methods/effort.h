/* How long a method of many solves would take, so that a hopeless one is refused before it begins. */
#ifndef FEREG_METHODS_EFFORT_H
#define FEREG_METHODS_EFFORT_H

#include "solve/prepared.h"

/* Rough counts of what a job takes. */
typedef struct {
    double solves, solved_columns; /* calls of the solver, and their columns in all */
    double passes;                 /* over one column */
    double operations, bytes;      /* on the host */
} effort;

#define MOST_HOURS 1.0

/* On the prepared problem's rows and back end, if a solve takes this many iterations. */
double hours_for(const prepared_problem *prepared, int iterations, effort needed);

#endif
