/* Decompositions by GSL. Its error handler aborts and is global, so no call may be able to raise an error:
 * sizes agree by construction, and GSL allocates nothing. Matrices must be finite and not empty. Each result
 * is empty if the algebra fails. */
#ifndef FEREG_STATS_DECOMPOSE_H
#define FEREG_STATS_DECOMPOSE_H

#include "stats/matrix.h"

/* Orthonormal rows that span all that is orthogonal to the independent columns of `tall`. */
matrix orthogonal_complement(algebra *memory, matrix tall);

/* The real s, rising, at which constant + s linear + s^2 quadratic is singular. Also empty if a cell is not
 * finite, or if the iteration does not converge. */
matrix singular_points(algebra *memory, matrix constant, matrix linear, matrix quadratic);

#endif
