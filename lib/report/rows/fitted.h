/* What can be had of a fitted model while its rows are still there: fitted values, residuals and effects. */
#ifndef FEREG_REPORT_ROWS_FITTED_H
#define FEREG_REPORT_ROWS_FITTED_H

#include "frame/frame.h"
#include "methods/glm/glm.h"

/* It borrows all but `effects`. */
struct fereg_fit {
    const run_context *context;
    const table_header *header;
    const sample *rows;
    const regressors *listed;
    const model_column *columns; /* in the order of `listed` */
    const estimate *estimates;
    const family_fit *family;   /* NULL for a linear model */
    prepared_problem *prepared; /* that holds the columns */
    int max_iterations;

    effect_estimates *effects; /* NULL until an output needs them */
    bool has_failed;           /* while saving, in a way that leaves `prepared` unfit for further use */
};

static inline int absorbed_term_count(const effect_source *effect) {
    return effect->has_intercept + effect->slope_count;
}

/* Of a linear model: the outcome less the offset and Xb, which leaves the effects and the residual. */
number_source unexplained_outcome(const struct fereg_fit *fit);

/* Sets fit->effects, unless they are there already or the model has none. */
fereg_status solve_for_effects(struct fereg_fit *fit, fereg_error *error);
void forget_saved_effects(struct fereg_fit *fit);

/* A demeaned column, or for NULL the residuals, with every row accurate however little its weight. */
fereg_status fetch_rows(const struct fereg_fit *fit, within_column *column, double *values,
                        fereg_error *error);

typedef struct {
    const char *name;
    number_source values; /* may give NaN, for an empty cell */
} row_column;

/* Passes the columns of a model's rows to `use`; the effects' only if they have been solved for. */
enum { FITTED_COLUMN, RESIDUAL_COLUMN, FIRST_EFFECT_COLUMN };
typedef fereg_status row_column_user(const void *state, const sample *rows, const row_column *columns,
                                     int count, fereg_error *error);
fereg_status use_row_columns(const struct fereg_fit *fit, row_column_user *use, const void *state,
                             fereg_error *error);

/* Each public call on a fit begins with the first of these, and passes its status through the second. */
fereg_status check_fit(const fereg_result *result, fereg_error *error);
fereg_status conclude_use(struct fereg_fit *fit, fereg_status status);

#endif
