/* What can be had of a fitted model while its rows are still there: fitted values, residuals and effects. */
#ifndef FEREG_REPORT_ROWS_FITTED_H
#define FEREG_REPORT_ROWS_FITTED_H

#include "methods/predictions.h"

typedef struct {
    const char *name;
    number_source values; /* may give NaN, for an empty cell */
} row_column;

/* Passes the columns of a model's rows to `use`; the effects' only if they have been solved for. */
enum { FITTED_COLUMN, RESIDUAL_COLUMN, FIRST_EFFECT_COLUMN };
typedef fereg_status row_column_user(const void *state, const sample *rows, const row_column *columns,
                                     int count, fereg_error *error);
fereg_status use_row_columns(const model_fit *fit, row_column_user *use, const void *state,
                             fereg_error *error);

/* Each public call on a fit begins with the first of these, and passes its status through the second. */
fereg_status check_fit(const fereg_result *result, fereg_error *error);
fereg_status conclude_use(model_fit *fit, fereg_status status);

/* Fails if the effects' levels are arbitrary even within a component. The fit stays usable. */
fereg_status check_identified(model_fit *fit, fereg_error *error);

#endif
