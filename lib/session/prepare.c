#include "session/prepare.h"

#include "base/error.h"
#include "base/numbers.h"

#include <inttypes.h>
#include <math.h>

enum {
    DEFAULT_MAX_ITERATIONS = 10000,
    MAX_EXTRA_COLUMNS = 32 /* held for other models, beyond the job's own */
};

static const double FINEST_DOUBLE_TOLERANCE = 1e-14;

solve_options resolve_solve_options(const model_options *options, fereg_precision precision) {
    const double usual = precision == FEREG_SINGLE  ? SINGLE_TOLERANCE
                         : precision == FEREG_MIXED ? MIXED_TOLERANCE
                                                    : DOUBLE_TOLERANCE;
    const double finest = precision == FEREG_SINGLE ? SINGLE_TOLERANCE : FINEST_DOUBLE_TOLERANCE;
    return (solve_options){
        .precision = precision,
        .tolerance = options->tolerance > 0 ? fmax(options->tolerance, finest) : usual,
        .max_iterations = options->max_iterations > 0 ? options->max_iterations : DEFAULT_MAX_ITERATIONS,
    };
}

static fereg_status close_on_failure(shared_solver *solver, fereg_status status) {
    if (status != FEREG_OK)
        solver_close(solver);
    return status;
}

/* Columns are counted before singletons are known, which is close enough to choose a device. */
static workload size_up(frame *data, const job *head) {
    const sample *rows = head->sample->rows;
    workload work = {.rows = rows->problem.rows,
                     .columns = 1,
                     .models = head->solver->jobs,
                     .iterates = rows->problem.effect_count > 1,
                     .in_float = head->parsed->options.precision == FEREG_SINGLE ||
                                 head->parsed->options.precision == FEREG_MIXED};
    regressors *columns;
    fereg_error reported_later;
    if (regressors_new(data, rows, NULL, &columns, &reported_later) == FEREG_OK) {
        work.columns = columns->count;
        regressors_free(columns);
    }
    work.columns += rows->problem.effect_count + cost_of_methods(head->parsed);
    return work;
}

static fereg_status choose_engine(fitter *work, const job *head, engine **back_end, fereg_error *error) {
    shared_solver *solver = head->solver;
    const workload size = solver->device == FEREG_DEVICE_AUTO ? size_up(work->data, head) : (workload){0};
    solvers_make_room(work->solvers, solver);
    stopwatch_lap(&work->watch, &work->watch.seconds.prepare);
    TRY(devices_choose(work->engines, size, &solver->device, back_end, error));
    if (solver->device == FEREG_DEVICE_GPU)
        stopwatch_lap(&work->watch, &work->watch.seconds.gpu_start);
    return FEREG_OK;
}

/* Even an open solver has uploads to come, of the job's own columns. Those that stay on the GPU give way once
 * sharing has failed, and none is added for the last job. */
static fereg_status open_solver(fitter *work, const job *head, fereg_error *error) {
    shared_solver *solver = head->solver;
    engine *back_end = NULL;
    if (!solver->prepared)
        TRY(choose_engine(work, head, &back_end, error));
    if (solver->is_unshared)
        resident_clear(&work->resident);
    else if (solver->device == FEREG_DEVICE_GPU)
        resident_begin_fit(&work->resident, work->engines->gpu, head->sample->rows->list, head->next);
    if (solver->is_unshared && back_end)
        arena_trim(back_end); /* or small arrays would cut up the slabs that earlier jobs have left */
    return solver->prepared ? FEREG_OK : solver_open(solver, back_end, error);
}

fereg_status open_job(fitter *work, const job *opened, fereg_error *error) {
    TRY(open_solver(work, opened, error));
    const shared_solver *solver = opened->solver;
    if (prepared_facts(solver->prepared)->rows > 0)
        return FEREG_OK;
    if (solver->outside > 0)
        return FAIL(error, FEREG_BAD_DATA,
                    "no rows are left: %" PRId64 " lie outside the %s of workers and firms, and %" PRId64
                    " are singletons",
                    solver->outside, solver->subset.name, solver_singletons(solver));
    return FAIL(error, FEREG_BAD_DATA,
                "no rows are left: all %" PRId64 " are singletons, alone in a level of a fixed effect",
                solver_singletons(solver));
}

fereg_status list_job_columns(frame *data, job *listed, fereg_error *error) {
    if (listed->columns)
        return FEREG_OK;
    shared_solver *solver = listed->solver;
    const sample *rows = listed->sample->rows;
    if (sample_has_dummies(rows))
        TRY(close_on_failure(solver, solver_find_singletons(solver, error)));
    return regressors_new(data, rows, solver->kept, &listed->columns, error);
}

fereg_status prepare_job(fitter *work, job *head, fereg_error *error) {
    shared_solver *solver = head->solver;
    TRY(report_progress(work->context, (fereg_progress){.phase = "prepare", .fraction = NAN}, error));
    TRY(open_job(work, head, error));
    TRY(list_job_columns(work->data, head, error));
    return close_on_failure(solver, solver_set_dependence(solver, head->sample, error));
}

/* Half of the back end's room is left to other solvers and to the sums over rows. */
static int column_limit(const job *head) {
    const shared_solver *solver = head->solver;
    const int own = head->columns->count;
    const bool is_alone = solver->jobs == 1 && solver->store.count == 0;
    if (is_alone || solver->is_unshared || head->parsed->options.precision == FEREG_BOTH)
        return own;
    const int64_t room = prepared_room_for_columns(solver->prepared) / 2 + solver->store.count / 2;
    return (int)larger(own, smaller(own + MAX_EXTRA_COLUMNS, room));
}

static bool can_join_round(const job *later, const shared_solver *solver) {
    const model_options *options = &later->parsed->options;
    const solve_options wanted = resolve_solve_options(options, options->precision);
    return later->solver == solver && same_solve_options(&wanted, &solver->store.options);
}

/* A later job whose columns cannot be listed will say so when its turn comes. */
static fereg_status look_ahead(frame *data, const job *head, int limit, fereg_error *error) {
    shared_solver *solver = head->solver;
    for (job *later = head->next; later; later = later->next) {
        if (!can_join_round(later, solver))
            continue;
        const fereg_status status = list_job_columns(data, later, error);
        if (status == FEREG_BAD_DATA && solver->prepared)
            continue;
        TRY(status);
        if (store_size_with(&solver->store, later->columns) > limit)
            break;
        TRY(store_want(&solver->store, later->columns, error));
    }
    return FEREG_OK;
}

static fereg_status run_round(fitter *work, const job *head, const regressors *listed,
                              const solve_options *options, fereg_error *error) {
    column_store *store = &head->solver->store;
    const int limit = column_limit(head);
    store_begin_round(store, options);
    TRY(store_want(store, head->columns, error));
    if (listed != head->columns)
        TRY(store_want(store, listed, error));
    else if (limit > head->columns->count && head->solver->jobs > 1)
        TRY(look_ahead(work->data, head, limit, error));
    return store_complete_round(store, limit, &work->watch, error);
}

fereg_status demean_job(fitter *work, const job *head, const regressors *listed, const solve_options *options,
                        fereg_error *error) {
    stopwatch_lap(&work->watch, &work->watch.seconds.prepare);
    if (store_serves(&head->solver->store, listed, options))
        return FEREG_OK;
    return close_on_failure(head->solver, run_round(work, head, listed, options, error));
}
