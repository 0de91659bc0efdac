/* What LSMR turns to when the diagonal of A'A is too slow a preconditioner: multigrid, and then
 * elimination. Each is built only once the one before has proved slow, so easy panels pay nothing;
 * solve/lsmr.c decides when. It then serves all columns and models with those effects and weights. Level
 * vectors are in double. */
#ifndef FEREG_SOLVE_PRECONDITION_PRECONDITIONER_H
#define FEREG_SOLVE_PRECONDITION_PRECONDITIONER_H

#include "solve/precondition/system.h"

typedef enum { BY_DIAGONAL, BY_MULTIGRID, BY_ELIMINATION } preconditioning;

typedef struct preconditioner preconditioner;

/* Holds the diagonal and the merged groups alone. NULL if the engine fails, which the other calls accept. */
preconditioner *preconditioner_new(engine *on, normal_system system);
void preconditioner_free(preconditioner *self);

/* A matrix with the system's A'A, and often far fewer rows. */
const sweep_matrix *preconditioner_matrix(const preconditioner *self);

/* Builds the methods up to `wanted` that have not been tried, and gives the last that suits the system. */
preconditioning preconditioner_raise(preconditioner *self, preconditioning wanted);

/* Makes room for a block of columns, or gives it back if there are none. Call it again after a raise. */
void preconditioner_set_block(preconditioner *self, int columns, int stride);

/* `out` holds `right` over the diagonal, and gets a better solution of A'A out = right. */
void preconditioner_apply(const preconditioner *self, doubles right, doubles out);

#endif
