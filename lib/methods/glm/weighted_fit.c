#include "methods/glm/weighted_fit.h"

#include "methods/demeaning.h"
#include "methods/linear/collinearity.h"

#include <assert.h>
#include <math.h>

/* The first weights of a logit or probit are even. If later ones leave a regressor only this share of its
 * squares, which is near the solver's error, it rests wholly on rows that are predicted perfectly. */
static const double SEPARATED_SHARE = 1e-14;

fereg_status weighted_fit_open(weighted_fit *fit, const estimate_request *asked, doubles weights,
                               doubles outcome, fereg_precision precision, fereg_error *error) {
    const int count = fit->count = asked->column_count;
    assert(asked->columns[0].role == COLUMN_OUTCOME);
    fit->asked = asked;
    fit->columns = algebra_alloc(&fit->memory, count, sizeof *fit->columns);
    fit->places = algebra_alloc(&fit->memory, count, sizeof *fit->places);
    fit->coefficients = algebra_alloc(&fit->memory, count, sizeof *fit->coefficients);
    fit->least = algebra_alloc(&fit->memory, count, sizeof *fit->least);
    column_source *sources = algebra_alloc(&fit->memory, count, sizeof *sources);
    within_column **values = algebra_alloc(&fit->memory, count, sizeof(within_column *));
    if (fit->memory.failed)
        return FAIL_NO_MEMORY(error);
    TRY(prepared_fork(asked->prepared, weights, &fit->fork, error));
    for (int j = 0; j < count; j++)
        sources[j] = (column_source){asked->listed->columns[j].source, asked->listed->columns[j].dummy};
    TRY(prepared_store(fit->fork, outcome, precision, values, error));
    TRY(prepared_load_all(fit->fork, sources + 1, count - 1, precision, values + 1, error));
    for (int j = 0; j < count; j++) {
        fit->columns[j] = asked->columns[j];
        fit->columns[j].values = values[j];
        fit->places[j] = j;
    }
    return FEREG_OK;
}

void weighted_fit_close(weighted_fit *fit) {
    prepared_free(fit->fork);
    algebra_release(&fit->memory, NULL);
    *fit = (weighted_fit){0};
}

fereg_status weighted_fit_update(weighted_fit *fit, doubles weights, doubles change_of_outcome,
                                 fereg_error *error) {
    TRY(prepared_set_weights(fit->fork, weights, error));
    prepared_add(fit->fork, fit->columns[0].values, change_of_outcome);
    return FEREG_OK;
}

/* The report adds up the iterations of all solves, and has the error of the last. */
static fereg_status demean(weighted_fit *fit, const model_column *columns, int count,
                           const solve_options *options, fereg_error *error) {
    fereg_solver_report last = {.multigrid = fit->report.multigrid};
    TRY(demean_columns(fit->fork, columns, count, options, &last, error));
    last.iterations += fit->report.iterations;
    fit->report = last;
    return FEREG_OK;
}

/* `kept` is a rising list of regressors. */
static void keep_only(weighted_fit *fit, column_list kept, matrix residual_weights) {
    int count = 1;
    for (int j = 1; j < fit->count; j++) {
        if (count > kept.count || kept.at[count - 1] != j) {
            prepared_drop(fit->fork, fit->columns[j].values);
            continue;
        }
        fit->columns[count] = fit->columns[j];
        fit->places[count] = fit->places[j];
        fit->coefficients[count++] = -CELL(residual_weights, j, 0);
    }
    fit->count = count;
}

/* Whether every regressor keeps so much, of itself and beside the others, that no error of a loose solve can
 * hide that it is collinear. */
static bool are_clearly_independent(estimation *work, int count) {
    double *least = algebra_alloc(work->scratch, count, sizeof *least);
    for (int j = 0; least && j < count; j++)
        least[j] = fmax(1e-2 * CELL(work->products, j, j), 1e-4 * loaded_squares(work, j));
    const rank_rule rule = {least, work->collinearity.noise};
    return find_basis(work->scratch, work->products, exogenous_and(work, COLUMN_ENDOGENOUS), rule)
               .kept.count == count - 1;
}

/* After the first solve, a loose tolerance must not pass for collinearity. */
static fereg_status choose_regressors(const weighted_fit *fit, estimation *work, bool keeps_weak,
                                      basis *found) {
    const column_list candidates = exogenous_and(work, COLUMN_ENDOGENOUS);
    /* Nor must it pass for a loss of digits, which would make all later solves as accurate as the last. */
    for (int j = 0; work->request->solving.tolerance > fit->asked->solving.tolerance && j < fit->count; j++)
        work->column_noise[j] = 0;
    if (!keeps_weak && (!fit->has_solved || fit->is_ill_conditioned))
        return find_independent(work, candidates, found);
    for (int j = 0; keeps_weak && j < fit->count; j++)
        if (!is_constant(work, j) && !is_absorbed(work, j))
            work->least[j] = 0;
    *found = find_basis(work->scratch, work->products, candidates,
                        fit->has_solved ? (rank_rule){fit->least, NULL} : work->collinearity);
    return check_memory(work);
}

/* Those of the residual that the held coefficients leave. */
static matrix held_weights(const weighted_fit *fit, const estimation *work) {
    const matrix weights = outcome_weights(work);
    for (int j = 1; j < weights.rows; j++)
        CELL(weights, j, 0) = -fit->coefficients[j];
    return weights_of_present(work, work->scratch, weights);
}

static fereg_status regress(weighted_fit *fit, estimation *work, bool keeps_weak, doubles residual) {
    basis found;
    TRY(choose_regressors(fit, work, keeps_weak, &found));
    const matrix weights = fit->holds_coefficients
                               ? held_weights(fit, work)
                               : residual_weights(work->scratch, &found, outcome_weights(work));
    const matrix of_given = weights_of_given(work, work->scratch, weights);
    TRY(check_memory(work));
    fit->is_ill_conditioned |= work->replacements != NULL;
    for (int j = fit->count - 1; fit->has_solved && j > 0; j--)
        if (j > found.kept.count || found.kept.at[j - 1] != j)
            fit->lost = name_of(work, j);
    if (fit->lost)
        return FEREG_OK;

    double squares;
    TRY(form_residual(work, combine_columns(work, work->scratch, weights), &squares));
    prepared_read(fit->fork, prepared_residual(fit->fork), residual);
    fit->outcome_squares = CELL(work->products, 0, 0);
    for (int i = 0;
         !fit->has_solved && work->request->options->family != FEREG_POISSON && i < found.kept.count; i++)
        fit->least[i + 1] = SEPARATED_SHARE * CELL(work->products, found.kept.at[i], found.kept.at[i]);
    end_estimation(work);
    keep_only(fit, found.kept, of_given);
    fit->has_solved = true;
    return FEREG_OK;
}

static fereg_status solve_in(weighted_fit *fit, algebra *scratch, const solve_options *options,
                             bool keeps_weak, doubles residual, fereg_error *error) {
    const matrix products = zero_matrix(scratch, fit->count, fit->count);
    if (!products.cells)
        return FAIL_NO_MEMORY(error);
    TRY(demean(fit, fit->columns, fit->count, options, error));
    TRY(multiply_columns(fit->fork, fit->columns, fit->count, products.cells, error));
    estimate_request request = *fit->asked;
    request.prepared = fit->fork;
    request.column_count = fit->count;
    request.columns = fit->columns;
    request.products = products.cells;
    request.solving = *options;
    estimation work = {.request = &request, .error = error, .scratch = scratch, .lasting = scratch};
    TRY(begin_estimation(&work));
    const solve_options *finest = &fit->asked->solving;
    if (!fit->has_solved && !keeps_weak && options->tolerance > finest->tolerance &&
        !are_clearly_independent(&work, fit->count))
        return solve_in(fit, scratch, finest, keeps_weak, residual, error);
    const fereg_status status = regress(fit, &work, keeps_weak, residual);
    end_estimation(&work);
    return status;
}

fereg_status weighted_fit_solve(weighted_fit *fit, const solve_options *options, bool keeps_weak,
                                doubles residual, fereg_error *error) {
    algebra scratch = {.pool = fit->asked->pool};
    const fereg_status status = solve_in(fit, &scratch, options, keeps_weak, residual, error);
    algebra_release(&scratch, NULL);
    return status;
}

fereg_status weighted_fit_shift(weighted_fit *fit, doubles weights, doubles values, fereg_error *error) {
    const solve_options *options = &fit->asked->solving;
    within_column *outcome = fit->columns[0].values, *shifting;
    const double outcome_squares = fit->outcome_squares, *before = fit->coefficients;
    fit->coefficients = algebra_alloc(&fit->memory, fit->count, sizeof *fit->coefficients);
    if (!fit->coefficients)
        return FAIL_NO_MEMORY(error);
    TRY(prepared_set_weights(fit->fork, weights, error));
    TRY(prepared_store(fit->fork, values, options->precision, &shifting, error));
    fit->columns[0].values = shifting;
    const fereg_status status = weighted_fit_solve(fit, options, false, values, error);
    fit->columns[0].values = outcome;
    fit->outcome_squares = outcome_squares;
    prepared_drop(fit->fork, shifting);
    for (int j = 1; j < fit->count; j++)
        fit->coefficients[j] += before[j];
    fit->holds_coefficients = true;
    return status;
}

/* The omitted regressors are loaded anew, for the estimator to judge and to name. */
fereg_status weighted_fit_complete(weighted_fit *fit, model_column *columns, double *products,
                                   fereg_error *error) {
    const estimate_request *asked = fit->asked;
    const int count = asked->column_count;
    model_column *omitted = algebra_alloc(&fit->memory, count, sizeof *omitted);
    if (!omitted)
        return FAIL_NO_MEMORY(error);
    int kept = 0;
    for (int j = 0; j < count; j++) {
        if (kept < fit->count && fit->places[kept] == j) {
            columns[j].values = fit->columns[kept++].values;
            continue;
        }
        TRY(prepared_load(fit->fork, asked->listed->columns[j].source, asked->solving.precision,
                          &columns[j].values, error));
        omitted[j - kept] = columns[j];
    }
    if (kept < count)
        TRY(demean(fit, omitted, count - kept, &asked->solving, error));
    return multiply_columns(fit->fork, columns, count, products, error);
}

/* ---- The model's regressors before demeaning ---- */

int sum_term(const estimate_request *asked, int first, doubles weights, double *sums) {
    const prepared_problem *prepared = asked->prepared;
    const regressor *column = &asked->listed->columns[first];
    const dummy_source *dummy = &column->dummy;
    const number_source *numbers = dummy->codes ? dummy->multiplier : column->source;
    scope scratch = {prepared_engine(prepared)};
    const doubles values = numbers ? prepared_upload(&scratch, prepared, numbers) : (doubles){0};
    const device_factor levels =
        dummy->codes ? prepared_upload_codes(&scratch, prepared, dummy->codes) : (device_factor){.range = 1};
    const int count = dummy->codes ? levels.range - 1 : 1;
    const doubles found = sum_by_level(&scratch, levels, weights, values, prepared_facts(prepared)->rows);
    engine_download(scratch.on, sums + first, found.at, (size_t)count * sizeof *sums);
    release_scope(&scratch);
    return count;
}

int first_cohort_column(const estimate_request *asked) {
    int first = 0;
    while (first < asked->column_count && !asked->columns[first].cohort)
        first++;
    return first;
}
