/* What a preconditioner is built from. It roughly inverts A'A, where A = M D is the matrix of a sweep. */
#ifndef FEREG_SOLVE_PRECONDITION_SYSTEM_H
#define FEREG_SOLVE_PRECONDITION_SYSTEM_H

#include "solve/factors.h"

/* A minor effect's slope on a variable on which the major effect has one too. Its variable is the sum of
 * on_earlier[t] * earlier multiplier t, and its own multiplier over `scale`, level by level. */
typedef struct {
    const minor_term *intercept; /* the first of the effect's terms */
    int earlier;                 /* of those before the slope */
    doubles on_earlier, scale, inverse_weight;
} shared_slope;

typedef struct {
    const sweep_matrix *matrix;
    doubles root_weight; /* the multiplier of every intercept, and of no slope */
    doubles inverse_diagonal;
    int slope_count;
    shared_slope slopes[MAX_TERMS];
    ints copies; /* for each group, the number that it stands for; absent if that is one */
} normal_system;

/* A term with no more levels than this costs LSMR a few iterations at most. */
enum { FEW_UNKNOWNS = 128 };

#endif
