/* A fitted model row by row, while its rows are still on the back end: its residuals and its effects. */
#ifndef FEREG_METHODS_PREDICTIONS_H
#define FEREG_METHODS_PREDICTIONS_H

#include "methods/method.h"

/* A source that combines others reads them this many rows at a time, into its stack. */
enum { BLOCK_ROWS = 512 };

/* Adds `factor` times a source's values to `out`. A NULL source is the intercept's column of ones. */
void add_source(const number_source *source, double factor, int64_t first, int64_t count, double *out);

/* Of a linear model: the outcome less the offset and Xb, which leaves the effects and the residual. */
number_source unexplained_outcome(const model_fit *fit);

/* Sets fit->effects, unless they are there already or the model has none. */
fereg_status solve_for_effects(model_fit *fit, fereg_error *error);

/* A demeaned column, or for NULL the kept residual, with every row accurate however little its weight. */
fereg_status fetch_rows(const model_fit *fit, within_column *column, double *values, fereg_error *error);

#endif
