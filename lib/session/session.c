/* Opening and closing a session, and the calls that are a session of their own. */
#include "base/error.h"
#include "io/arrow/abi.h"
#include "session/options.h"
#include "session/run.h"

#include <stdlib.h>
#include <unistd.h>

enum { IDLE_SOLVERS = 4 }; /* the manual states it */

/* One of the two is set; the stream until the table has taken it over. */
typedef struct {
    const char *path;
    struct ArrowArrayStream *stream;
} data_origin;

static run_options join_options(run_options options, const fereg_callbacks *callbacks) {
    if (callbacks) {
        options.on_result = callbacks->on_result;
        options.on_progress = callbacks->on_progress;
        options.on_note = callbacks->on_note;
        options.user = callbacks->user;
        options.stop = callbacks->stop;
    }
    return options;
}

static fereg_status start(fereg_session *session, data_origin *origin, const fereg_callbacks *callbacks,
                          fereg_error *error) {
    if (!session->settings)
        return FAIL_NO_MEMORY(error);
    session->options = join_options(session->settings->run, callbacks);
    const run_options *options = &session->options;
    session->context = (run_context){.pool = pool_new(options->threads), .options = options};
    session->engines.context = &session->context;
    session->solvers.idle_limit = session->is_single_run ? 0 : IDLE_SOLVERS;
    if (!session->context.pool)
        return FAIL_NO_MEMORY(error);
    struct ArrowArrayStream *stream = origin->stream;
    origin->stream = NULL;
    TRY(stream ? table_open_stream(stream, &session->context, &session->reader, error)
               : table_open(origin->path, &session->context, &session->reader, error));
    if (!session->is_single_run)
        TRY(table_keep_input(session->reader, error));
    session->data = frame_new(table_header_of(session->reader), &session->context);
    return session->data ? FEREG_OK : FAIL_NO_MEMORY(error);
}

static fereg_status open_session(data_origin origin, const fereg_settings *settings,
                                 const fereg_callbacks *callbacks, bool is_single_run,
                                 fereg_session **session, fereg_error *error) {
    *session = malloc(sizeof **session);
    if (*session)
        **session = (fereg_session){
            .settings = fereg_settings_copy(settings), .is_single_run = is_single_run, .process = getpid()};
    const fereg_status status = *session ? start(*session, &origin, callbacks, error) : FAIL_NO_MEMORY(error);
    if (origin.stream)
        ARROW_RELEASE(origin.stream);
    if (status != FEREG_OK) {
        fereg_session_close(*session);
        *session = NULL;
    }
    return status;
}

fereg_status fereg_session_open(const char *path, const fereg_settings *settings,
                                const fereg_callbacks *callbacks, fereg_session **session,
                                fereg_error *error) {
    return open_session((data_origin){.path = path}, settings, callbacks, false, session, error);
}

fereg_status fereg_session_open_arrow(struct ArrowArrayStream *stream, const fereg_settings *settings,
                                      const fereg_callbacks *callbacks, fereg_session **session,
                                      fereg_error *error) {
    return open_session((data_origin){.stream = stream}, settings, callbacks, false, session, error);
}

/* A child of fork() inherits the data and what was prepared on the CPU, but no threads and no GPU. */
static void recover_from_fork(fereg_session *session) {
    if (session->process == getpid())
        return;
    session->process = getpid();
    pool_forget_threads(session->context.pool);
    solvers_abandon_gpu(&session->solvers);
    devices_abandon_gpu(&session->engines);
}

void fereg_session_close(fereg_session *session) {
    if (!session)
        return;
    recover_from_fork(session);
    solvers_clear(&session->solvers);
    devices_close(&session->engines);
    frame_free(session->data);
    table_close(session->reader);
    pool_free(session->context.pool);
    release_plans(session);
    fereg_settings_free(session->settings);
    region_free(session->memory);
    free(session);
}

size_t fereg_session_column_count(const fereg_session *session) {
    return (size_t)table_header_of(session->reader)->column_count;
}

fereg_column fereg_session_column(const fereg_session *session, size_t index) {
    const table_header *header = table_header_of(session->reader);
    if (index >= (size_t)header->column_count)
        return (fereg_column){0};
    return (fereg_column){header->names[index], header->types[index], header->labels[index]};
}

static fereg_status check_plan(const fereg_plan *plan, fereg_error *error) {
    return plan->model_count > 0 ? FEREG_OK : FAIL(error, FEREG_BAD_USAGE, "there is no model to fit");
}

fereg_status fereg_session_run(fereg_session *session, const fereg_plan *plan, fereg_error *error) {
    TRY(check_plan(plan, error));
    recover_from_fork(session);
    return run_plan(session, plan, stopwatch_start(), error);
}

fereg_status fereg_run_with(const fereg_plan *plan, const char *path, const fereg_settings *settings,
                            const fereg_callbacks *callbacks, fereg_error *error) {
    const stopwatch since_opening = stopwatch_start();
    fereg_session *session;
    TRY(check_plan(plan, error));
    TRY(open_session((data_origin){.path = path}, settings, callbacks, true, &session, error));
    const fereg_status status = run_plan(session, plan, since_opening, error);
    fereg_session_close(session);
    return status;
}

const char *fereg_version(void) {
    return FEREG_VERSION;
}
