/* The three outputs of fereg_save, and the estimated effects that two of them need. */
#ifndef FEREG_REPORT_ROWS_OUTPUTS_H
#define FEREG_REPORT_ROWS_OUTPUTS_H

#include "report/rows/row_table.h"
#include "report/rows/save.h"

fereg_status save_rows(struct fereg_fit *fit, const csv_output *output, fereg_error *error);
fereg_status save_effects(struct fereg_fit *fit, const csv_output *output, fereg_error *error);
fereg_status save_within(struct fereg_fit *fit, const csv_output *output, fereg_error *error);

/* Sets fit->effects, unless they are there already or the model has none. */
fereg_status solve_for_effects(struct fereg_fit *fit, fereg_error *error);

/* Passes the columns of a model's rows to `use`; the effects' only if they have been solved for. */
enum { FITTED_COLUMN, RESIDUAL_COLUMN, FIRST_EFFECT_COLUMN };
typedef fereg_status row_column_user(const void *state, const sample *rows, const row_column *columns,
                                     int count, fereg_error *error);
fereg_status use_row_columns(const struct fereg_fit *fit, row_column_user *use, const void *state,
                             fereg_error *error);

/* Adds `factor` times a source's values to `out`. A NULL source is the intercept's column of ones. */
void add_source(const number_source *source, double factor, int64_t first, int64_t count, double *out);

/* A source that combines others reads them this many rows at a time, into its stack. */
enum { STRIP_ROWS = 512 };

#endif
