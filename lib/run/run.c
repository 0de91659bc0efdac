/* A run from start to end: the header, the models' columns, the rows while the GPU starts, the fits. */
#include "base/error.h"
#include "options/table.h"
#include "run/batch.h"
#include "run/plan.h"

#include <stdlib.h>

typedef struct fereg_session {
    run_options options;
    run_context context;
    devices engines;
    table_reader *reader;
    design *data;
    planned_model *models;
    size_t model_count;
} run;

static fereg_status open_run(run *state, const char *path, fereg_error *error) {
    const int threads = state->options.threads;
    if (threads < 0)
        return FAIL(error, FEREG_BAD_USAGE, "the number of threads must be positive, not %d", threads);
    state->context = (run_context){.pool = pool_new(threads), .options = &state->options};
    state->engines.context = &state->context;
    if (!state->context.pool)
        return FAIL_NO_MEMORY(error);
    return table_open(path, &state->context, &state->reader, error);
}

static void close_run(run *state) {
    devices_close(&state->engines);
    free(state->models);
    design_free(state->data);
    table_close(state->reader);
    pool_free(state->context.pool);
}

static fereg_status bind_list(run *state, const model_list *list, fereg_error *error) {
    for (const model *parsed = list->models; parsed < list->models + list->count; parsed++) {
        planned_model *planned = &state->models[state->model_count++];
        planned->parsed = parsed;
        TRY(design_bind(state->data, parsed, &planned->bound, error));
        if (parsed->options.device == FEREG_DEVICE_GPU)
            state->engines.stopped_without_gpu = &state->options;
    }
    return FEREG_OK;
}

static fereg_status bind_plan(run *state, const fereg_plan *plan, fereg_error *error) {
    state->data = design_new(table_header_of(state->reader), &state->context);
    state->models = calloc(plan->model_count, sizeof *state->models);
    if (!state->data || !state->models)
        return FAIL_NO_MEMORY(error);
    for (const plan_entry *entry = plan->first; entry; entry = entry->next) {
        const fereg_status status = bind_list(state, &entry->list, error);
        if (status != FEREG_OK) {
            error->formula = entry->call;
            return status;
        }
    }
    return FEREG_OK;
}

/* Models with `by` are left out: each level is sized up when its turn comes. */
static workload automatic_workload(const run *state, int64_t rows) {
    const column_uses *uses = design_uses(state->data);
    workload work = {.rows = rows};
    for (int i = 0; i < table_header_of(state->reader)->column_count; i++)
        work.columns += uses[i] != 0;
    for (size_t i = 0; i < state->model_count; i++) {
        const model *parsed = state->models[i].parsed;
        if (parsed->options.device == FEREG_DEVICE_AUTO && !parsed->options.by) {
            work.models++;
            work.iterates |= model_effect_count(parsed) > 1;
        }
    }
    return work;
}

static fereg_status read_rows(run *state, stopwatch *watch, fereg_error *error) {
    devices_expect(&state->engines, automatic_workload(state, table_header_of(state->reader)->expected_rows));
    const table *rows = NULL;
    const fereg_status status = table_read(state->reader, design_uses(state->data), &rows, error);
    stopwatch_lap(watch, &watch->seconds.read);
    if (status == FEREG_OK || status == FEREG_STOPPED)
        TRY(devices_check(&state->engines, error));
    TRY(status);
    if (state->engines.stopped_without_gpu)
        stopwatch_lap(watch, &watch->seconds.gpu_start);
    devices_expect(&state->engines, automatic_workload(state, rows->rows));
    design_attach(state->data, rows);
    return FEREG_OK;
}

static fereg_status run_plan(run *state, const fereg_plan *plan, fereg_error *error) {
    stopwatch watch = stopwatch_start();
    if (plan->model_count == 0)
        return FAIL(error, FEREG_BAD_USAGE, "there is no model to fit");
    TRY(bind_plan(state, plan, error));
    TRY(read_rows(state, &watch, error));
    batch work = {
        .context = &state->context,
        .engines = &state->engines,
        .queue = {.data = state->data,
                  .next_model = state->models,
                  .models_end = state->models + state->model_count},
        .watch = watch,
    };
    return batch_fit_all(&work, error);
}

fereg_status fereg_session_open(const char *path, const fereg_settings *settings,
                                const fereg_callbacks *callbacks, fereg_session **session,
                                fereg_error *error) {
    run *state = *session = calloc(1, sizeof *state);
    if (!state)
        return FAIL_NO_MEMORY(error);
    state->options = settings->run;
    if (callbacks) {
        state->options.on_result = callbacks->on_result;
        state->options.on_progress = callbacks->on_progress;
        state->options.on_note = callbacks->on_note;
        state->options.user = callbacks->user;
        state->options.stop = callbacks->stop;
    }
    const fereg_status status = open_run(state, path, error);
    if (status != FEREG_OK) {
        fereg_session_close(state);
        *session = NULL;
    }
    return status;
}

fereg_status fereg_session_run(fereg_session *session, const fereg_plan *plan, fereg_error *error) {
    return run_plan(session, plan, error);
}

size_t fereg_session_column_count(const fereg_session *session) {
    return (size_t)table_header_of(session->reader)->column_count;
}

fereg_column fereg_session_column(const fereg_session *session, size_t index) {
    return (fereg_column){.name = table_header_of(session->reader)->names[index]};
}

void fereg_session_close(fereg_session *session) {
    if (session)
        close_run(session);
    free(session);
}

const char *fereg_version(void) {
    return FEREG_VERSION;
}

fereg_status fereg_run(const fereg_plan *plan, const char *path, const fereg_run_options *options,
                       fereg_error *error) {
    fereg_session *session;
    TRY(fereg_session_open(path, &(fereg_settings){.run = from_public_run_options(options)}, NULL, &session,
                           error));
    const fereg_status status = fereg_session_run(session, plan, error);
    fereg_session_close(session);
    return status;
}

fereg_status fereg_list_columns(const char *path, const fereg_read_options *options,
                                void (*on_name)(const char *name, void *user), void *user,
                                fereg_error *error) {
    const fereg_run_options given = {.read = options ? *options : (fereg_read_options){0}, .threads = 1};
    fereg_session *session;
    TRY(fereg_session_open(path, &(fereg_settings){.run = from_public_run_options(&given)}, NULL, &session,
                           error));
    for (size_t i = 0; i < fereg_session_column_count(session); i++)
        on_name(fereg_session_column(session, i).name, user);
    fereg_session_close(session);
    return FEREG_OK;
}
