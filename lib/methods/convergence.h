/* Whether a model's columns were demeaned well enough, and what that took. */
#ifndef FEREG_METHODS_CONVERGENCE_H
#define FEREG_METHODS_CONVERGENCE_H

#include "methods/linear/request.h"

/* Fails with FEREG_NOT_CONVERGED, and a remedy, at the first column that has not converged under `options`.
 * Otherwise raises the report's figures to those of the worst column. */
fereg_status check_convergence(const model_column *columns, int count, const solve_options *options,
                               fereg_solver_report *report, fereg_error *error);

#endif
