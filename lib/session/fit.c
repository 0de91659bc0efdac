#include "session/fit.h"

#include "base/numbers.h"
#include "methods/summaries/describe.h"
#include "report/precisions.h"

#include <inttypes.h>
#include <math.h>

/* ---- The solver's columns, lent to the methods ---- */

typedef struct {
    demeaner calls;
    fitter *work;
    const job *head;
} job_demeaner;

/* A model reports the worst of its own columns, whichever round demeaned them. */
static fereg_status demean_for_method(const demeaner *self, model_fit *fit, double *products) {
    const job_demeaner *lent = (const job_demeaner *)self;
    const regressors *listed = fit->request.listed;
    TRY(demean_job(lent->work, lent->head, listed, &fit->request.solving, &fit->error));
    const stored_column **found = algebra_alloc(&fit->scratch, listed->count, sizeof(stored_column *));
    TRY(check_memory(&fit->work));
    store_cut(&lent->head->solver->store, listed, fit->context->pool, found, products);
    fereg_solver_report *report = &fit->result.solver;
    for (int j = 0; j < listed->count; j++) {
        fit->columns[j].values = found[j]->values;
        report->iteration_seconds = fmax(report->iteration_seconds, found[j]->iteration_seconds);
    }
    return FEREG_OK;
}

static fereg_status find_kept_for_method(const demeaner *self, const uint8_t **kept, fereg_error *error) {
    const job *head = ((const job_demeaner *)self)->head;
    TRY(solver_find_singletons(head->solver, error));
    *kept = head->solver->kept;
    return FEREG_OK;
}

/* ---- One precision ---- */

static fereg_result name_result(const job *fitted) {
    const split *levels = fitted->split ? fitted->split->levels : NULL;
    return (fereg_result){
        .formula = fitted->parsed->formula,
        .tag = fitted->parsed->options.tag,
        .by_name = levels ? split_name(levels) : NULL,
        .by_level = levels ? split_label(levels, fitted->level) : NULL,
    };
}

static void describe_sample(const job *fitted, fereg_result *result) {
    const sample *rows = fitted->sample->rows;
    result->column_count = rows->column_count;
    result->columns = rows->columns;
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
    result->dropped.no_comparison = rows->no_comparison;
    result->dropped.singletons = rows->problem.rows > 0 ? solver_singletons(fitted->solver) : 0;
    result->disconnected = fitted->solver->outside;
}

/* In the order in which they arose: on the formula, the rows, the columns, the options and the estimates. */
static fereg_status join_notes(const job *fitted, model_fit *made) {
    const solve_options *options = &made->request.solving;
    fereg_result *result = &made->result;
    const int64_t singletons = result->dropped.singletons;
    const double asked_tolerance = fitted->parsed->options.tolerance;
    note_list all = {0};
    bool fits = append_notes(&all, &made->memory, fitted->parsed->notes) &&
                append_notes(&all, &made->memory, fitted->sample->rows->notes);
    if (result->disconnected > 0)
        fits &= append_note(&all, &made->memory, FEREG_NOTE, "dropped %" PRId64 " row%s outside the %s",
                            result->disconnected, result->disconnected == 1 ? "" : "s",
                            fitted->solver->subset.name);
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

static bool leaves_solver_usable(fereg_status status) {
    return status == FEREG_OK || status == FEREG_BAD_DATA || status == FEREG_NOT_CONVERGED;
}

static fereg_status fit_in(fitter *work, const job *head, fereg_precision precision,
                           const fereg_result *start, model_fit *made) {
    const sample *rows = head->sample->rows;
    const job_demeaner lent = {{demean_for_method, find_kept_for_method}, work, head};
    const estimate_request request = {.prepared = head->solver->prepared,
                                      .table = work->rows,
                                      .rows = rows,
                                      .problem = &rows->problem,
                                      .listed = head->columns,
                                      .solving = resolve_solve_options(&head->parsed->options, precision),
                                      .options = &head->parsed->options,
                                      .pool = work->context->pool};
    *made = (model_fit){start, head->parsed, request, &lent.calls, work->context, .watch = &work->watch};
    const fereg_status status = fit_model(made);
    made->solver = NULL;
    if (status == FEREG_BAD_DATA && precision == FEREG_SINGLE && head->solver->prepared) {
        clear_fit(made); /* Float may be the cause. If not, the same failure comes again. */
        return fit_in(work, head, FEREG_MIXED, start, made);
    }
    if (status != FEREG_OK)
        release_rows(made);
    if (!leaves_solver_usable(status))
        solver_close(head->solver);
    TRY(status);
    return join_notes(head, made);
}

/* ---- Both precisions ---- */

/* Enough for the solver to decide on its preconditioner, which then serves both precisions. */
enum { ITERATIONS_TO_PRECONDITION = 16 };

static void start_afresh(shared_solver *solver) {
    store_clear(&solver->store);
    prepared_take_peak_bytes(solver->prepared);
}

/* CUDA loads a kernel at its first launch, and the preconditioner is built at first need. */
static fereg_status warm_up(fitter *work, const job *head, fereg_precision precision, int iterations,
                            fereg_error *error) {
    solve_options options = resolve_solve_options(&head->parsed->options, precision);
    options.max_iterations = (int)smaller(options.max_iterations, iterations);
    TRY(demean_job(work, head, head->columns, &options, error));
    start_afresh(head->solver);
    return FEREG_OK;
}

static fereg_status fit_in_single(fitter *work, const job *head, job_fits *fits) {
    work->watch = stopwatch_start();
    const fereg_status status = fit_in(work, head, FEREG_SINGLE, &fits->start, &fits->single);
    if (!head->solver->prepared)
        return (fits->main.error = fits->single.error).status;
    if (status != FEREG_OK)
        set_failed(&fits->single);
    release_rows(&fits->single);
    start_afresh(head->solver);
    return FEREG_OK;
}

static fereg_status fit_in_both(fitter *work, const job *head, job_fits *fits) {
    stopwatch_lap(&work->watch, &work->watch.seconds.prepare);
    const fereg_seconds so_far = work->watch.seconds;
    TRY(warm_up(work, head, FEREG_DOUBLE, ITERATIONS_TO_PRECONDITION, &fits->main.error));
    TRY(warm_up(work, head, FEREG_SINGLE, 1, &fits->main.error));
    TRY(fit_in_single(work, head, fits));

    work->watch = (stopwatch){.lap_start = seconds_now(), .seconds = so_far};
    TRY(fit_in(work, head, FEREG_DOUBLE, &fits->start, &fits->main));
    const model_fit *rough = &fits->single;
    for (model_fit *exact = &fits->main; exact && rough; exact = exact->next, rough = rough->next) {
        if (exact->result.error)
            continue;
        exact->result.single = &rough->result;
        if (!rough->result.error)
            exact->result.comparison = compare_precisions(&exact->result, &rough->result);
    }
    return FEREG_OK;
}

/* ---- Attempts ---- */

void clear_fits(job_fits *fits) {
    clear_fit(&fits->main);
    clear_fit(&fits->single);
}

/* Only --describe lets a sample be empty, and no solver can be opened for one. */
static fereg_status complete_without_rows(fitter *work, job *head, model_fit *made) {
    TRY(list_job_columns(work->data, head, &made->error));
    made->result = name_result(head);
    describe_sample(head, &made->result);
    describe_no_values(head->columns->columns, &made->result);
    return FEREG_OK;
}

static fereg_status attempt(fitter *work, job *head, job_fits *fits) {
    const fereg_precision precision = head->parsed->options.precision;
    clear_fits(fits);
    if (head->sample->rows->problem.rows == 0)
        return complete_without_rows(work, head, &fits->main);
    TRY(prepare_job(work, head, &fits->main.error));
    fits->start = name_result(head);
    fits->start.solver.device = head->solver->device;
    describe_sample(head, &fits->start);
    return precision == FEREG_BOTH ? fit_in_both(work, head, fits)
                                   : fit_in(work, head, precision, &fits->start, &fits->main);
}

/* A model must not fail through the columns of other models, or the memory that they take or have cut up. */
static bool may_have_failed_by_sharing(const fitter *work, const job *head, fereg_status status) {
    const shared_solver *solver = head->solver;
    return status != FEREG_OK && status != FEREG_STOPPED && !solver->prepared && !solver->is_unshared &&
           (solver->jobs > 1 || solver->founder != head->sample || status == FEREG_NO_GPU_MEMORY ||
            solvers_hold_memory(work->solvers, solver));
}

static fereg_status attempt_until_settled(fitter *work, job *head, job_fits *fits) {
    shared_solver *solver = head->solver;
    if (head->error.status != FEREG_OK) {
        fits->main.error = head->error;
        return head->error.status;
    }
    fereg_status status = attempt(work, head, fits);
    if (may_have_failed_by_sharing(work, head, status)) {
        solver->is_unshared = true;
        status = attempt(work, head, fits);
    }
    if (status == FEREG_NO_GPU_MEMORY && solver->requested == FEREG_DEVICE_AUTO) {
        report_note(work->context, FEREG_NOTE, "moving to the CPU: %s", fits->main.error.message);
        solver_close(solver);
        solver->device = FEREG_DEVICE_CPU;
        solver->is_unshared = false;
        status = attempt(work, head, fits);
    }
    return status;
}

fereg_status complete_job(fitter *work, job *head, job_fits *fits) {
    const fereg_status status = attempt_until_settled(work, head, fits);
    if (status != FEREG_OK) {
        fits->main.result = name_result(head);
        set_failed(&fits->main);
    }
    return status;
}
