/* Symmetric matrices, which must be finite and not empty. Each result is empty if the algebra fails. */
#ifndef FEREG_STATS_EIGEN_H
#define FEREG_STATS_EIGEN_H

#include "stats/matrix.h"

/* The unit eigenvectors, as rows, by rising eigenvalue. */
matrix eigenvectors(algebra *memory, matrix symmetric);

/* The matrix with its negative eigenvalues set to zero. */
matrix positive_part(algebra *memory, matrix symmetric);

#endif
