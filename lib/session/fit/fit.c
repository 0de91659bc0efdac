#include "session/fit/fit.h"

#include "base/error.h"
#include "formula/terms.h"
#include "methods/convergence.h"
#include "methods/workers/decomposition.h"
#include "session/fit/prepare.h"
#include "session/fit/ranges.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static fereg_result name_result(const job *fitted) {
    const split *levels = fitted->split ? fitted->split->levels : NULL;
    return (fereg_result){
        .formula = fitted->parsed->formula,
        .role = fitted->role,
        .tag = fitted->parsed->options.tag,
        .by_name = levels ? split_name(levels) : NULL,
        .by_level = levels ? split_label(levels, fitted->level) : NULL,
    };
}

static void describe_sample(const job *fitted, fereg_result *result) {
    const sample *rows = fitted->sample->rows;
    result->outcome = fitted->columns->columns[0].name;
    result->outcome_parts = fitted->columns->columns[0].parts;
    result->column_count = rows->column_count;
    result->columns = rows->columns;
    result->weights = rows->weights_name;
    result->filter = fitted->parsed->options.filter;
    result->conley_km = fitted->parsed->options.conley_km;
    result->conley_tapers = fitted->parsed->options.conley_tapers;
    result->input_rows = rows->input_rows;
    result->infinite = rows->infinite;
    result->absorbed_terms = rows->effect_term_names;
    for (int i = 0; i < rows->problem.effect_count; i++)
        result->absorbed_term_count += (size_t)absorbed_term_count(&rows->problem.effects[i]);
    result->dropped.missing = rows->missing;
    result->dropped.filtered = rows->filtered;
    result->dropped.zero_weight = rows->zero_weight;
    result->dropped.no_comparison = rows->no_comparison;
    result->dropped.singletons = solver_singletons(fitted->solver);
    result->disconnected = fitted->solver->disconnected;
}

static column_role role_of(const regressors *columns, int index) {
    if (index == 0)
        return COLUMN_OUTCOME;
    if (index <= columns->exogenous)
        return index == 1 && columns->has_intercept ? COLUMN_INTERCEPT : COLUMN_EXOGENOUS;
    return index <= columns->exogenous + columns->endogenous ? COLUMN_ENDOGENOUS : COLUMN_INSTRUMENT;
}

/* As yet without values. NULL when memory runs out. */
static model_column *describe_columns(const regressors *listed, region **memory) {
    model_column *columns = region_alloc(memory, (size_t)listed->count, sizeof *columns);
    for (int j = 0; columns && j < listed->count; j++) {
        const regressor *column = &listed->columns[j];
        columns[j] = (model_column){.role = role_of(listed, j),
                                    .name = column->name,
                                    .family = column->family,
                                    .level = column->level,
                                    .reference = column->reference,
                                    .cohort = column->cohort,
                                    .parts = column->parts,
                                    .source = column->source,
                                    .variable = column->variable,
                                    .variable_source = column->variable_source};
    }
    return columns;
}

static estimate_request describe_request(const fitter *work, const job *fitted, const solve_options *options,
                                         const model_column *columns) {
    const sample *rows = fitted->sample->rows;
    return (estimate_request){
        .prepared = fitted->solver->prepared,
        .problem = &rows->problem,
        .dependence = &rows->dependence,
        .effect_names = rows->effect_names,
        .cluster_count = rows->dependence.cluster_count,
        .cluster_names = rows->cluster_names,
        .column_count = fitted->columns->count,
        .columns = columns,
        .solving = *options,
        .options = &fitted->parsed->options,
        .asked = fitted->parsed == &fitted->derived ? NULL : &fitted->parsed->terms->asked,
        .pool = work->context->pool,
    };
}

/* A model reports the worst of its own columns, whichever round demeaned them. */
static fereg_status estimate_from_store(const job *fitted, estimate_request request, fit *made) {
    const size_t count = (size_t)request.column_count;
    fereg_solver_report *report = &made->result.solver;
    const stored_column **found = region_alloc(&made->memory, count, sizeof(stored_column *));
    double *products = found ? calloc(count * count, sizeof *products) : NULL;
    if (!products)
        return FAIL_NO_MEMORY(&made->error);
    store_cut(&fitted->solver->store, fitted->columns, found, products);
    for (size_t j = 0; j < count; j++) {
        made->columns[j].values = found[j]->values;
        report->iteration_seconds = fmax(report->iteration_seconds, found[j]->iteration_seconds);
    }
    request.products = products;
    fereg_status status =
        check_convergence(made->columns, (int)count, &request.solving, report, &made->error);
    if (status == FEREG_OK)
        status = estimate_model(&request, &made->result, &made->estimates, &made->error);
    free(products);
    return status;
}

static fereg_status fit_linear(fitter *work, const job *fitted, estimate_request request, fit *made) {
    TRY(demean_job(work, fitted, &request.solving, &made->error));
    TRY(report_progress(work->context, (fereg_progress){.phase = "estimate", .fraction = NAN}, &made->error));
    return estimate_from_store(fitted, request, made);
}

/* Its regressions count as demeaning. */
static fereg_status fit_by_likelihood(fitter *work, const job *fitted, estimate_request request, fit *made) {
    stopwatch_lap(&work->watch, &work->watch.seconds.prepare);
    TRY(fit_family(&(family_model){request, fitted->columns}, made->columns, &made->result, &made->family,
                   &made->error));
    stopwatch_lap(&work->watch, &work->watch.seconds.demean);
    return FEREG_OK;
}

static fereg_status fit_columns(fitter *work, const job *fitted, const solve_options *options, fit *made) {
    made->columns = describe_columns(fitted->columns, &made->memory);
    if (!made->columns)
        return FAIL_NO_MEMORY(&made->error);
    const estimate_request request = describe_request(work, fitted, options, made->columns);
    return request.options->family == FEREG_GAUSSIAN ? fit_linear(work, fitted, request, made)
                                                     : fit_by_likelihood(work, fitted, request, made);
}

static fereg_status close_solver_if_broken(const job *fitted, fereg_status status) {
    if (status != FEREG_OK && status != FEREG_BAD_DATA && status != FEREG_NOT_CONVERGED)
        solver_close(fitted->solver);
    return status;
}

/* In the order in which they arose: on the formula, the rows, the columns, the options and the estimates. */
static fereg_status join_notes(const job *fitted, const solve_options *options, fit *made) {
    fereg_result *result = &made->result;
    const int64_t singletons = result->dropped.singletons;
    const double asked_tolerance = fitted->parsed->options.tolerance;
    note_list all = {0};
    bool fits = append_notes(&all, &made->memory, fitted->parsed->notes) &&
                append_notes(&all, &made->memory, fitted->sample->rows->notes);
    if (result->disconnected > 0)
        fits &= append_note(&all, &made->memory, FEREG_NOTE, "dropped %" PRId64 " row%s outside the %s set",
                            result->disconnected, result->disconnected == 1 ? "" : "s",
                            name_of_set(fitted->solver->pruning.set));
    if (singletons > 0)
        fits &= append_note(&all, &made->memory, FEREG_NOTE, "dropped %" PRId64 " singleton row%s",
                            singletons, singletons == 1 ? "" : "s");
    fits &= append_notes(&all, &made->memory, fitted->columns->notes);
    if (options->precision == FEREG_MIXED && fitted->parsed->options.precision != FEREG_MIXED)
        fits &= append_note(&all, &made->memory, FEREG_NOTE,
                            "single precision is too coarse for this model, so it was fitted in mixed");
    if (asked_tolerance > 0 && asked_tolerance < options->tolerance)
        fits &= append_note(
            &all, &made->memory, FEREG_NOTE, "%s precision cannot reach a tolerance of %g; using %g",
            options->precision == FEREG_SINGLE ? "single" : "double", asked_tolerance, options->tolerance);
    fits &= append_notes(&all, &made->memory, (note_list){result->notes, result->note_count});
    result->notes = all.notes;
    result->note_count = all.count;
    return fits ? FEREG_OK : FAIL_NO_MEMORY(&made->error);
}

static void allow_saving(const fitter *work, const job *fitted, const solve_options *options, fit *made) {
    made->saving = (struct fereg_fit){
        .context = work->context,
        .header = work->rows->header,
        .rows = fitted->sample->rows,
        .listed = fitted->columns,
        .columns = made->columns,
        .estimates = made->family ? family_estimates(made->family) : made->estimates,
        .family = made->family,
        .prepared = made->family ? family_problem(made->family, true) : fitted->solver->prepared,
        .max_iterations = options->max_iterations,
    };
    made->result.fit = &made->saving;
}

static fereg_status add_decomposition(const job *fitted, fit *made) {
    fereg_result *result = &made->result;
    const number_source outcome = unexplained_outcome(&made->saving);
    const decomposition_request request = {.prepared = fitted->solver->prepared,
                                           .given = &fitted->sample->rows->problem,
                                           .outcome = &outcome,
                                           .options = &fitted->parsed->options,
                                           .max_iterations = made->saving.max_iterations};
    bool is_arbitrary;
    TRY(decompose_variance(&request, &made->decomposition, &is_arbitrary, &made->error));
    if (is_arbitrary)
        return FAIL(
            &made->error, FEREG_BAD_DATA,
            "the decomposition is not identified: the later effects can stand in for part of those of %s or "
            "%s, as industries do for firms, or ages and years together for workers; drop or coarsen one",
            result->fixed_effects[0].name, result->fixed_effects[1].name);
    result->decomposition = &made->decomposition;
    return FEREG_OK;
}

fereg_status fit_job(fitter *work, const job *head, fereg_precision precision, fit *made) {
    const solve_options options = resolve_solve_options(&head->parsed->options, precision);
    fereg_result *result = &made->result;
    *result = name_result(head);
    result->solver = (fereg_solver_report){.device = head->solver->device, .precision = precision};
    result->comparison = (fereg_comparison){NAN, NAN, NAN, NAN};
    describe_sample(head, result);

    TRY(check_ranges(work, head, &made->error));
    const fereg_status status = close_solver_if_broken(head, fit_columns(work, head, &options, made));
    if (status == FEREG_BAD_DATA && precision == FEREG_SINGLE && head->solver->prepared) {
        made->error = (fereg_error){0}; /* Float may be the cause. If not, the same failure comes again. */
        return fit_job(work, head, FEREG_MIXED, made);
    }
    TRY(status);
    if (head->role == FEREG_MAIN_MODEL)
        TRY(join_notes(head, &options, made));
    allow_saving(work, head, &options, made);
    if (head->parsed->options.decompose)
        TRY(close_solver_if_broken(head, add_decomposition(head, made)));

    result->solver.peak_bytes = prepared_take_peak_bytes(head->solver->prepared);
    stopwatch_lap(&work->watch, &work->watch.seconds.estimate);
    result->seconds = work->watch.seconds;
    return FEREG_OK;
}

void fit_set_failed(fit *made, const job *failed) {
    made->result = name_result(failed);
    made->result.error = &made->error;
}

void fit_clear(fit *made) {
    forget_saved_effects(&made->saving);
    estimate_free(made->estimates);
    family_fit_free(made->family);
    region_free(made->memory);
    *made = (fit){0};
}
