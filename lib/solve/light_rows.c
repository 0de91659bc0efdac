/* Results for single rows. LSMR's error is a weighted norm, which a row of little weight hardly enters, so
 * estimates can be right while that row's residual is not. */
#include "solve/state.h"

static const double ROW_TOLERANCE = 1e-6, FINEST_TOLERANCE = 1e-13;

enum { MOST_PASSES = 4 };

/* The largest |a - b| / root of the weight, over the rows that have a weight. Absent: a is 1, and b is 0. */
static double largest_unweighted(const workspace *space, doubles a, doubles b) {
    scope scratch = {space->on};
    const doubles largest = zero_doubles(&scratch, 1);
    RUN(space->on, find_largest_gap, space->facts.rows, a, b, space->weights.root, largest);
    const double found = download_double(space->on, largest, 0);
    release_scope(&scratch);
    return found;
}

static void solve_again(workspace *space, within_column *column, double tolerance, int max_iterations) {
    solve_block(space, &column, 1,
                &(solve_options){FEREG_DOUBLE, fmax(tolerance, FINEST_TOLERANCE), max_iterations});
}

/* A factor corrects light and heavy rows alike, so what one more pass changes is the error before it. Passes
 * end when that is small, or is only rounding and no longer falls. */
static double refine_by_factor(workspace *space, within_column *column, int max_iterations, double error) {
    scope scratch = {space->on};
    const doubles values = {column->values.at}, before = new_doubles(&scratch, space->facts.rows);
    const double typical = column->reference / sqrt((double)space->facts.rows);
    space->needed = BY_ELIMINATION;
    for (int pass = 0; pass < MOST_PASSES; pass++) {
        RUN(space->on, gather_doubles, space->facts.rows, .raw = values, .out = before);
        solve_again(space, column, 0, max_iterations);
        if (!column->facts.converged || column->facts.iterations == 0)
            break;
        const double previous = pass > 0 ? error : INFINITY;
        error = largest_unweighted(space, values, before) / typical;
        if (error <= ROW_TOLERANCE || error > previous / 2)
            break;
    }
    release_scope(&scratch);
    return error;
}

/* At worst the whole error lies in the lightest row. For most weights, a finer tolerance covers even that. */
void refine_rows(workspace *space, within_column *column, int max_iterations) {
    if (!space->weights.root.at || space->matrix.minor_count == 0)
        return;
    const double worst_case =
        sqrt((double)space->facts.rows) * largest_unweighted(space, (doubles){0}, (doubles){0});
    solve_again(space, column, fmin(ROW_TOLERANCE / worst_case, DOUBLE_TOLERANCE), max_iterations);
    double error = column->facts.error_estimate * worst_case;
    if (error > ROW_TOLERANCE)
        error = refine_by_factor(space, column, max_iterations, error);
    space->row_error = fmax(space->row_error, error);
}

double workspace_take_row_error(workspace *space) {
    const double error = space->row_error;
    space->row_error = 0;
    return error;
}

fereg_status workspace_fetch_refined(workspace *space, within_column *column, int max_iterations,
                                     double *values, fereg_error *error) {
    column = column ? column : space->residual;
    if (!space->weights.root.at)
        return workspace_fetch(space, column, values, error);
    within_column *copy = NULL;
    double squares;
    fereg_status status = workspace_combine(space, &column, &(double){1}, 1, &copy, &squares, error);
    if (status == FEREG_OK) {
        refine_rows(space, copy, max_iterations);
        status = workspace_fetch(space, copy, values, error);
    }
    workspace_drop(space, copy);
    return status;
}
