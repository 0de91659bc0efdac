/* HC2 and HC3 (MacKinnon and White, 1985, Journal of Econometrics 29). A row with the leverage h pulls the
 * fit towards itself, so that under iid errors its residual keeps only 1 - h of the variance. HC2 is the
 * robust covariance with each squared residual divided by 1 - h, and HC3 divides by the square of that.
 * Neither has a small-sample factor. The leverages, which count the effects, are found in solve/leverage.c.
 */
#include "methods/method.h"

#include "base/vcov.h"
#include "formula/terms.h"
#include "solve/leverage.h"
#include "solve/rank.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>

enum { MOST_PARAMETERS = 5000 }; /* the manual states it */

static const char *name_of_kind(const model *parsed) {
    return VCOV_NAMES[parsed->options.vcov];
}

/* ---- A generalised inverse ---- */

static int by_rising_squares(const void *first, const void *second, void *state) {
    const int a = *(const int *)first, b = *(const int *)second;
    const double *squares = state;
    return squares[a] != squares[b] ? (squares[a] > squares[b]) - (squares[a] < squares[b]) : a - b;
}

/* Of levels that are collinear, the heaviest comes last and is left out, since the rounding that is left of
 * it is the smallest share of its own size. */
static basis find_independent(algebra *memory, matrix products, const double *squares) {
    const column_list order = all_columns(memory, products.rows);
    double *least = algebra_alloc(memory, products.rows, sizeof *least);
    double *noise = algebra_alloc(memory, products.rows, sizeof *noise);
    if (memory->failed)
        return (basis){0};
    for (int i = 0; i < products.rows; i++) {
        least[i] = COLLINEAR_SHARE * squares[i];
        noise[i] = SUM_ROUNDING * squares[i];
        for (int j = 0; j < i; j++)
            CELL(products, i, j) = CELL(products, j, i);
    }
    qsort_r(order.at, (size_t)order.count, sizeof *order.at, by_rising_squares, (void *)squares);
    return find_basis(memory, products, order, (rank_rule){least, noise});
}

static bool invert_products(void *pool, double *cells, const double *squares, int size) {
    algebra memory = {.pool = pool};
    const matrix products = {cells, size, size, size};
    const basis spanned = find_independent(&memory, products, squares);
    const matrix inverse = product(&memory, transposed(&memory, spanned.recipe), spanned.recipe);
    memset(cells, 0, (size_t)size * (size_t)size * sizeof *cells);
    for (int i = 0; spanned.kept.at && i < inverse.rows; i++)
        for (int j = 0; j < inverse.columns; j++)
            CELL(products, spanned.kept.at[i], spanned.kept.at[j]) = CELL(inverse, i, j);
    const bool has_memory = !memory.failed;
    algebra_release(&memory, NULL);
    return has_memory;
}

/* ---- The covariance ---- */

static double error_of_columns(const estimation *work, column_list columns) {
    double error = work->request->solving.precision == FEREG_SINGLE ? FLT_EPSILON : 0;
    for (int i = 0; i < columns.count; i++)
        error =
            fmax(error, prepared_column_facts(work->given->columns[columns.at[i]].values)->error_estimate);
    return error;
}

/* Later methods read the kept residual, so it is formed again at the end. */
static fereg_status find_covariance(model_fit *fit) {
    estimation *work = &fit->work;
    const basis *spanned = &fit->model.solved.regressors;
    if (spanned->kept.count == 0 && !conventions_of(work)->reports_constant)
        return sum_sandwich(&fit->model);
    const regressor_basis kept = {values_of(work, spanned->kept), spanned->recipe.cells, spanned->kept.count,
                                  (int)spanned->recipe.stride, error_of_columns(work, spanned->kept)};
    TRY(check_memory(work));
    TRY(prepared_find_leverage(fit->request.prepared, invert_products, fit->request.pool, work->error));
    TRY(prepared_inflate_residual(fit->request.prepared, kept, fit->model.rule.type == FEREG_VCOV_HC2,
                                  work->error));
    TRY(sum_sandwich(&fit->model));
    double rss;
    return form_residual(work, fit->residual, &rss);
}

static fereg_status check_size(model_fit *fit) {
    if (fit->request.problem->effect_count < 2)
        return FEREG_OK;
    const int64_t count = count_other_parameters(fit->request.prepared, (term_set){~(effect_set)0, true});
    if (count <= MOST_PARAMETERS)
        return FEREG_OK;
    return FAIL(
        &fit->error, FEREG_BAD_DATA,
        "--vcov %s takes up to 5,000 parameters outside the largest effect, and this model has %" PRId64
        "; use --vcov robust or --cluster",
        name_of_kind(fit->parsed), count);
}

/* Stata's leverage under analytic and probability weights lacks the row's own weight. */
static bool differs_from_stata(const model *parsed) {
    const char *command = parsed->options.conventions.command;
    return command && (strcmp(command, "regress") == 0 || strcmp(command, "areg") == 0) &&
           parsed->terms->weights && parsed->options.weight_type != FREQUENCY_WEIGHTS;
}

static fereg_status check_model(const model *parsed, fereg_error *error) {
    if (differs_from_stata(parsed))
        return FAIL(error, FEREG_BAD_USAGE,
                    "under these weights Stata's %s is another estimator than fereg's, which is R's; write a "
                    "formula with --weights and --vcov",
                    name_of_kind(parsed));
    if (parsed->options.family == FEREG_GAUSSIAN && parsed->terms->endogenous.count == 0)
        return FEREG_OK;
    return FAIL(
        error, FEREG_BAD_USAGE, "--vcov %s is for least squares, and this model has %s; use --vcov robust",
        name_of_kind(parsed), parsed->terms->endogenous.count > 0 ? "instruments" : "another --family");
}

static bool is_asked(const model *parsed) {
    return uses_leverage(parsed->options.vcov);
}

const method LEVERAGE = {COVARIANCE_STAGE, .is_asked = is_asked, .check = check_model,
                         .check_sample = check_size, .run = find_covariance};
