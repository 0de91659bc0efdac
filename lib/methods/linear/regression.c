/* Once the effects are removed from every column, least squares on what is left gives the regressors'
 * coefficients and the residual of the whole model (the theorem of Frisch, Waugh and Lovell). On an
 * orthonormal basis Q of the regressors, the fit is Q Q'y. So the estimates are the outcome's *coordinates*
 * Q'y, and a triangular matrix maps them to the coefficients.
 *
 * Two-stage least squares is the same, with each endogenous regressor replaced by its fit on the instruments.
 * The products of those fits follow from their coordinates on the instruments' basis, with no pass over the
 * rows. The residual is still formed from the regressors themselves. */
#include "methods/linear/regression.h"

#include "methods/linear/collinearity.h"

#include <math.h>

enum { MAX_OMISSIONS_NOTED = 8 }; /* for each role */

/* No result is given whose relative error may exceed this, unless the user has asked for a looser --tol. */
static const double FEW_DIGITS = 3e-4;

static const char *reason_for_omitting(const estimation *work, int column) {
    if (role_of(work, column) != COLUMN_INTERCEPT && is_constant(work, column))
        return "constant";
    if (is_absorbed(work, column))
        return "collinear with the fixed effects";
    return role_of(work, column) == COLUMN_INSTRUMENT
               ? "collinear with the regressors and earlier instruments"
               : "collinear with earlier regressors";
}

/* `kept` is a subsequence of `candidates`. */
static void note_omissions(estimation *work, column_list candidates, column_list kept, bool instruments) {
    int omitted = 0;
    for (int i = 0, next = 0; i < candidates.count; i++) {
        int column = candidates.at[i];
        if (next < kept.count && kept.at[next] == column)
            next++;
        else if (instruments == (role_of(work, column) == COLUMN_INSTRUMENT) &&
                 ++omitted <= MAX_OMISSIONS_NOTED)
            ADD_NOTE(work, FEREG_NOTE, "%s%s is omitted: it is %s", instruments ? "the instrument " : "",
                     name_of(work, column), reason_for_omitting(work, column));
    }
    if (omitted > MAX_OMISSIONS_NOTED)
        ADD_NOTE(work, FEREG_NOTE, "%s omitted as collinear: %d more",
                 instruments ? "instruments" : "regressors", omitted - MAX_OMISSIONS_NOTED);
}

/* A second search only makes the first one's basis more accurate. */
static fereg_status keep_independent(estimation *work, column_role last_role, basis *found) {
    column_list candidates = work->variance_shares ? found->kept : exogenous_and(work, last_role);
    TRY(find_independent(work, candidates, found));
    note_omissions(work, candidates, found->kept, last_role == COLUMN_INSTRUMENT);
    return check_memory(work);
}

/* The cross-products once each endogenous regressor is replaced by its fit. Those with the instruments stay
 * as they are. */
static matrix fitted_products(estimation *work, const regression *solved) {
    matrix products = copy_of(work->scratch, work->products), coordinates = solved->instruments.coordinates;
    column_list kept = solved->regressors.kept;
    for (int i = solved->exogenous_count; products.cells && i < kept.count; i++) {
        for (int j = 0; j < products.columns; j++) {
            if (role_of(work, j) != COLUMN_ENDOGENOUS && j != work->outcome)
                continue;
            double sum = 0;
            for (int row = 0; row < coordinates.rows; row++)
                sum += CELL(coordinates, row, kept.at[i]) * CELL(coordinates, row, j);
            CELL(products, kept.at[i], j) = CELL(products, j, kept.at[i]) = sum;
        }
    }
    return products;
}

/* A weak instrument is the user's to judge: only a fit that is lost in rounding identifies nothing. */
static rank_rule identification_rule(estimation *work) {
    double *least = algebra_alloc(work->scratch, work->products.rows, sizeof *least);
    for (int j = 0; least && j < work->products.rows; j++)
        if (role_of(work, j) == COLUMN_ENDOGENOUS)
            least[j] = SUM_ROUNDING * CELL(work->products, j, j);
    return (rank_rule){least, work->collinearity.noise};
}

/* Row i makes the fit of regressor i from the instruments. */
static matrix first_stage_coefficients(estimation *work, const regression *solved) {
    const basis *instruments = &solved->instruments;
    column_list kept = solved->regressors.kept;
    matrix coefficients = zero_matrix(work->scratch, kept.count, instruments->kept.count);
    for (int i = 0; i < coefficients.rows; i++) {
        if (i < solved->exogenous_count) {
            CELL(coefficients, i, i) = 1;
            continue;
        }
        matrix coordinates = block_of(instruments->coordinates, 0, kept.at[i], instruments->kept.count, 1);
        add_product(work->scratch, transposed(work->scratch, coordinates), instruments->recipe,
                    block_of(coefficients, i, 0, 1, coefficients.columns));
    }
    return coefficients;
}

static fereg_status use_instruments(estimation *work, basis instruments, regression *solved) {
    column_list wanted = solved->regressors.kept;
    TRY(keep_independent(work, COLUMN_INSTRUMENT, &instruments));
    solved->instruments = instruments;
    if (solved->instruments.kept.count < wanted.count)
        return FAIL(
            work->error, FEREG_BAD_DATA,
            "the model is not identified: it has fewer instruments (%d, without constant and collinear "
            "ones) than endogenous regressors (%d)",
            solved->instruments.kept.count - solved->exogenous_count, wanted.count - solved->exogenous_count);

    matrix products = fitted_products(work, solved);
    basis fitted = find_basis(work->scratch, products, wanted, identification_rule(work));
    TRY(check_memory(work));
    for (int i = 0; i < wanted.count; i++)
        if (i == fitted.kept.count || fitted.kept.at[i] != wanted.at[i])
            return FAIL(work->error, FEREG_BAD_DATA,
                        "the model is not identified: the instruments tell nothing about %s that the earlier "
                        "regressors do not",
                        name_of(work, wanted.at[i]));
    solved->regressors = fitted;
    solved->scores = product(work->scratch, fitted.recipe, first_stage_coefficients(work, solved));
    return FEREG_OK;
}

static const char *remedy(const estimation *work) {
    if (work->request->solving.precision == FEREG_SINGLE)
        return "use --precision mixed";
    return work->request->solving.tolerance > DOUBLE_TOLERANCE ? "use a smaller --tol"
                                                               : "centre it or leave it out";
}

static fereg_status check_regressors(const estimation *work, const basis *span) {
    const double tolerated = fmax(FEW_DIGITS, 100 * work->request->solving.tolerance);
    for (int row = 0; row < span->kept.count; row++) {
        const basis_error error = error_in_basis_vector(work, span, row);
        if (error.from_columns + error.from_sums > tolerated)
            return FAIL(work->error, FEREG_BAD_DATA,
                        "%s has so little variation of its own that rounding would change the results; %s",
                        name_of(work, span->kept.at[row]), remedy(work));
    }
    return FEREG_OK;
}

/* The sum of squares that the errors in the columns could give the residual. */
static double noise_in_residual(const estimation *work, matrix weights) {
    double sum = 0;
    for (int j = 0; j < weights.rows; j++)
        sum += CELL(weights, j, 0) * (CELL(weights, j, 0) * work->noise[j]);
    return sum;
}

/* The products give the residual's size well enough for this. */
static fereg_status check_residual_in_float(const estimation *work, matrix weights) {
    if (!is_linear(work) || work->request->solving.precision != FEREG_SINGLE)
        return FEREG_OK;
    const matrix rss = sandwich(work->scratch, transposed(work->scratch, weights), work->products);
    TRY(check_memory(work));
    if (noise_in_residual(work, weights) > FEW_DIGITS * FEW_DIGITS * CELL(rss, 0, 0))
        return FAIL(work->error, FEREG_BAD_DATA, "the residuals are too small for float; %s", remedy(work));
    return FEREG_OK;
}

/* The outcome's coordinates become those of the request's coefficients, and all else follows from them. */
static void impose_coefficients(estimation *work, const basis *span) {
    const int count = work->request->column_count;
    const matrix given = {(double *)work->request->coefficients, count, 1, 1};
    const matrix fitted =
        product(work->scratch, span->coordinates, weights_of_present(work, work->scratch, given));
    for (int i = 0; i < fitted.rows; i++)
        CELL(span->coordinates, i, work->outcome) = CELL(fitted, i, 0);
}

matrix coefficients_of_basis(const estimation *work, const basis *span) {
    const matrix map = transposed(work->scratch, span->recipe);
    if (!work->replacements)
        return map;
    const matrix of_all = zero_matrix(work->scratch, work->products.rows, map.columns);
    for (int i = 0; of_all.cells && i < map.rows; i++)
        add_multiple(row_of(of_all, span->kept.at[i]), 1, row_of(map, i));
    const matrix given = transposed(work->scratch, weights_of_given(work, work->scratch, of_all));
    return transposed(work->scratch, picked_columns(work->scratch, given, span->kept));
}

fereg_status solve_regression(estimation *work, regression *solved) {
    basis found = solved->regressors;
    const basis instruments = solved->instruments;
    TRY(keep_independent(work, COLUMN_ENDOGENOUS, &found));
    if (work->request->coefficients)
        impose_coefficients(work, &found);
    *solved = (regression){.regressors = found, .instruments = found, .scores = found.recipe};
    for (int i = 0; i < found.kept.count; i++)
        solved->exogenous_count += role_of(work, found.kept.at[i]) != COLUMN_ENDOGENOUS;
    if (solved->exogenous_count < found.kept.count)
        TRY(use_instruments(work, instruments, solved));
    solved->residual = residual_weights(work->scratch, &solved->regressors, outcome_weights(work));
    TRY(check_memory(work));
    TRY(check_residual_in_float(work, solved->residual));
    return check_regressors(work, &solved->regressors);
}

bool is_perfect_fit(const estimation *work, const regression *solved, double rss) {
    return is_linear(work) && rss <= NOISE_MARGIN * noise_in_residual(work, solved->residual);
}
