/* The preconditioner of last resort: a sparse Cholesky factor of A'A. elimination.c has the algorithm. */
#ifndef FEREG_SOLVE_PRECONDITION_ELIMINATION_H
#define FEREG_SOLVE_PRECONDITION_ELIMINATION_H

#include "solve/precondition/system.h"

enum { MAX_STAGES = 1024 };

typedef struct {
    int stage_count; /* 0 if it could not begin */
    elimination_stage stages[MAX_STAGES];
    int32_t entries;
    doubles inverse_pivots;
    ints place;       /* by entry of a level vector: positive unless it is in the remainder */
    bool is_complete; /* the remainder holds only terms with few levels */
} elimination;

/* Its arrays belong to `owner`. */
void eliminate(scope *owner, const normal_system *system, elimination *made);

/* Replaces `right` by inverse(L) right. */
void substitute_forward(engine *on, const elimination *factor, doubles right, int columns, int stride);

/* Completes `out`, which holds the remainder's solution. */
void substitute_back(engine *on, const elimination *factor, doubles right, doubles out, int columns,
                     int stride);

#endif
