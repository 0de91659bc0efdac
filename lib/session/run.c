#include "session/run.h"

#include "base/error.h"
#include "formula/terms.h"
#include "session/dispatch.h"
#include "session/options.h"

#include <assert.h>
#include <stdlib.h>

/* A session's first run decides on the GPU as if this many more models were to follow. */
enum { EXPECTED_FURTHER_MODELS = 20 };

typedef struct held_entry {
    struct held_entry *next;
    plan_entry *entry;
} held_entry;

typedef struct {
    fereg_session *session;
    planned_model *models;
    size_t model_count;
    run_share share;
    const method *over_run; /* that any of the models asks for */
    stopwatch watch;
    region *memory;
} run;

void release_plans(fereg_session *session) {
    for (; session->held; session->held = session->held->next)
        plan_entry_release(session->held->entry);
}

static fereg_status list_models(run *state, plan_entry *entry, fereg_error *error) {
    fereg_session *session = state->session;
    held_entry *held = region_alloc(&session->memory, 1, sizeof *held);
    /* The models of one formula have the same options. */
    const model_names *names =
        name_options(&entry->list.models->options, &session->settings->model, &state->memory);
    if (!held || !names)
        return FAIL_NO_MEMORY(error);
    *held = (held_entry){session->held, entry};
    session->held = held;
    entry->holders++;
    for (size_t i = 0; i < entry->list.count; i++)
        state->models[state->model_count++] =
            (planned_model){.parsed = &entry->list.models[i], .call = entry->call, .names = names};
    return FEREG_OK;
}

static fereg_status bind_model(frame *data, planned_model *planned, fereg_error *error) {
    const model *as_typed = planned->parsed;
    TRY(frame_bind(data, as_typed, &planned->bound, error));
    planned->parsed = model_of(planned->bound);
    /* If it differs, patterns have become columns. */
    return planned->parsed == as_typed ? FEREG_OK : check_methods(planned->parsed, error);
}

static fereg_status find_method_over_run(run *state, fereg_error *error) {
    for (size_t i = 0; i < state->model_count && !state->over_run; i++)
        state->over_run = method_over_run(state->models[i].parsed);
    if (!state->over_run || state->share.place.count <= 1)
        return FEREG_OK;
    return FAIL(
        error, FEREG_BAD_USAGE,
        "%s needs all of its models in one run, and --shard would split them; fit those without --shard",
        state->over_run->name);
}

static fereg_status bind_plan(run *state, const fereg_plan *plan, fereg_error *error) {
    for (plan_entry *entry = plan->first; entry; entry = entry->next)
        TRY(list_models(state, entry, error));
    TRY(find_method_over_run(state, error));
    TRY(deal_models(&state->share, state->models, state->model_count, error));
    for (planned_model *planned = state->models; planned < state->models + state->model_count; planned++) {
        if (!planned->is_elsewhere && bind_model(state->session->data, planned, error) != FEREG_OK) {
            error->formula = planned->call;
            return error->status;
        }
    }
    return FEREG_OK;
}

static bool has_models(const run *state) {
    for (size_t i = 0; i < state->model_count; i++)
        if (state->models[i].bound)
            return true;
    return false;
}

static bool requires_gpu(const run *state) {
    for (size_t i = 0; i < state->model_count; i++)
        if (state->models[i].bound && state->models[i].parsed->options.device == FEREG_DEVICE_GPU)
            return true;
    return false;
}

/* Models with `by` are left out: each level is sized up when its turn comes. */
static workload automatic_workload(const run *state) {
    const fereg_session *session = state->session;
    const column_uses *uses = frame_uses(session->data);
    workload work = {0};
    for (int i = 0; i < table_header_of(session->reader)->column_count; i++)
        work.columns += uses[i] != 0;
    for (size_t i = 0; i < state->model_count; i++) {
        const model *parsed = state->models[i].parsed;
        if (state->models[i].bound && parsed->options.device == FEREG_DEVICE_AUTO && !parsed->options.by) {
            work.models++;
            work.iterates |= parsed->terms->effect_count > 1;
        }
    }
    if (work.models > 0 && !session->is_single_run)
        work.models += EXPECTED_FURTHER_MODELS;
    return work;
}

typedef struct {
    devices *engines;
    workload work;
} expected_work;

static void expect_rows(void *listener, int64_t rows) {
    expected_work *expected = listener;
    expected->work.rows = rows;
    devices_expect(expected->engines, expected->work);
}

/* The GPU starts as soon as the rows are known to be enough for it, which a pipe tells only as it is read. */
static fereg_status read_beside_gpu_start(const run *state, const table **rows, fereg_error *error) {
    fereg_session *session = state->session;
    expected_work expected = {&session->engines, automatic_workload(state)};
    expect_rows(&expected, table_header_of(session->reader)->expected_rows);
    session->context.on_rows = expect_rows;
    session->context.listener = &expected;
    const fereg_status status = table_read(session->reader, frame_uses(session->data), rows, error);
    session->context.on_rows = NULL;
    if (status == FEREG_OK)
        expect_rows(&expected, (*rows)->rows);
    return status;
}

static fereg_status read_rows(run *state, const table **rows, fereg_error *error) {
    fereg_session *session = state->session;
    devices *engines = &session->engines;
    stopwatch *watch = &state->watch;
    const bool needs_gpu = requires_gpu(state);
    if (needs_gpu)
        devices_require_gpu(engines, &session->options);
    const fereg_status status = read_beside_gpu_start(state, rows, error);
    stopwatch_lap(watch, &watch->seconds.read);
    if (needs_gpu) {
        fereg_error absence;
        if (devices_await_required(engines, &absence) != FEREG_OK &&
            (status == FEREG_OK || status == FEREG_STOPPED))
            return (*error = absence).status;
        stopwatch_lap(watch, &watch->seconds.gpu_start);
    }
    TRY(status);
    frame_attach(session->data, *rows);
    return FEREG_OK;
}

static fereg_status read_and_fit(run *state, const fereg_plan *plan, fereg_error *error) {
    fereg_session *session = state->session;
    TRY(bind_plan(state, plan, error));
    if (!has_models(state))
        return FEREG_OK;
    const table *rows = NULL;
    TRY(read_rows(state, &rows, error));
    TRY(deal_levels(&state->share, state->models, state->model_count, session->data, rows,
                    &session->options.read, error));
    fitter work = {&session->context, &session->engines, rows,
                   session->data,     &session->solvers, .watch = state->watch};
    job_queue queue = {.data = session->data,
                       .solvers = &session->solvers,
                       .context = &session->context,
                       .next_model = state->models,
                       .models_end = state->models + state->model_count,
                       .share = &state->share,
                       .over_run = state->over_run};
    return fit_all_jobs(&work, &queue, error);
}

fereg_status run_plan(fereg_session *session, const fereg_plan *plan, stopwatch watch, fereg_error *error) {
    assert(plan->model_count > 0);
    run state = {session, calloc(plan->model_count, sizeof(planned_model)),
                 .share.place = session->settings->shard, .watch = watch};
    const fereg_status status = state.models ? read_and_fit(&state, plan, error) : FAIL_NO_MEMORY(error);
    free(state.models);
    region_free(state.memory);
    return status;
}
