/* Linear equations, some of which may follow from the others. */
#ifndef FEREG_STATS_SYSTEMS_H
#define FEREG_STATS_SYSTEMS_H

#include "stats/matrix.h"

/* directions x = values. */
typedef struct {
    matrix directions, values;
} linear_system;

/* Replaces the equations, in place, by as few that say the same, with orthonormal directions. False if they
 * contradict each other by more than the rounding of `sizes`, which has for each value the sum of the
 * magnitudes that formed it, and is overwritten. */
bool make_orthonormal(algebra *memory, linear_system *system, matrix sizes);

#endif
