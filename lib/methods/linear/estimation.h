/* What the parts of one estimation share: the request, memory, notes, and what is known of each column. */
#ifndef FEREG_METHODS_LINEAR_ESTIMATION_H
#define FEREG_METHODS_LINEAR_ESTIMATION_H

#include "base/error.h"
#include "base/notes.h"
#include "base/numbers.h"
#include "methods/linear/request.h"
#include "stats/basis.h"

/* A regressor must keep this share of what the effects leave of its sum of squares. */
#define COLLINEAR_SHARE 1e-9

typedef struct estimation {
    const estimate_request *request;
    fereg_error *error;
    algebra *scratch; /* freed when the estimation ends */
    algebra *lasting; /* for what the result points to */
    region **texts;   /* lasts too */
    note_list notes;
    /* Unless NULL, this sums the middle of the sandwich for the kept residual, in place of prepared_meat. */
    fereg_status (*sum_meat)(const struct estimation *work, within_column *const *columns, matrix meat);

    const estimate_request *given;    /* `request` as it was before any column was replaced */
    struct replacement *replacements; /* the latest first */
    matrix products;                  /* the request's; never written */
    rank_rule collinearity;
    double *least, *noise; /* the arrays of that rule */
    double *column_noise; /* the error that storing and demeaning leave in each column, as a sum of squares */
    double *sum_noise;    /* and that of its sum of squares in the products */
    /* NULL until a first covariance has shown that the basis must be more accurate. For each column, the
     * least variance that its basis vector bears on, as a share of the largest; 0 if there is no such
     * need. */
    const double *variance_shares;
    int outcome;
    int64_t observations; /* with frequency weights, their sum */
} estimation;

/* Fills in all that follows `sum_meat`. Fails if a column's sums overflow or the outcome is constant. */
fereg_status begin_estimation(estimation *work);

/* Drops the columns that replaced others. It must come before `scratch` is freed, also after a failure. */
void end_estimation(estimation *work);

/* Sets `observations` alone, for an estimator that is no regression. */
fereg_status count_observations(estimation *work);

/* Says how much of a long phase is done, and fails once a stop is requested. */
fereg_status report_fraction(const estimation *work, const char *phase, double fraction);

static inline fereg_status check_memory(const estimation *work) {
    return work->scratch->failed || work->lasting->failed ? FAIL_NO_MEMORY(work->error) : FEREG_OK;
}

/* A note that does not fit in memory shows at the next check_memory. */
#define ADD_NOTE(work, ...)                                                                                  \
    ((work)->lasting->failed |= !append_note(&(work)->notes, (work)->texts, __VA_ARGS__))

static inline bool is_linear(const estimation *work) {
    return work->request->options->family == FEREG_GAUSSIAN;
}

static inline const command_conventions *conventions_of(const estimation *work) {
    return &work->request->options->conventions;
}

/* ---- Columns, by their position in the request ---- */

static inline const char *name_of(const estimation *work, int column) {
    return work->request->columns[column].name;
}

static inline column_role role_of(const estimation *work, int column) {
    return work->request->columns[column].role;
}

/* The intercept, the exogenous regressors, and then the columns of `last_role`. */
column_list exogenous_and(estimation *work, column_role last_role);

/* What was subtracted from the column when it was loaded. */
double shift_of(const estimation *work, int column);

/* The sum of squares of the column as it was loaded, before demeaning. */
double loaded_squares(const estimation *work, int column);

/* The sum of squares of its values about 0. */
double uncentred_squares(const estimation *work, int column);

bool is_constant(const estimation *work, int column);

/* What the earlier regressors must leave of it, if the effects leave this sum of squares. */
double least_to_keep(const estimation *work, int column, double within);

/* Whether the effects alone leave too little of it. */
bool is_absorbed(const estimation *work, int column);

/* The demeaned columns of a list; NULL if the algebra fails. */
within_column **values_of(const estimation *work, column_list columns);

/* A matrix that makes or reads orthonormal vectors, with a last row and column for the constant one. */
matrix with_constant(const estimation *work, matrix without);

/* ---- Replaced columns ----
 *
 * A regressor that is nearly collinear with earlier ones may be replaced by its residual on them. That spans
 * the same model, and loses no digits. The request's columns and products are then the new ones, as are all
 * bases and weights that follow from them; means and sums of squares before demeaning stay the given ones. */

/* `values` is the sum of the present columns under `weights`, and now belongs to the estimation. It must keep
 * a sum of squares of `least` to stay in the model. */
fereg_status replace_column(estimation *work, int column, matrix weights, within_column *values,
                            double least);

static inline bool is_replaced(const estimation *work, int column) {
    return work->request->columns[column].values != work->given->columns[column].values;
}

/* These two restate each column of `weights`, which has a row for each of the request's columns: from a sum
 * of the present columns to the same sum of the given ones, and back. */
matrix weights_of_given(const estimation *work, algebra *memory, matrix weights);
matrix weights_of_present(const estimation *work, algebra *memory, matrix weights);

/* ---- Residuals ---- */

typedef struct {
    within_column **columns;
    double *weights;
    int count;
} combination;

/* A vector over the request's columns that picks one of them. */
matrix unit_weights(const estimation *work, int column);

static inline matrix outcome_weights(const estimation *work) {
    return unit_weights(work, work->outcome);
}

/* Takes a vector over all of the request's columns, and gives that sum in terms of the given ones, which
 * outlast the estimation. */
combination combine_columns(const estimation *work, algebra *memory, matrix weights);

/* Makes the combination the prepared problem's kept residual. */
fereg_status form_residual(const estimation *work, combination residual, double *rss);

#endif
