/* An assignment's t from a fit of the whole model, by the same methods as the sample's. So it has the model's
 * kind of errors, and its rules for what is collinear and what is only rounding.
 *
 * With tables by value, the rows and the effects are the model's own. The regressors that read the dealt
 * column are then formed on the back end, and those of many assignments are demeaned in one block. Without
 * tables, an assignment has a frame and a prepared problem of its own.
 *
 * Ties between statistics are common, and are decided to 1e-9. So all columns are demeaned in double, to a
 * tolerance well under that. */
#include "base/estimates.h"
#include "methods/permutation/run.h"

#include <stdlib.h>

#define TOLERANCE_FOR_TIES 1e-12

static solve_options solving_for_ties(const permutation_run *run) {
    return (solve_options){FEREG_DOUBLE, TOLERANCE_FOR_TIES, run->fit->request.solving.max_iterations};
}

static fereg_status demean(const permutation_run *run, prepared_problem *prepared,
                           within_column *const *columns, int count) {
    const solve_options options = solving_for_ties(run);
    double iteration_seconds;
    return prepared_demean(prepared, columns, count, &options, &iteration_seconds, &run->fit->error);
}

static fereg_status load_columns(const permutation_run *run, prepared_problem *prepared,
                                 const regressors *listed, column_list chosen, within_column **columns) {
    column_source *sources = algebra_alloc(&run->fit->scratch, chosen.count, sizeof *sources);
    TRY(check_memory(&run->fit->work));
    for (int j = 0; j < chosen.count; j++)
        sources[j] =
            (column_source){listed->columns[chosen.at[j]].source, listed->columns[chosen.at[j]].dummy};
    TRY(prepared_load_all(prepared, sources, chosen.count, FEREG_DOUBLE, columns, &run->fit->error));
    return demean(run, prepared, columns, chosen.count);
}

/* ---- One fit ---- */

/* Demeaned columns and their products. Column j of the model is at places[j] among them. */
typedef struct {
    demeaner calls;
    within_column *const *columns;
    matrix products;
    const int *places;
    const uint8_t *kept;
} ready_columns;

static fereg_status hand_over(const demeaner *self, model_fit *fit, double *products) {
    const ready_columns *ready = (const ready_columns *)self;
    for (int a = 0; a < fit->request.column_count; a++) {
        fit->columns[a].values = ready->columns[ready->places[a]];
        for (int b = 0; b < fit->request.column_count; b++)
            *products++ = CELL(ready->products, ready->places[a], ready->places[b]);
    }
    return FEREG_OK;
}

static fereg_status give_kept(const demeaner *self, const uint8_t **kept, fereg_error *error) {
    (void)error;
    *kept = ((const ready_columns *)self)->kept;
    return FEREG_OK;
}

/* `result` is NULL if the model cannot be fitted under the assignment. */
static void record(permutation_run *run, int number, const fereg_result *result) {
    for (int i = 0; i < run->statistics.rows; i++) {
        const fereg_coefficient *term = result ? find_coefficient(result, run->terms[i]) : NULL;
        CELL(run->statistics, i, number) = term && !isnan(term->statistic) ? fabs(term->statistic) : INFINITY;
    }
    run->found++;
}

static fereg_status fit_ready(permutation_run *run, int number, model_fit fit, ready_columns ready) {
    const run_options silent = {.stop = fit.context->options->stop};
    const run_context context = {.pool = fit.context->pool, .options = &silent};
    ready.calls = (demeaner){hand_over, give_kept};
    fit.solver = &ready.calls;
    fit.context = &context;
    fit.request.solving = solving_for_ties(run);
    const fereg_status status = fit_model(&fit);
    record(run, number, status == FEREG_OK ? &fit.result : NULL);
    if (status != FEREG_OK)
        run->fit->error = fit.error;
    clear_fit(&fit);
    return status == FEREG_BAD_DATA ? FEREG_OK : status;
}

/* ---- Many assignments in a sweep ---- */

typedef struct sweeps {
    scope arrays;
    regressors listed;       /* the model's, but the dealt ones have no sources */
    int draws;               /* in a block */
    within_column **columns; /* the fixed ones, and then the dealt ones of each draw */
    int *places;
    matrix products;
    int32_t *values; /* of the units, on the host */
    deal_values_step deal;
    look_up_dealt_step *look_ups;
    device_factor units;
} sweeps;

static ints upload_ints(scope *owner, const int32_t *values, int64_t count) {
    return upload_codes(owner, &(code_source){copy_codes, values, 0}, count);
}

static doubles upload_if_any(scope *owner, const double *values, int64_t count) {
    return values ? upload_array(owner, values, count) : (doubles){0};
}

static void upload_design(const permutation_run *run, sweeps *made) {
    const prepared_problem *prepared = run->fit->request.prepared;
    const unit_list *units = &run->units;
    scope *arrays = &made->arrays;
    made->deal = (deal_values_step){upload_ints(arrays, units->value, units->count),
                                    upload_ints(arrays, units->stratum, units->count),
                                    upload_ints(arrays, units->stratum_start, units->stratum_count + 1LL),
                                    .dealt = new_ints(arrays, units->count)};
    made->units =
        prepared_upload_codes(arrays, prepared, &(code_source){copy_codes, units->of_row, units->count});
    const doubles out = new_doubles(arrays, prepared_facts(prepared)->rows);
    for (int j = 0; j < run->dealt.count; j++) {
        const value_table *by_value = &run->tables[j];
        const int64_t cells = larger(by_value->stride * units->value_count, units->rows->problem.rows);
        made->look_ups[j] =
            (look_up_dealt_step){prepared_order(prepared),
                                 made->units.of_row,
                                 .of_value = upload_if_any(arrays, by_value->of_value, units->value_count),
                                 upload_if_any(arrays, by_value->of_row, cells),
                                 by_value->stride,
                                 out};
    }
}

static void describe_columns(const permutation_run *run, sweeps *made, regressor *columns) {
    made->listed = *run->fit->request.listed;
    made->listed.columns =
        memcpy(columns, made->listed.columns, (size_t)made->listed.count * sizeof *columns);
    for (int j = 0; j < run->dealt.count; j++)
        columns[run->dealt.at[j]] = (regressor){.name = columns[run->dealt.at[j]].name};
    for (int j = 0; j < run->fixed.count; j++)
        made->places[run->fixed.at[j]] = j;
}

fereg_status begin_sweeps(permutation_run *run) {
    algebra *memory = &run->fit->scratch;
    const estimate_request *request = &run->fit->request;
    const int most = run->fixed.count + (int)larger(BLOCK_COLUMNS, run->dealt.count);
    sweeps *made = algebra_alloc(memory, 1, sizeof *made);
    regressor *columns = algebra_alloc(memory, request->listed->count, sizeof *columns);
    const sweeps planned = {{prepared_engine(request->prepared)},
                            .columns = algebra_alloc(memory, most, sizeof(within_column *)),
                            .places = algebra_alloc(memory, most, sizeof(int)),
                            .products = zero_matrix(memory, most, most),
                            .values = algebra_alloc(memory, run->units.count, sizeof(int32_t)),
                            .look_ups = algebra_alloc(memory, run->dealt.count, sizeof(look_up_dealt_step))};
    TRY(check_memory(&run->fit->work));
    *(run->sweeps = made) = planned;
    describe_columns(run, made, columns);
    upload_design(run, made);
    TRY(load_columns(run, request->prepared, request->listed, run->fixed, made->columns));
    const int64_t width = smaller(BLOCK_COLUMNS, prepared_room_for_columns(request->prepared) / 2);
    made->draws = (int)larger(1, width / run->dealt.count);
    return FEREG_OK;
}

static void drop_columns(const permutation_run *run, within_column **columns, int count) {
    for (int j = 0; j < count; j++) {
        prepared_drop(run->fit->request.prepared, columns[j]);
        columns[j] = NULL;
    }
}

void end_sweeps(permutation_run *run) {
    if (!run->sweeps)
        return;
    drop_columns(run, run->sweeps->columns, run->fixed.count);
    release_scope(&run->sweeps->arrays);
}

within_column *const *fixed_columns(const permutation_run *run) {
    return run->sweeps->columns;
}

device_factor units_of_rows(const permutation_run *run) {
    return run->sweeps->units;
}

static ints deal_on_device(const permutation_run *run, int number, scope *scratch) {
    sweeps *work = run->sweeps;
    if (!is_random(&run->plan, number)) {
        assign_values(&run->plan, number, work->values);
        return upload_ints(scratch, work->values, run->units.count);
    }
    work->deal.key = key_of_assignment(&run->plan, number);
    engine_run(scratch->on, STEP_deal_values, &work->deal, run->units.count, 1);
    return work->deal.dealt;
}

static fereg_status store_assignment(const permutation_run *run, int number, within_column **columns) {
    prepared_problem *prepared = run->fit->request.prepared;
    scope scratch = {prepared_engine(prepared)};
    const ints values = deal_on_device(run, number, &scratch);
    fereg_status status = FEREG_OK;
    for (int j = 0; j < run->dealt.count && status == FEREG_OK; j++) {
        look_up_dealt_step *step = &run->sweeps->look_ups[j];
        step->value = values;
        engine_run(scratch.on, STEP_look_up_dealt, step, prepared_facts(prepared)->rows, 1);
        status = prepared_store(prepared, step->out, FEREG_DOUBLE, &columns[j], &run->fit->error);
    }
    release_scope(&scratch);
    return status;
}

static fereg_status fit_block(permutation_run *run, const int *numbers, int count) {
    const sweeps *work = run->sweeps;
    prepared_problem *prepared = run->fit->request.prepared;
    const int fixed = run->fixed.count, each = run->dealt.count, all = fixed + count * each;
    for (int i = 0; i < count; i++)
        TRY(store_assignment(run, numbers[i], &work->columns[fixed + i * each]));
    TRY(demean(run, prepared, work->columns + fixed, all - fixed));
    const matrix products = {work->products.cells, all, all, all};
    TRY(prepared_cross_products(prepared, work->columns, all, products.cells, &run->fit->error));
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < each; j++)
            work->places[run->dealt.at[j]] = fixed + i * each + j;
        TRY(fit_ready(run, numbers[i], derived_fit(run->fit, &work->listed),
                      (ready_columns){.columns = work->columns, products, work->places, run->kept}));
    }
    return FEREG_OK;
}

static fereg_status refit_block(permutation_run *run, const int *numbers, int count) {
    const fereg_status status = fit_block(run, numbers, count);
    drop_columns(run, run->sweeps->columns + run->fixed.count, count * run->dealt.count);
    return status;
}

/* ---- An assignment with a problem of its own ---- */

typedef struct {
    dealt_sample dealt;
    problem given;
    prepared_problem *prepared;
    uint8_t *kept;
} own_problem;

static fereg_status prepare_own(const permutation_run *run, int number, own_problem *own) {
    model_fit *fit = run->fit;
    int32_t *values = algebra_alloc(&fit->scratch, run->units.count, sizeof *values);
    TRY(check_memory(&fit->work));
    assign_values(&run->plan, number, values);
    TRY(deal_sample(&run->units, values, &own->dealt, &fit->error));
    own->given = own->dealt.rows->problem;
    engine *on = prepared_engine(fit->request.prepared);
    const row_subset subset = subset_of_rows(fit->parsed);
    TRY(subset.prepare
            ? subset.prepare(on, &own->given, subset.variant, &own->prepared, &(int64_t){0}, &fit->error)
            : prepared_new(on, &own->given, &own->prepared, &fit->error));
    if (prepared_facts(own->prepared)->rows == 0)
        return FEREG_BAD_DATA;
    own->kept = algebra_alloc(&fit->scratch, (int)own->given.rows, 1);
    TRY(check_memory(&fit->work));
    TRY(prepared_fetch_kept(own->prepared, own->kept, &fit->error));
    TRY(prepared_set_dependence(own->prepared, &own->dealt.rows->dependence, &fit->error));
    return regressors_new(own->dealt.data, own->dealt.rows, own->kept, &own->dealt.listed, &fit->error);
}

static fereg_status fit_own(permutation_run *run, int number, const own_problem *own) {
    algebra *memory = &run->fit->scratch;
    const regressors *listed = own->dealt.listed;
    const column_list all = all_columns(memory, listed->count);
    within_column **columns = algebra_alloc(memory, all.count, sizeof(within_column *));
    const matrix products = zero_matrix(memory, all.count, all.count);
    TRY(load_columns(run, own->prepared, listed, all, columns));
    TRY(prepared_cross_products(own->prepared, columns, all.count, products.cells, &run->fit->error));
    model_fit fit = derived_fit(run->fit, listed);
    fit.request.prepared = own->prepared;
    fit.request.rows = own->dealt.rows;
    fit.request.problem = &own->dealt.rows->problem;
    return fit_ready(run, number, fit, (ready_columns){.columns = columns, products, all.at, own->kept});
}

static fereg_status refit_alone(permutation_run *run, int number) {
    const struct algebra_block *mark = run->fit->scratch.newest;
    own_problem own = {0};
    fereg_status status = prepare_own(run, number, &own);
    if (status == FEREG_OK)
        status = fit_own(run, number, &own);
    if (status == FEREG_BAD_DATA)
        record(run, number, NULL);
    prepared_free(own.prepared);
    free_dealt_sample(&own.dealt);
    algebra_release(&run->fit->scratch, mark);
    return status == FEREG_BAD_DATA ? FEREG_OK : status;
}

/* ---- Either ---- */

fereg_status refit_assignments(permutation_run *run, int count) {
    const int together = run->sweeps ? run->sweeps->draws : 1;
    for (int next = 0; next < count;) {
        int numbers[BLOCK_COLUMNS], taken = 0;
        for (; next < count && taken < together; next++)
            if (isnan(CELL(run->statistics, 0, next)))
                numbers[taken++] = next;
        TRY(report_found(run));
        if (taken > 0)
            TRY(run->sweeps ? refit_block(run, numbers, taken) : refit_alone(run, *numbers));
    }
    return FEREG_OK;
}
