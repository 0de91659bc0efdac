/* Each row's leverage in a regression with the effects as dummies. */
#ifndef FEREG_SOLVE_LEVERAGE_H
#define FEREG_SOLVE_LEVERAGE_H

#include "solve/minor_products.h"
#include "solve/on_device.h"

/* Finds the effects' part of the leverages, unless the prepared problem has it for these weights already.
 * That takes a square matrix with a row for each parameter outside the largest effect. */
fereg_status prepared_find_leverage(prepared_problem *prepared, fereg_error *error);

/* Demeaned regressors, and a lower triangle whose row i makes orthonormal vector i from them. */
typedef struct {
    within_column *const *columns;
    const double *recipe;
    int count, stride;
    double error; /* of the columns, as a share of their norms */
} regressor_basis;

/* Divides each row of the kept residual by 1 - h, or by its root, where h is the row's leverage under the
 * effects and these regressors. Where h is 1 it becomes 0. The call above must come first. */
fereg_status prepared_inflate_residual(prepared_problem *prepared, regressor_basis regressors,
                                       bool takes_root, fereg_error *error);

#endif
