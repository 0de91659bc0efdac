/* For methods that solve many times on one sample: weights, columns and results that stay on the back end,
 * where the caller's own steps make and read them.
 *
 * Arrays per row are in the workspace's order, one entry for each of workspace_facts()->rows, in the data's
 * own units and not scaled by weights. Arguments are read during the call, and not kept. A call that gives
 * no status leaves any failure with the engine, for the next one that does. */
#ifndef FEREG_SOLVE_ON_DEVICE_H
#define FEREG_SOLVE_ON_DEVICE_H

#include "solve/coding.h"
#include "solve/workspace.h"

/* ---- The structure, which no weights change. Its arrays are the workspace's. ---- */

engine *workspace_engine(const workspace *space);

/* Each row's number in the problem; absent if that is its own. */
ints workspace_order(const workspace *space);

/* The effect by whose levels the rows are sorted. */
int workspace_major_effect(const workspace *space);

/* Neither has unused codes. */
coding workspace_levels(const workspace *space, int effect);
coding workspace_clusters(const workspace *space, int way);

doubles workspace_upload(scope *owner, const workspace *space, const number_source *source);

/* A workspace of its own for the rows where `excluded` is 0, less the singletons that this makes, with the
 * problem's weights and the same dependence. Its rows have another order. */
fereg_status workspace_subset(workspace *space, ints excluded, workspace **made, fereg_error *error);

/* ---- Weights: finite and not negative. A weight of 0 masks its row: the row stays in all counts and arrays,
 * adds to no sum, and has no values or results. Absent weights are the problem's. ---- */

/* The problem's weights; absent if it has none. */
doubles workspace_given_weights(scope *owner, const workspace *space);

/* A workspace with other weights and no columns, on the structure and dependence of `space`, which is left as
 * it is. Free it before `space` is freed or gets another dependence. */
fereg_status workspace_fork(workspace *space, doubles weights, workspace **made, fereg_error *error);

/* Drops the kept residual. The columns keep their values, but for masked rows, so demeaning them again
 * starts from the last solution. Their `mean` and `centred_ss` stay those of the weights they were stored
 * under. Dummies from workspace_load_all must be demeaned before any other use. */
fereg_status workspace_set_weights(workspace *space, doubles weights, fereg_error *error);

/* ---- Columns ---- */

/* As workspace_load. */
fereg_status workspace_store(workspace *space, doubles values, fereg_precision precision,
                             within_column **stored, fereg_error *error);

/* Takes a column of `from`, which is `space` or shares its structure, as workspace_set_weights would. */
fereg_status workspace_copy(workspace *space, const workspace *from, within_column *column,
                            within_column **copy, fereg_error *error);

/* Added to a demeaned column, the change in its variable leaves only the change to be demeaned. */
void workspace_add(workspace *space, within_column *column, doubles change);

void workspace_read(const workspace *space, within_column *column, doubles values);

/* The sum of coefficients[j] * columns[j] as a new column e of doubles, and e'We. */
fereg_status workspace_combine(workspace *space, within_column *const *columns, const double *coefficients,
                               int count, within_column **sum, double *squares, fereg_error *error);

/* What workspace_set_residual made last. The workspace drops it. */
within_column *workspace_residual(const workspace *space);

/* scores[j * clusters.range + g] is the sum of weight * residual * columns[j] over the rows of cluster g.
 * `residual` is any column of doubles. */
doubles workspace_scores(scope *owner, workspace *space, within_column *const *columns, int count,
                         const within_column *residual, coding clusters);

/* ---- Regressions on the effects alone ---- */

/* With X for all the effects' terms, X'WX c = X'W values + sums. */
typedef struct {
    doubles values; /* per row; absent if all are 0 */

    /* Per level of `effect`, which has no slopes and is not the major one; absent if all are 0. The equations
     * must have a solution: the sums add up to 0 in each component that the effect forms with another. */
    doubles sums;
    int effect;

    bool refines_rows; /* as workspace_fetch_refined does; not in single precision */

    /* The caller's arrays for the results; absent ones are not formed. */
    doubles fitted; /* Xc, per row; it may be `values` */
    /* For each effect, term by term and level by level: some solution, not normalised. */
    doubles coefficients[MAX_ABSORBED_TERMS];
} effects_regression;

/* Up to BLOCK_COLUMNS of them share each sweep. Fails if one does not converge. */
fereg_status workspace_regress(workspace *space, const effects_regression *regressions, int count,
                               const solve_options *options, fereg_error *error);

#endif
