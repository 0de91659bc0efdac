/* For methods that solve many times on one sample: weights, columns and results that stay on the back end,
 * where the caller's own steps make and read them.
 *
 * Arrays per row are in the prepared problem's order, one entry for each of prepared_facts()->rows, in the
 * data's own units and not scaled by weights. Arguments are read during the call, and not kept. A call that
 * gives no status leaves any failure with the engine, for the next one that does. */
#ifndef FEREG_SOLVE_ON_DEVICE_H
#define FEREG_SOLVE_ON_DEVICE_H

#include "solve/factors.h"
#include "solve/prepared.h"

/* ---- The structure, which no weights change. Its arrays are the prepared problem's. ---- */

engine *prepared_engine(const prepared_problem *prepared);

/* Each row's number in the problem; absent if that is its own. */
ints prepared_order(const prepared_problem *prepared);

/* The effect by whose levels the rows are sorted. */
int prepared_major_effect(const prepared_problem *prepared);

/* None has unused codes. The periods are those of Driscoll and Kraay's errors. */
device_factor prepared_levels(const prepared_problem *prepared, int effect);
device_factor prepared_clusters(const prepared_problem *prepared, int way);
device_factor prepared_periods(const prepared_problem *prepared);

doubles prepared_upload(scope *owner, const prepared_problem *prepared, const number_source *source);
device_factor prepared_upload_codes(scope *owner, const prepared_problem *prepared,
                                    const code_source *source);

/* A prepared problem of its own for the rows where `excluded` is 0, less the singletons that this makes, with
 * the problem's weights and the same dependence. Its rows have another order. */
fereg_status prepared_subset(prepared_problem *prepared, ints excluded, prepared_problem **made,
                             fereg_error *error);

/* For each row of the problem, whether this subset or one before it excluded it. Absent if it is no
 * subset. */
ints prepared_excluded(const prepared_problem *prepared);

/* Exchanges the owner's values of the rows of `from` for those of its subset. */
doubles prepared_carry(scope *owner, const prepared_problem *subset, const prepared_problem *from,
                       doubles values);

/* ---- Weights: finite and not negative. A weight of 0 masks its row: the row stays in all counts and arrays,
 * adds to no sum, and has no values or results. Absent weights are the problem's. ---- */

/* The problem's weights; absent if it has none. */
doubles prepared_given_weights(scope *owner, const prepared_problem *prepared);

/* Those that it has at present, likewise. */
doubles prepared_weights(scope *owner, const prepared_problem *prepared);

/* A prepared problem with other weights and no columns, on the structure and dependence of `prepared`, which
 * is left as it is. Free it before `prepared` is freed or gets another dependence. */
fereg_status prepared_fork(prepared_problem *prepared, doubles weights, prepared_problem **made,
                           fereg_error *error);

/* Drops the kept residual. The columns keep their values, but for masked rows, so demeaning them again
 * starts from the last solution. Their `mean` and `centred_ss` stay those of the weights they were stored
 * under. Dummies from prepared_load_all must be demeaned before any other use. */
fereg_status prepared_set_weights(prepared_problem *prepared, doubles weights, fereg_error *error);

/* ---- Columns ---- */

/* As prepared_load. */
fereg_status prepared_store(prepared_problem *prepared, doubles values, fereg_precision precision,
                            within_column **stored, fereg_error *error);

/* The same, but the mean stays in it. */
fereg_status prepared_store_uncentred(prepared_problem *prepared, doubles values, fereg_precision precision,
                                      within_column **stored, fereg_error *error);

/* Takes a column of `from`, which is `prepared` or shares its structure, as prepared_set_weights would. */
fereg_status prepared_copy(prepared_problem *prepared, const prepared_problem *from, within_column *column,
                           within_column **copy, fereg_error *error);

/* Added to a demeaned column, the change in its variable leaves only the change to be demeaned. */
void prepared_add(prepared_problem *prepared, within_column *column, doubles change);

void prepared_read(const prepared_problem *prepared, within_column *column, doubles values);

/* The sum of coefficients[j] * columns[j] as a new column e of doubles, and e'We. */
fereg_status prepared_combine(prepared_problem *prepared, within_column *const *columns,
                              const double *coefficients, int count, within_column **sum, double *squares,
                              fereg_error *error);

/* What prepared_set_residual made last. The prepared problem drops it. */
within_column *prepared_residual(const prepared_problem *prepared);

/* scores[j * clusters.range + g] is the sum of weight * residual * columns[j] over the rows of cluster g.
 * `residual` is any column of doubles. */
doubles prepared_scores(scope *owner, prepared_problem *prepared, within_column *const *columns, int count,
                        const within_column *residual, device_factor clusters);

/* ---- Regressions on the effects alone ---- */

/* With X for all the effects' terms, X'WX c = X'W values + sums. */
typedef struct {
    doubles values; /* per row; absent if all are 0 */

    /* Per level of `effect`, which has no slopes and is not the major one; absent if all are 0. The equations
     * must have a solution: the sums add up to 0 in each component that the effect forms with another. */
    doubles sums;
    int effect;

    bool refines_rows; /* as prepared_fetch_refined does; not in single precision */

    /* The caller's arrays for the results; absent ones are not formed. */
    doubles fitted; /* Xc, per row; it may be `values` */
    /* For each effect, term by term and level by level: some solution, not normalised. */
    doubles coefficients[MAX_ABSORBED_TERMS];
} effects_regression;

/* Up to BLOCK_COLUMNS of them share each sweep. Fails if one does not converge. */
fereg_status prepared_regress(prepared_problem *prepared, const effects_regression *regressions, int count,
                              const solve_options *options, fereg_error *error);

#endif
