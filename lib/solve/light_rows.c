/* Makes the results for single rows accurate, before rows or effects are saved.
 *
 * LSMR bounds a weighted norm of the error, the root of the sum of w_i e_i^2. A row of little weight
 * hardly enters it, so the estimates can be right while that row's residual is not. At worst the whole
 * error lies in the lightest row. With n rows and weights whose mean is 1, that row's error, as a share of
 * a typical value, is then
 *
 *     the relative error of the column * sqrt(n / the least weight)
 *
 * So the solver goes on until even this is under ROW_TOLERANCE. Where no tolerance that double can reach
 * is so fine, it turns to iterative refinement with the Cholesky factor (precondition/elimination.c),
 * until no row changes. The last change is reported as the error. */
#include "solve/state.h"

static const double ROW_TOLERANCE = 1e-6, FINEST_TOLERANCE = 1e-13;

enum { MOST_PASSES = 4 };

/* The largest |a - b| / root of the weight, over the rows that have a weight. Absent: a is 1, and b is 0. */
static double largest_unweighted(const prepared_problem *prepared, doubles a, doubles b) {
    scope scratch = {prepared->on};
    const doubles largest = zero_doubles(&scratch, 1);
    RUN(prepared->on, find_largest_gap, prepared->facts.rows, a, b, prepared->weights.root, largest);
    const double found = download_double(prepared->on, largest, 0);
    release_scope(&scratch);
    return found;
}

static void solve_again(prepared_problem *prepared, within_column *column, double tolerance,
                        int max_iterations) {
    solve_block(prepared, &column, 1,
                &(solve_options){FEREG_DOUBLE, fmax(tolerance, FINEST_TOLERANCE), max_iterations});
}

/* A factor corrects light and heavy rows alike, so what one more pass changes is the error before it. Passes
 * end when that is small, or is only rounding and no longer falls. */
static double refine_by_factor(prepared_problem *prepared, within_column *column, int max_iterations,
                               double error) {
    scope scratch = {prepared->on};
    const doubles values = {column->values.at}, before = new_doubles(&scratch, prepared->facts.rows);
    const double typical = column->reference / sqrt((double)prepared->facts.rows);
    prepared->needed = BY_ELIMINATION;
    for (int pass = 0; pass < MOST_PASSES; pass++) {
        RUN(prepared->on, gather_doubles, prepared->facts.rows, .raw = values, .out = before);
        solve_again(prepared, column, 0, max_iterations);
        if (!column->facts.converged || column->facts.iterations == 0)
            break;
        const double previous = pass > 0 ? error : INFINITY;
        error = largest_unweighted(prepared, values, before) / typical;
        if (error <= ROW_TOLERANCE || error > previous / 2)
            break;
    }
    release_scope(&scratch);
    return error;
}

/* At worst the whole error lies in the lightest row. For most weights, a finer tolerance covers even that. */
void refine_rows(prepared_problem *prepared, within_column *column, int max_iterations) {
    if (!prepared->weights.root.at || prepared->matrix.minor_count == 0)
        return;
    const double worst_case =
        sqrt((double)prepared->facts.rows) * largest_unweighted(prepared, (doubles){0}, (doubles){0});
    solve_again(prepared, column, fmin(ROW_TOLERANCE / worst_case, DOUBLE_TOLERANCE), max_iterations);
    double error = column->facts.error_estimate * worst_case;
    if (error > ROW_TOLERANCE)
        error = refine_by_factor(prepared, column, max_iterations, error);
    prepared->row_error = fmax(prepared->row_error, error);
}

double prepared_take_row_error(prepared_problem *prepared) {
    const double error = prepared->row_error;
    prepared->row_error = 0;
    return error;
}

fereg_status prepared_fetch_refined(prepared_problem *prepared, within_column *column, int max_iterations,
                                    double *values, fereg_error *error) {
    column = column ? column : prepared->residual;
    if (!prepared->weights.root.at)
        return prepared_fetch(prepared, column, values, error);
    within_column *copy = NULL;
    double squares;
    fereg_status status = prepared_combine(prepared, &column, &(double){1}, 1, &copy, &squares, error);
    if (status == FEREG_OK) {
        refine_rows(prepared, copy, max_iterations);
        status = prepared_fetch(prepared, copy, values, error);
    }
    prepared_drop(prepared, copy);
    return status;
}
