/* What a preconditioner is built from. It roughly inverts A'A, where A = M D is the matrix of a sweep. */
#ifndef FEREG_SOLVE_PRECONDITION_SYSTEM_H
#define FEREG_SOLVE_PRECONDITION_SYSTEM_H

#include "solve/coding.h"

typedef struct {
    const sweep_matrix *matrix;
    doubles root_weight; /* the multiplier of every intercept, and of no slope */
    doubles inverse_diagonal;
} normal_system;

/* A term with no more levels than this costs LSMR a few iterations at most. */
enum { FEW_UNKNOWNS = 128 };

#endif
