#include "methods/linear/regression.h"

#include <math.h>

enum { MAX_OMISSIONS_NOTED = 8 }; /* for each role */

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

static basis keep_independent(estimation *work, column_role last_role) {
    column_list candidates = exogenous_and(work, last_role);
    basis found = find_basis(work->scratch, work->products, candidates, work->collinearity);
    note_omissions(work, candidates, found.kept, last_role == COLUMN_INSTRUMENT);
    return found;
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

static fereg_status use_instruments(estimation *work, regression *solved) {
    column_list wanted = solved->regressors.kept;
    solved->instruments = keep_independent(work, COLUMN_INSTRUMENT);
    TRY(check_memory(work));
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

matrix residual_weights(algebra *memory, const basis *span, matrix target) {
    matrix coordinates = transposed(memory, product(memory, span->coordinates, target));
    matrix coefficients = product(memory, coordinates, span->recipe);
    matrix weights = copy_of(memory, target);
    for (int j = 0; j < weights.columns; j++)
        for (int i = 0; i < span->kept.count; i++)
            CELL(weights, span->kept.at[i], j) -= CELL(coefficients, j, i);
    return weights;
}

fereg_status solve_regression(estimation *work, regression *solved) {
    basis found = keep_independent(work, COLUMN_ENDOGENOUS);
    TRY(check_memory(work));
    *solved = (regression){.regressors = found, .instruments = found, .scores = found.recipe};
    for (int i = 0; i < found.kept.count; i++)
        solved->exogenous_count += role_of(work, found.kept.at[i]) != COLUMN_ENDOGENOUS;
    if (solved->exogenous_count < found.kept.count)
        TRY(use_instruments(work, solved));
    solved->residual = residual_weights(work->scratch, &solved->regressors, outcome_weights(work));
    return check_memory(work);
}

/* ---- Accuracy ---- */

/* A warning is due when a relative error may exceed this. */
#define FEW_DIGITS 3e-4

/* The relative error of a basis vector: errors in the columns count at first order, and those in their sums
 * of products as a share of the vector's unit square. */
static double error_in_basis_vector(const estimation *work, const basis *span, int row) {
    double in_columns = 0, in_sums = 0;
    for (int j = 0; j <= row; j++) {
        int column = span->kept.at[j];
        double weight = CELL(span->recipe, row, j);
        double beyond_usual = work->collinearity.noise[column] - work->column_noise[column];
        in_columns += weight * (weight * work->column_noise[column]);
        in_sums += weight * (weight * (SUM_ROUNDING * CELL(work->products, column, column) + beyond_usual));
    }
    return sqrt(in_columns) + in_sums;
}

static const char *remedy(const estimation *work) {
    if (work->request->solving.precision == FEREG_SINGLE)
        return "use --precision mixed";
    return work->request->solving.tolerance > DOUBLE_TOLERANCE ? "use a smaller --tol"
                                                               : "centre it or leave it out";
}

static void judge_regressors(estimation *work, const basis *span) {
    for (int row = 0; row < span->kept.count; row++) {
        if (error_in_basis_vector(work, span, row) > FEW_DIGITS) {
            ADD_NOTE(
                work, FEREG_WARNING,
                "%s has so little variation of its own that the results may have fewer than four correct "
                "digits; %s",
                name_of(work, span->kept.at[row]), remedy(work));
            return;
        }
    }
}

static double noise_in_residual(const estimation *work, matrix weights) {
    double sum = 0;
    for (int j = 0; j < weights.rows; j++)
        sum += CELL(weights, j, 0) * (CELL(weights, j, 0) * work->column_noise[j]);
    return sum;
}

/* A file that holds seven digits leaves as much of a regressor that the effects should absorb. */
static void note_slight_variation(estimation *work, column_list kept) {
    for (int i = 0; i < kept.count; i++) {
        double share = within_share(work, kept.at[i]);
        if (share < COLLINEAR_SHARE) {
            ADD_NOTE(work, FEREG_NOTE,
                     "the fixed effects leave only %.1g of the variance of %s; leave it out if that is just "
                     "the rounding of its values in the file",
                     share, name_of(work, kept.at[i]));
            return;
        }
    }
}

void judge_accuracy(estimation *work, const regression *solved, double rss) {
    note_slight_variation(work, solved->regressors.kept);
    judge_regressors(work, &solved->regressors);
    if (!is_linear(work))
        return;
    double noise = noise_in_residual(work, solved->residual);
    if (work->request->solving.precision == FEREG_SINGLE && noise > FEW_DIGITS * FEW_DIGITS * rss)
        ADD_NOTE(
            work, FEREG_WARNING,
            "the residuals are so small that the standard errors may have fewer than four correct digits; %s",
            remedy(work));
    else if (rss <= NOISE_MARGIN * noise)
        ADD_NOTE(work, FEREG_WARNING, "the fit is perfect: standard errors and tests only reflect rounding");
}
