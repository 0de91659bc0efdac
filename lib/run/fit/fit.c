#include "run/fit/fit.h"

#include "base/error.h"
#include "base/numbers.h"
#include "formula/terms.h"
#include "run/fit/prepare.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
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
    result->weights = rows->weights_name;
    result->filter = fitted->parsed->options.filter;
    result->input_rows = rows->input_rows;
    result->infinite = rows->infinite;
    result->absorbed_terms = rows->effect_term_names;
    for (int i = 0; i < rows->problem.effect_count; i++)
        result->absorbed_term_count += (size_t)absorbed_term_count(&rows->problem.effects[i]);
    result->dropped.missing = rows->missing;
    result->dropped.filtered = rows->filtered;
    result->dropped.zero_weight = rows->zero_weight;
    result->dropped.singletons = workspace_facts(fitted->solver->space)->singletons;
}

static column_role role_of(const regressors *columns, int index) {
    if (index == 0)
        return COLUMN_OUTCOME;
    if (index <= columns->exogenous)
        return index == 1 && columns->has_intercept ? COLUMN_INTERCEPT : COLUMN_EXOGENOUS;
    return index <= columns->exogenous + columns->endogenous ? COLUMN_ENDOGENOUS : COLUMN_INSTRUMENT;
}

static fereg_status fail_to_converge(const char *name, const stored_column *column, fereg_error *error) {
    const column_facts *facts = workspace_column_facts(column->values);
    const char *remedy = facts->iterations >= column->options.max_iterations ? "raise --max-iter or --tol"
                         : column->options.precision == FEREG_DOUBLE         ? "raise --tol"
                                                                             : "use --precision double";
    return FAIL(error, FEREG_NOT_CONVERGED,
                "demeaning %s did not converge: after %d iteration%s the relative error is about %.2g, "
                "and the tolerance is %g; %s",
                name, facts->iterations, facts->iterations == 1 ? "" : "s", facts->error_estimate,
                column->options.tolerance, remedy);
}

/* A model reports the worst of its own columns, whichever round demeaned them. */
static void add_to_report(fereg_solver_report *report, const stored_column *column) {
    const column_facts *facts = workspace_column_facts(column->values);
    report->iterations = (int)larger(report->iterations, facts->iterations);
    report->error_estimate = fmax(report->error_estimate, facts->error_estimate);
    report->iteration_seconds = fmax(report->iteration_seconds, column->iteration_seconds);
    report->multigrid |= facts->multigrid;
}

static fereg_status collect_columns(const regressors *listed, const stored_column *const *found, fit *made) {
    for (int j = 0; j < listed->count; j++) {
        const regressor *column = &listed->columns[j];
        if (!workspace_column_facts(found[j]->values)->converged)
            return fail_to_converge(column->name, found[j], &made->error);
        add_to_report(&made->result.solver, found[j]);
        made->columns[j] = (model_column){.values = found[j]->values,
                                          .role = role_of(listed, j),
                                          .name = column->name,
                                          .family = column->family,
                                          .level = column->level,
                                          .reference = column->reference,
                                          .cohort = column->cohort};
    }
    made->result.solver.converged = true;
    return FEREG_OK;
}

static fereg_status request_estimates(const fitter *work, const job *fitted, const double *products,
                                      fit *made) {
    const sample *rows = fitted->sample->rows;
    const estimate_request request = {
        .space = fitted->solver->space,
        .problem = &rows->problem,
        .dependence = &rows->dependence,
        .effect_names = rows->effect_names,
        .cluster_count = rows->dependence.cluster_count,
        .cluster_names = rows->cluster_names,
        .column_count = fitted->columns->count,
        .columns = made->columns,
        .products = products,
        .precision = made->result.solver.precision,
        .solving = fitted->solver->store.options,
        .options = &fitted->parsed->options,
        .asked = fitted->parsed == &fitted->derived ? NULL : &fitted->parsed->terms->asked,
        .pool = work->context->pool,
    };
    const fereg_status status = estimate_model(&request, &made->result, &made->estimates, &made->error);
    if (status != FEREG_OK && status != FEREG_BAD_DATA)
        solver_close(fitted->solver);
    return status;
}

static fereg_status estimate_from_store(const fitter *work, const job *fitted, fit *made) {
    const size_t count = (size_t)fitted->columns->count;
    const stored_column **found = calloc(count, sizeof(stored_column *));
    double *products = calloc(count * count, sizeof *products);
    made->columns = calloc(count, sizeof *made->columns);
    fereg_status status = found && products && made->columns ? FEREG_OK : FAIL_NO_MEMORY(&made->error);
    if (status == FEREG_OK) {
        store_cut(&fitted->solver->store, fitted->columns, found, products);
        status = collect_columns(fitted->columns, found, made);
    }
    if (status == FEREG_OK)
        status = request_estimates(work, fitted, products, made);
    free(products);
    free(found);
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
    if (singletons > 0)
        fits &= append_note(&all, &made->memory, FEREG_NOTE, "dropped %" PRId64 " singleton row%s",
                            singletons, singletons == 1 ? "" : "s");
    fits &= append_notes(&all, &made->memory, fitted->columns->notes);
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
        .header = work->header,
        .rows = fitted->sample->rows,
        .listed = fitted->columns,
        .columns = made->columns,
        .estimates = made->estimates,
        .space = fitted->solver->space,
        .max_iterations = options->max_iterations,
    };
    made->result.fit = &made->saving;
}

fereg_status fit_job(fitter *work, const job *head, fereg_precision precision, fit *made) {
    const solve_options options = resolve_solve_options(&head->parsed->options, precision);
    fereg_result *result = &made->result;
    *result = name_result(head);
    result->solver = (fereg_solver_report){.device = head->solver->device, .precision = precision};
    result->comparison = (fereg_comparison){NAN, NAN, NAN, NAN};
    describe_sample(head, result);

    TRY(demean_job(work, head, &options, &made->error));
    TRY(report_progress(work->context, (fereg_progress){.phase = "estimate", .fraction = NAN}, &made->error));
    TRY(estimate_from_store(work, head, made));
    if (head->role == FEREG_MAIN_MODEL)
        TRY(join_notes(head, &options, made));
    allow_saving(work, head, &options, made);

    result->solver.peak_bytes = workspace_take_peak_bytes(head->solver->space);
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
    free(made->columns);
    region_free(made->memory);
    *made = (fit){0};
}
