/* Cholesky's method on the cross-products takes the regressors in order, and skips each of which the effects
 * and the earlier ones leave too little (stats/basis.h). Two kinds of column need more than the products,
 * and only they cost any work over the rows.
 *
 * What is left of a column may be only the rounding of values that were stored as floats, or printed to some
 * seven digits. A basis vector q = sum of w_j x_j has length 1. If r_j bounds the sum of squares of the
 * rounding in x_j, and the sum of w_j^2 r_j reaches 1, then rounding can explain all of q, and its column is
 * omitted.
 *
 * Or what is left is real, but too small for the products to measure, since they square the condition number:
 * of year^3, the lower powers leave about 1e-12 of the sum of squares. Such a column is replaced by its
 * residual on the earlier ones, formed row by row and demeaned again, and the products are taken anew. That
 * is Gram-Schmidt with reorthogonalisation; see Björck, Numerical Methods for Least Squares Problems (1996),
 * section 2.4. */
#include "methods/linear/collinearity.h"

#include "methods/convergence.h"
#include "solve/on_device.h"

#include <math.h>

/* No rounding is a larger share of a column's sum of squares: half a unit in the seventh digit, and a float's
 * spacing. */
static const double MOST_ROUNDING = 3e-13;

/* A column is replaced if its basis vector may have errors beyond these. */
static const basis_error TOLERATED = {.from_columns = 1e-4, .from_sums = 1e-6};

/* A whole number that is off by one in a single row leaves about the mean weight. In those units, these are
 * the sums of squares that a skipped column may have to be worth examining, and must have to stay. */
static const double WHOLE_TO_REVISIT = 0.1, WHOLE_TO_KEEP = 1e-3;

/* The share of its sum of squares that evaluating an expression in double may have added to a column. */
static const double CURVE_ROUNDING = 1e-28;

/* ---- How a column's values were stored ---- */

typedef struct {
    bool is_known;
    bool is_exact;         /* whole numbers that nothing has rounded */
    bool is_long;          /* with more digits than a float, as the values of most expressions have */
    double rounding_share; /* a bound, as a share of the sum of squares about 0 */
} stored_values;

typedef struct {
    estimation *work;
    column_list candidates;
    stored_values *stored; /* for each column, once it has been asked for */
    basis found;
} search;

/* Printing is off by up to half a unit. A float is allowed a whole one, as it may come from several
 * operations in float. Values that never reach seven digits are taken to mean what they say. */
static stored_values judge_digits(const double *sums, bool is_whole) {
    const bool is_float = sums[NO_FLOAT_ROWS] == 0;
    const bool is_printed = sums[is_whole ? EIGHT_DIGIT_ROWS : NINE_DIGIT_ROWS] == 0;
    if (sums[SEVEN_DIGIT_ROWS] == 0 || (!is_float && !is_printed))
        return (stored_values){true, .is_exact = is_whole, .is_long = sums[SEVEN_DIGIT_ROWS] > 0};
    const double squares = is_float * sums[FLOAT_SQUARES] + is_printed * sums[PRINTED_SQUARES] / 4;
    return (stored_values){true, .rounding_share = squares / sums[VALUE_SQUARES]};
}

static stored_values inspect_values(engine *on, doubles values, doubles function, int64_t rows) {
    double counts[FRACTION_COUNTS] = {0}, sums[DIGIT_SUMS] = {0};
    SUM_OVER_ROWS(on, count_fractions, rows, counts, values, rows);
    if (counts[FRACTION_ROWS] > 0 || counts[LARGE_ROWS] > 0)
        SUM_OVER_ROWS(on, measure_digits, rows, sums, values, function, rows);
    return judge_digits(sums, counts[FRACTION_ROWS] == 0);
}

/* A function of one variable, such as log(x), has the rounding of x times its slope, whatever its own digits.
 */
static stored_values inspect(const prepared_problem *prepared, const model_column *column) {
    const int64_t rows = prepared_facts(prepared)->rows;
    scope scratch = {prepared_engine(prepared)};
    const doubles values = prepared_upload(&scratch, prepared, column->source);
    stored_values stored = inspect_values(scratch.on, values, values, rows);
    if (stored.is_long && !stored.is_exact && column->variable) {
        const doubles variable = prepared_upload(&scratch, prepared, column->variable_source);
        stored.rounding_share = inspect_values(scratch.on, variable, values, rows).rounding_share;
        stored.is_long = stored.rounding_share == 0;
    }
    release_scope(&scratch);
    return stored;
}

static const stored_values *stored_as(const search *among, int column) {
    const estimate_request *request = among->work->request;
    const model_column *own = &request->columns[column];
    stored_values *stored = &among->stored[column];
    if (!stored->is_known)
        *stored = own->source ? inspect(request->prepared, own) : (stored_values){true, .is_exact = true};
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

/* How much of basis vector `row` would be rounding, if all of the jth kept column's values were. */
static double leverage_of_values(const search *among, int row, int j) {
    const double weight = CELL(among->found.recipe, row, j);
    return weight * (weight * uncentred_squares(among->work, among->found.kept.at[j]));
}

/* A column that is computed from the earlier ones follows their rounding, which then leaves nothing in its
 * residual. That is so for the terms of a curve, and may be for any column of long values. */
static double rounding_in_basis_vector(const search *among, int row) {
    double most = 0, share = 0;
    for (int j = 0; j <= row; j++)
        most += MOST_ROUNDING * leverage_of_values(among, row, j);
    const int column = among->found.kept.at[row];
    if (most < 1 || extends_curve(among, column, row) || stored_as(among, column)->is_long)
        return 0;
    for (int j = 0; j <= row; j++)
        if (MOST_ROUNDING * leverage_of_values(among, row, j) > 1e-3)
            share +=
                stored_as(among, among->found.kept.at[j])->rounding_share * leverage_of_values(among, row, j);
    return share;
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
        const double beyond_usual =
            prepared_column_facts(work->request->columns[column].values)->product_error;
        in_columns += weight * (weight * work->column_noise[column]);
        in_sums += weight * (weight * (SUM_ROUNDING * CELL(work->products, column, column) + beyond_usual));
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

static bool is_inaccurate(const search *among, int row) {
    const basis_error error = error_in_basis_vector(among->work, &among->found, row);
    return error.from_columns > TOLERATED.from_columns || error.from_sums > TOLERATED.from_sums;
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
    const basis *found = &among->found;
    algebra *memory = among->work->scratch;
    const basis before = {{found->kept.at, earlier},
                          block_of(found->recipe, 0, 0, earlier, earlier),
                          block_of(found->coordinates, 0, 0, earlier, found->coordinates.columns)};
    return residual_weights(memory, &before, unit_weights(among->work, column));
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
static fereg_status demean_again(const estimation *work, int column, within_column *rough, doubles rows,
                                 within_column **made) {
    prepared_problem *prepared = work->request->prepared;
    solve_options options = work->request->solving;
    options.precision = FEREG_DOUBLE;
    fereg_solver_report report = {0};
    prepared_read(prepared, rough, rows);
    TRY(prepared_store(prepared, rows, FEREG_DOUBLE, made, work->error));
    TRY(prepared_demean(prepared, made, 1, &options, &report.iteration_seconds, work->error));
    TRY(check_convergence(&(model_column){*made, .name = name_of(work, column)}, 1, &options, &report,
                          work->error));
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
        squares > least
            ? demean_again(work, column, rough, new_doubles(&scratch, prepared_facts(prepared)->rows), &made)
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
    search among = {work, candidates,
                    .stored =
                        algebra_alloc(work->scratch, work->request->column_count, sizeof(stored_values))};
    TRY(factorise(&among));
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
