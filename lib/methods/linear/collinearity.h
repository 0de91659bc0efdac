/* Which regressors have variation of their own, and an accurate basis for those that do. */
#ifndef FEREG_METHODS_LINEAR_COLLINEARITY_H
#define FEREG_METHODS_LINEAR_COLLINEARITY_H

#include "methods/linear/estimation.h"

/* The basis of the `candidates` that are collinear neither with the effects nor with earlier ones. It may
 * replace some of the estimation's columns, as estimation.h describes.
 *
 * In single precision it fails with FEREG_BAD_DATA unless all that vary are kept, as float cannot tell a
 * collinear regressor from one with little variation. The caller then fits again in mixed precision. */
fereg_status find_independent(estimation *work, column_list candidates, basis *found);

/* Bounds on the relative error of one basis vector. */
typedef struct {
    double from_columns; /* which storing and demeaning have left in them */
    double from_sums;    /* of their products */
} basis_error;

basis_error error_in_basis_vector(const estimation *work, const basis *span, int row);

/* Whether a basis vector is too inaccurate for a variance that is this share of the largest, and replacing
 * its column would help. */
bool needs_replacing(const estimation *work, const basis *span, int row, double variance_share);

#endif
