#include "about.h"
#include "base/error.h"
#include "base/numbers.h"
#include "destinations.h"
#include "interactive.h"
#include "messages.h"
#include "report.h"
#include "scratch.h"

#include <stdio_ext.h>
#include <stdlib.h>

enum { EXIT_FITTED, EXIT_NOT_FITTED, EXIT_WRONG_USAGE };

/* The signal then takes its usual course, so that the shell sees why the command ended. */
static void clean_up_and_die(int number) {
    remove_unfinished_outputs();
    clear_progress();
    raise(number);
}

static void handle_signals(void) {
    static const int FATAL[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(FATAL); i++) {
        struct sigaction action;
        if (sigaction(FATAL[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaction(FATAL[i],
                      &(struct sigaction){.sa_handler = clean_up_and_die, .sa_flags = (int)SA_RESETHAND},
                      NULL);
    }
    signal(SIGXFSZ, SIG_IGN); /* the write fails instead */
}

static void print_run_note(const fereg_note *note, void *unused) {
    (void)unused;
    print_note("", note);
}

static fereg_status list_columns(const command_line *line, fereg_error *error) {
    fereg_session *session;
    TRY(fereg_session_open(line->operands[0], &line->settings, NULL, &session, error));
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

static fereg_status gather_requests(const command_line *line, request_list *requests, fereg_error *error) {
    const char *file = line->operands[0];
    const bool interacts = line->action == DO_INTERACT;
    const bool batch_is_piped = line->batch && strcmp(line->batch, "-") == 0;
    if (interacts && (batch_is_piped || strcmp(file, "-") == 0))
        return FAIL(error, FEREG_BAD_USAGE,
                    "--interactive reads its models from standard input, so nothing else can");
    if (line->operand_count == 1 && !line->batch && !interacts)
        return FAIL(error, FEREG_BAD_USAGE,
                    "give a FILE and then a FORMULA, such as 'y ~ x | firm + year'; see fereg --help");
    if (batch_is_piped && strcmp(file, "-") == 0)
        return FAIL(error, FEREG_BAD_USAGE, "the data and the batch file cannot both be standard input");
    for (int i = 1; i < line->operand_count; i++)
        TRY(add_request(requests, line->operands[i], line, 0, error));
    if (line->batch)
        TRY(add_batch_file(requests, line->batch, line, error));
    if (!requests->first && !interacts)
        return FAIL(error, FEREG_BAD_USAGE, "%s has no model", requests->batch_name);
    return check_destinations(line, requests, error);
}

static fereg_status run_requests(const command_line *line, request_list *requests, bool *all_fitted,
                                 fereg_error *error) {
    report made = {.line = line, .has_several = asks_for_several(requests)};
    TRY(report_open(&made, error));
    const fereg_callbacks callbacks = {report_result, show_progress, print_run_note, &made, NULL};
    const fereg_status status =
        line->action == DO_INTERACT
            ? interact(line, requests, &made, callbacks, error)
            : fereg_run_with(requests->plan, line->operands[0], &line->settings, &callbacks, error);
    if (made.error.status != FEREG_OK)
        *error = made.error;
    else if (status != FEREG_OK)
        locate_error(requests, error);
    *all_fitted = !made.has_failure;
    TRY(report_close(&made, status == FEREG_OK, error));
    return status;
}

static fereg_status fit_models(const command_line *line, bool *all_fitted, fereg_error *error) {
    request_list requests = {.plan = or_exit(fereg_plan_new())};
    fereg_status status = gather_requests(line, &requests, error);
    if (status == FEREG_OK)
        status = run_requests(line, &requests, all_fitted, error);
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
    else if (line->operand_count == 0)
        return FAIL(error, FEREG_BAD_USAGE, "usage: fereg [OPTION]... FILE FORMULA...; see fereg --help");
    else if (line->action == DO_COLUMNS)
        TRY(list_columns(line, error));
    else
        return fit_models(line, all_fitted, error);
    return output_flush(&(output){.name = "standard output", .stream = stdout}, error);
}

/* CUDA starts sooner with one connection, which is all that one stream needs. It starts while the file is
 * read, so that is also the time to load the kernels. */
static void tune_cuda_start(void) {
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", false);
    setenv("CUDA_MODULE_LOADING", "EAGER", false);
}

int main(int count, char **arguments) {
    tune_cuda_start();
    __fsetlocking(stdout, FSETLOCKING_BYCALLER); /* only this thread prints */
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    handle_signals();
    region *memory = NULL;
    command_line line = {0};
    fereg_error error;
    bool all_fitted = true;
    fereg_status status = parse_arguments(count, arguments, false, &line, &memory, &error);
    if (status == FEREG_OK)
        status = act(&line, &all_fitted, &error);
    region_free(memory);
    if (status != FEREG_OK)
        print_error("", &error);
    return status == FEREG_BAD_USAGE          ? EXIT_WRONG_USAGE
           : status == FEREG_OK && all_fitted ? EXIT_FITTED
                                              : EXIT_NOT_FITTED;
}
