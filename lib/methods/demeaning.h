/* The solver's calls for a list of a model's columns, which a method makes where it has columns or weights of
 * its own. */
#ifndef FEREG_METHODS_DEMEANING_H
#define FEREG_METHODS_DEMEANING_H

#include "methods/linear/request.h"

/* Fails with FEREG_NOT_CONVERGED, and a remedy, at the first column that has not converged under `options`.
 * Otherwise raises the report's figures to those of the worst column. */
fereg_status check_convergence(const model_column *columns, int count, const solve_options *options,
                               fereg_solver_report *report, fereg_error *error);

/* As prepared_demean, and then check_convergence. */
fereg_status demean_columns(prepared_problem *prepared, const model_column *columns, int count,
                            const solve_options *options, fereg_solver_report *report, fereg_error *error);

/* As prepared_cross_products. */
fereg_status multiply_columns(prepared_problem *prepared, const model_column *columns, int count,
                              double *products, fereg_error *error);

#endif
