/* The command: what its arguments ask for, and how the process begins and ends. */
#include "common.h"
#include "destinations.h"
#include "interactive.h"
#include "messages.h"

#include <fcntl.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_FITTED, EXIT_NOT_FITTED, EXIT_WRONG_USAGE };

/* ---- Information ---- */

static void print_version(void) {
    const char *gpu = fereg_gpu_build();
    printf("fereg %s\nGPU back end: %s\n", fereg_version(), gpu ? gpu : "not built");
}

static void print_devices(void) {
    fereg_gpu gpus[16];
    size_t count = 0;
    fereg_error error;
    printf("cpu: %d threads\n", fereg_default_threads());
    if (fereg_list_gpus(gpus, COUNT_OF(gpus), &count, &error) != FEREG_OK)
        printf("gpu: %s\n", error.message);
    for (size_t i = 0; i < count; i++)
        printf("gpu %zu: %s, compute capability %d.%d, %.1f GiB%s\n", i, gpus[i].name, gpus[i].major,
               gpus[i].minor, (double)gpus[i].memory_bytes / 0x1p30,
               i == 0 && count > 1 ? " (the one in use)" : "");
}

static fereg_status list_columns(const command_line *line, fereg_error *error) {
    fereg_session *session;
    TRY(fereg_session_open(line->operands[0], line->settings, NULL, &session, error));
    for (size_t i = 0; i < fereg_session_column_count(session); i++) {
        const fereg_column column = fereg_session_column(session, i);
        if (line->talk == VERBOSE)
            printf("%s\t%s\t%s\n", column.name, column.type, column.label ? column.label : "");
        else
            puts(column.name);
    }
    fereg_session_close(session);
    return FEREG_OK;
}

/* ---- Models ---- */

static fereg_status gather_requests(const command_line *line, request_list *requests, fereg_error *error) {
    const char *file = line->operands[0];
    const bool interacts = line->action == DO_INTERACT;
    const bool batch_is_piped = line->batch && strcmp(line->batch, "-") == 0;
    if (interacts && (batch_is_piped || strcmp(file, "-") == 0))
        return FAIL(error, FEREG_BAD_USAGE,
                    "--interactive reads its models from standard input, so nothing else can");
    if (interacts && fereg_settings_get(line->settings, "shard", 0))
        return FAIL(error, FEREG_BAD_USAGE,
                    "--shard must know all of a run's models, so it cannot go with --interactive");
    const bool lacks_models = line->operand_count == 1 && !line->batch && !interacts;
    if (lacks_models && fereg_settings_get(line->settings, "describe", 0))
        TRY(add_request(requests, "", line, error));
    else if (lacks_models)
        return FAIL(error, FEREG_BAD_USAGE,
                    "give a FILE and then a FORMULA, such as 'y ~ x | firm + year'; see fereg --help");
    if (batch_is_piped && strcmp(file, "-") == 0)
        return FAIL(error, FEREG_BAD_USAGE, "the data and the batch file cannot both be standard input");
    for (int i = 1; i < line->operand_count; i++)
        TRY(add_request(requests, line->operands[i], line, error));
    if (line->batch)
        TRY(add_batch_file(requests, line->batch, line, error));
    if (!requests->first && !interacts)
        return FAIL(error, FEREG_BAD_USAGE, "%s has no model", requests->batch_name);
    return check_destinations(line, requests, error);
}

static fereg_status run_requests(request_list *requests, results *made, bool *all_fitted,
                                 fereg_error *error) {
    made->has_several = asks_for_several(requests);
    TRY(results_open(made, error));
    const fereg_status status =
        made->line->action == DO_INTERACT ? interact(requests, made, error) : fit_requests(requests, error);
    if (made->error.status != FEREG_OK)
        *error = made->error;
    else if (status != FEREG_OK)
        locate_error(requests, error);
    *all_fitted = !made->has_failure;
    TRY(results_close(made, status == FEREG_OK, error));
    return status;
}

static fereg_status fit_models(const command_line *line, bool *all_fitted, fereg_error *error) {
    results made = {.line = line};
    script state = {.data_path = line->operands[0],
                    .settings = line->settings,
                    .callbacks = {take_result, show_progress, print_run_note, &made, interruption_flag()},
                    .most_models = MAX_LOOP_MODELS};
    request_list requests = new_request_list(&state);
    fereg_status status = gather_requests(line, &requests, error);
    if (status == FEREG_OK)
        status = run_requests(&requests, &made, all_fitted, error);
    script_free(&state);
    request_list_free(&requests);
    return status;
}

static fereg_status act(const command_line *line, bool *all_fitted, fereg_error *error) {
    start_messages(line->talk);
    if (line->action == DO_HELP)
        print_help();
    else if (line->action == DO_VERSION)
        print_version();
    else if (line->action == DO_DEVICES)
        print_devices();
    else if (line->action == DO_REPORT)
        return report_files(line, all_fitted, error);
    else if (line->operand_count == 0)
        return FAIL(error, FEREG_BAD_USAGE, "usage: fereg [OPTION]... FILE FORMULA...; see fereg --help");
    else if (line->action == DO_COLUMNS)
        TRY(list_columns(line, error));
    else
        return fit_models(line, all_fitted, error);
    return output_flush(&(output){.name = "standard output", .stream = stdout}, error);
}

/* ---- The process ---- */

/* A file that is opened gets the lowest free descriptor, and would take the place of a standard stream that
 * is closed: messages would land in the results. So each such place is taken by something that cannot be read
 * or written as that stream is. */
static bool guard_closed_streams(void) {
    for (int descriptor = 0; descriptor <= 2; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0 &&
            (descriptor == 0 ? open("/dev/null", O_WRONLY) : open("/", O_RDONLY)) < 0)
            return false;
    return true;
}

/* The signal then takes its usual course, so that the shell sees why the command ended. */
static void clean_up_and_die(int number) {
    remove_unfinished_outputs();
    clear_progress();
    raise(number);
}

static bool is_fatal(int number) {
    static const int SURVIVED[] = {SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH};
    for (size_t i = 0; i < COUNT_OF(SURVIVED); i++)
        if (number == SURVIVED[i])
            return false;
    return true;
}

/* A signal that is ignored, as under nohup, or that a profiler has taken, stays so. */
static void clean_up_at_any_end(void) {
    signal(SIGXFSZ, SIG_IGN); /* the write fails instead */
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (is_fatal(number) && sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
            sigaction(number,
                      &(struct sigaction){.sa_handler = clean_up_and_die, .sa_flags = (int)SA_RESETHAND},
                      NULL);
    }
    at_quick_exit(remove_unfinished_outputs);
}

/* CUDA starts sooner with one connection, which is all that one stream needs. It starts while the file is
 * read, so that is also the time to load the kernels. */
static void tune_cuda_start(void) {
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", false);
    setenv("CUDA_MODULE_LOADING", "EAGER", false);
}

int main(int count, char **arguments) {
    if (!guard_closed_streams())
        return EXIT_NOT_FITTED;
    tune_cuda_start();
    __fsetlocking(stdout, FSETLOCKING_BYCALLER); /* only this thread prints */
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    clean_up_at_any_end();
    command_line line;
    fereg_error error;
    bool all_fitted = true;
    fereg_status status = parse_arguments(count, arguments, NULL, &line, &error);
    if (status == FEREG_OK)
        status = act(&line, &all_fitted, &error);
    command_line_free(&line);
    if (status != FEREG_OK)
        print_error("", &error);
    return status == FEREG_BAD_USAGE          ? EXIT_WRONG_USAGE
           : status == FEREG_OK && all_fitted ? EXIT_FITTED
                                              : EXIT_NOT_FITTED;
}
