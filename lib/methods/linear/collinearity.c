/* Cholesky's method on the cross-products takes the regressors in order, and skips each of which the effects
 * and the earlier ones leave too little (stats/basis.h). Two kinds of column need more than the products,
 * and only they cost any work over the rows.
 *
 * What is left of a column may be only the rounding of values that were stored as floats, or printed to some
 * seven digits. A basis vector q = sum of w_j x_j has length 1. If the bound on its rounding (rounding.h)
 * reaches 1, then rounding can explain all of q, and its column is omitted.
 *
 * Or what is left is real, but too small for the products to measure, since they square the condition number:
 * of year^3, the lower powers leave about 1e-12 of the sum of squares. Such a column is replaced by its
 * residual on the earlier ones, formed row by row and demeaned again, and the products are taken anew. That
 * is Gram-Schmidt with reorthogonalisation; see Björck, Numerical Methods for Least Squares Problems (1996),
 * section 2.4.
 *
 * How small is too small depends on the covariance too. A basis vector's errors are relative to the largest
 * variance, and under robust or clustered errors a coefficient's may be far less, as when two regressors
 * differ only in one light cluster. So the search may be repeated once the covariance is known. */
#include "methods/linear/collinearity.h"

#include "methods/demeaning.h"
#include "methods/linear/rounding.h"
#include "solve/on_device.h"

#include <math.h>

/* A column is replaced if its basis vector may have errors beyond these. */
static const basis_error TOLERATED = {.from_columns = 1e-4, .from_sums = 1e-6};

/* A whole number that is off by one in a single row leaves about the mean weight. In those units, these are
 * the sums of squares that a skipped column may have to be worth examining, and must have to stay. */
static const double WHOLE_TO_REVISIT = 0.1, WHOLE_TO_KEEP = 1e-3;

/* The share of its sum of squares that evaluating an expression in double may have added to a column. */
static const double CURVE_ROUNDING = 1e-28;

/* ---- How a column's values were stored ---- */

typedef struct {
    estimation *work;
    column_list candidates;
    stored_values *stored; /* for each column, once it has been asked for */
    double *rounding;      /* for each column, the most that its rounding can be, as a sum of squares */
    basis found;
} search;

static const stored_values *stored_as(const search *among, int column) {
    stored_values *stored = &among->stored[column];
    if (!stored->is_known)
        *stored = inspect_column(among->work, column);
    return stored;
}

static bool share_variable(const estimation *work, int a, int b) {
    const model_column *columns = work->request->columns;
    return columns[a].variable && columns[a].variable == columns[b].variable;
}

/* Whether it and one of the first `earlier` kept columns are functions of one variable, as its powers are. */
static bool extends_curve(const search *among, int column, int earlier) {
    for (int j = 0; j < earlier; j++)
        if (share_variable(among->work, column, among->found.kept.at[j]))
            return true;
    return false;
}

/* ---- Columns of which only rounding is left ---- */

/* The most of basis vector `row` that the rounding of the jth kept column could be. */
static double most_from_column(const search *among, int row, int j) {
    const double weight = CELL(among->found.recipe, row, j);
    return weight * (weight * among->rounding[among->found.kept.at[j]]);
}

/* A column that is computed from the earlier ones follows their rounding, which then leaves nothing in its
 * residual. That is so for the terms of a curve, and may be for any long values of unknown origin. */
static double rounding_in_basis_vector(const search *among, int row) {
    const estimation *work = among->work;
    double most = 0;
    for (int j = 0; j <= row; j++)
        most += most_from_column(among, row, j);
    const int column = among->found.kept.at[row];
    if (most < 1 || extends_curve(among, column, row))
        return 0;
    column_list parts = {.at = algebra_alloc(work->scratch, row + 1, sizeof(int))};
    double *weights = algebra_alloc(work->scratch, row + 1, sizeof *weights);
    for (int j = 0; weights && j <= row; j++) {
        if (j == row || most_from_column(among, row, j) > 1e-3) {
            parts.at[parts.count] = among->found.kept.at[j];
            weights[parts.count++] = CELL(among->found.recipe, row, j);
        }
    }
    const rounding_bound bound = rounding_in_sum(work, parts, weights);
    return bound.squares >= 1 && (bound.is_in_last || !stored_as(among, column)->is_long) ? bound.squares : 0;
}

static bool omit_if_rounding(const search *among, int row) {
    const double share = rounding_in_basis_vector(among, row), own = CELL(among->found.recipe, row, row);
    if (share >= 1)
        among->work->least[among->found.kept.at[row]] = share / own / own;
    return share >= 1;
}

/* ---- Columns that are replaced by their residuals ---- */

basis_error error_in_basis_vector(const estimation *work, const basis *span, int row) {
    double in_columns = 0, in_sums = 0;
    for (int j = 0; j <= row; j++) {
        const int column = span->kept.at[j];
        const double weight = CELL(span->recipe, row, j);
        in_columns += weight * (weight * work->column_noise[column]);
        in_sums += weight * (weight * work->sum_noise[column]);
    }
    return (basis_error){sqrt(in_columns), in_sums};
}

static double mean_weight(const estimation *work) {
    const sample_facts *facts = prepared_facts(work->request->prepared);
    return facts->weight_sum / (double)facts->rows;
}

/* An endogenous regressor must stay as it is for the tests of its instruments, and a dummy whose products
 * have an error of their own has no rows to change. */
static bool can_replace(const estimation *work, int column) {
    return work->request->solving.precision != FEREG_SINGLE && role_of(work, column) != COLUMN_ENDOGENOUS &&
           !is_constant(work, column) &&
           prepared_column_facts(work->request->columns[column].values)->product_error == 0;
}

/* For a variance that is this share of the largest. */
static bool is_beyond_tolerance(basis_error error, double share) {
    return error.from_columns > TOLERATED.from_columns * sqrt(share) ||
           error.from_sums > TOLERATED.from_sums * share;
}

static bool is_inaccurate(const search *among, int row) {
    const estimation *work = among->work;
    const double share = work->variance_shares ? work->variance_shares[among->found.kept.at[row]] : 0;
    return is_beyond_tolerance(error_in_basis_vector(work, &among->found, row), share > 0 ? share : 1);
}

/* A column that is far from collinear has nothing to gain, and a long term's dummies would cost too much. */
bool needs_replacing(const estimation *work, const basis *span, int row, double variance_share) {
    const int column = span->kept.at[row];
    const code_source *dummies = work->request->listed->columns[column].dummy.codes;
    const basis_error error = error_in_basis_vector(work, span, row);
    return is_beyond_tolerance(error, variance_share) && error.from_sums > 8 * SUM_ROUNDING &&
           can_replace(work, column) && !is_replaced(work, column) &&
           !(dummies && dummies->range > FEWEST_SWEPT_DUMMIES);
}

/* Only of whole numbers, and of the terms of a curve, is it certain that so little is not the rounding of
 * whatever made them. */
static bool may_hide_variation(const search *among, int column, int earlier) {
    const estimation *work = among->work;
    if (extends_curve(among, column, earlier) && !is_absorbed(work, column))
        return true;
    return fmin(work->least[column], CELL(work->products, column, column)) >
               WHOLE_TO_REVISIT * mean_weight(work) &&
           stored_as(among, column)->is_exact;
}

/* The weights that leave of a column what the first `earlier` basis vectors do not explain. */
static matrix weights_of_residual(const search *among, int column, int earlier) {
    const basis before = leading_basis(&among->found, earlier);
    return residual_weights(among->work->scratch, &before, unit_weights(among->work, column));
}

/* What a skipped column's residual must have to stay. The usual share still holds for those of its parts that
 * are not known to be exact. */
static double least_of_residual(const search *among, int column, matrix weights) {
    const estimation *work = among->work;
    double least = stored_as(among, column)->is_exact ? WHOLE_TO_KEEP * mean_weight(work) : 0;
    for (int j = 0; j < weights.rows; j++) {
        const double weight = CELL(weights, j, 0);
        const double doubt = COLLINEAR_SHARE * weight * (weight * CELL(work->products, j, j));
        if (share_variable(work, column, j) && !stored_as(among, j)->is_exact)
            least += CURVE_ROUNDING * weight * (weight * uncentred_squares(work, j));
        else if (doubt > least && !stored_as(among, j)->is_exact)
            least += doubt;
    }
    return least;
}

/* Stores `rough` as a column of its own size, and removes what the solver's errors in its parts have left of
 * the effects. The given column takes the same change, so that the residual stays a sum of given columns. */
static fereg_status refine_residual(const estimation *work, int column, within_column *rough, doubles rows,
                                    within_column **made) {
    prepared_problem *prepared = work->request->prepared;
    solve_options options = work->request->solving;
    options.precision = FEREG_DOUBLE;
    prepared_read(prepared, rough, rows);
    TRY(prepared_store(prepared, rows, FEREG_DOUBLE, made, work->error));
    TRY(demean_columns(prepared, &(model_column){*made, .name = name_of(work, column)}, 1, &options,
                       &(fereg_solver_report){0}, work->error));
    within_column *change;
    double squares;
    TRY(prepared_combine(prepared, (within_column *[]){*made, rough}, (double[]){1, -1}, 2, &change, &squares,
                         work->error));
    prepared_read(prepared, change, rows);
    prepared_add(prepared, work->request->columns[column].values, rows);
    prepared_drop(prepared, change);
    return FEREG_OK;
}

/* Does nothing if the residual's sum of squares is under `least` already. */
static fereg_status replace_by_residual(estimation *work, int column, matrix weights, double least) {
    prepared_problem *prepared = work->request->prepared;
    const combination parts = combine_columns(work, work->scratch, weights);
    within_column *rough, *made = NULL;
    double squares;
    TRY(check_memory(work));
    TRY(prepared_combine(prepared, parts.columns, parts.weights, parts.count, &rough, &squares, work->error));
    scope scratch = {prepared_engine(prepared)};
    const fereg_status status =
        squares > least ? refine_residual(work, column, rough,
                                          new_doubles(&scratch, prepared_facts(prepared)->rows), &made)
                        : FEREG_OK;
    release_scope(&scratch);
    prepared_drop(prepared, rough);
    if (status == FEREG_OK && made)
        return replace_column(work, column, weights, made, least);
    prepared_drop(prepared, made);
    return status;
}

/* ---- The search ---- */

/* `row` counts the kept columns before this one. */
static fereg_status examine_column(const search *among, int column, int row, bool is_kept,
                                   bool *has_changed) {
    estimation *work = among->work;
    *has_changed = is_kept && omit_if_rounding(among, row);
    if (*has_changed || !can_replace(work, column) ||
        !(is_kept ? is_inaccurate(among, row) : may_hide_variation(among, column, row)))
        return FEREG_OK;
    const matrix weights = weights_of_residual(among, column, row);
    TRY(replace_by_residual(work, column, weights,
                            is_kept ? work->least[column] : least_of_residual(among, column, weights)));
    *has_changed = is_replaced(work, column);
    return FEREG_OK;
}

static fereg_status factorise(search *among) {
    estimation *work = among->work;
    among->found = find_basis(work->scratch, work->products, among->candidates, work->collinearity);
    return check_memory(work);
}

static bool is_kept_at(const basis *found, int row, int column) {
    return row < found->kept.count && found->kept.at[row] == column;
}

fereg_status find_independent(estimation *work, column_list candidates, basis *found) {
    const int count = work->request->column_count;
    search among = {work, candidates, algebra_alloc(work->scratch, count, sizeof(stored_values)),
                    .rounding = algebra_alloc(work->scratch, count, sizeof(double))};
    TRY(factorise(&among));
    for (int j = 0; j < count; j++)
        among.rounding[j] = most_rounding(work, j) * uncentred_squares(work, j);
    for (int i = 0, row = 0; i < candidates.count; i++) {
        const int column = candidates.at[i];
        bool has_changed = false;
        if (!is_replaced(work, column))
            TRY(examine_column(&among, column, row, is_kept_at(&among.found, row, column), &has_changed));
        if (has_changed)
            TRY(factorise(&among));
        if (is_kept_at(&among.found, row, column))
            row++;
        else if (work->request->solving.precision == FEREG_SINGLE && !is_constant(work, column))
            return FAIL(work->error, FEREG_BAD_DATA,
                        "single precision cannot tell whether %s is collinear; use --precision mixed",
                        name_of(work, column));
    }
    *found = among.found;
    return engine_check(prepared_engine(work->request->prepared), work->error);
}
