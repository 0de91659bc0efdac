#include "interactive.h"

#include "common.h"
#include "destinations.h"

#include <editline/readline.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- The prompt. A terminal gets line editing, history and the completion of column names. ---- */

static const char NAME_BREAKS[] = " \t\"'`~+-*/^|&:!=<>(),[]%#";

static bool is_terminal;
static const fereg_session *completed_session;
static volatile sig_atomic_t is_interrupted;

const volatile sig_atomic_t *interruption_flag(void) {
    return &is_interrupted;
}

static void note_interruption(int number) {
    (void)number;
    is_interrupted = 1;
}

/* The line editor asks again and again, with `matches_given` 0 at first, and frees what it gets. */
static char *next_completion(const char *typed, int matches_given) {
    static size_t column;
    column = matches_given == 0 ? 0 : column;
    rl_completion_append_character = '\0';
    for (const char *name; (name = fereg_session_column(completed_session, column++).name);) {
        char *quoted;
        if (!*name || strncmp(name, typed, strlen(typed)) != 0)
            continue;
        const int before = rl_point - (int)strlen(typed);
        const bool is_opened = before > 0 && rl_line_buffer[before - 1] == '`';
        const bool needs_quotes = is_opened || strpbrk(name, NAME_BREAKS);
        return asprintf(&quoted, "%s%s%s", needs_quotes && !is_opened ? "`" : "", name,
                        needs_quotes ? "`" : "") < 0
                   ? NULL
                   : quoted;
    }
    return NULL;
}

/* On a terminal, Ctrl-C from here on sets is_interrupted instead of ending the command. */
static void open_prompt(const fereg_session *session) {
    is_terminal = isatty(STDIN_FILENO);
    completed_session = session;
    if (!is_terminal)
        return;
    setlocale(LC_CTYPE, "");
    rl_readline_name = "fereg";
    rl_outstream = stderr;
    rl_completer_word_break_characters = (char *)NAME_BREAKS;
    rl_basic_word_break_characters = NAME_BREAKS;
    rl_completion_entry_function = next_completion;
    sigaction(SIGINT, &(struct sigaction){.sa_handler = note_interruption, .sa_flags = SA_RESTART}, NULL);
}

/* From malloc, without its newline; NULL at the end, and after Ctrl-C. */
static char *read_one_line(bool continues, size_t *length) {
    char *line = NULL;
    if (is_terminal) {
        line = readline(continues ? "     > " : "fereg> ");
        *length = line ? strlen(line) : 0;
        if (!line)
            fputc('\n', stderr);
        else if (*line)
            add_history(line);
        return line;
    }
    const ssize_t size = getline(&line, &(size_t){0}, stdin);
    if (size > 0) {
        *length = (size_t)size - (line[size - 1] == '\n');
        return line;
    }
    free(line);
    return NULL;
}

static bool is_unfinished(const string *typed) {
    command_list commands = read_commands(typed->bytes, true);
    const bool goes_on = commands.is_unfinished && strlen(typed->bytes) == typed->length;
    command_list_free(&commands);
    return goes_on;
}

/* A line and those that continue it or its loop, each with its newline. What Ctrl-C abandons has a length of
 * 0. False at the end of the input. */
static bool read_lines(string *typed) {
    shorten(typed, 0);
    is_interrupted = 0;
    for (bool continues = false;; continues = true) {
        size_t length = 0;
        char *line = read_one_line(continues, &length);
        if (!line) {
            shorten(typed, is_interrupted ? 0 : typed->length);
            return continues || is_interrupted;
        }
        append_bytes(typed, line, length);
        append_text(typed, "\n");
        free(line);
        is_interrupted = 0;
        if (!is_unfinished(typed))
            return true;
    }
}

/* ---- The answers ---- */

static fereg_status fit_if_any(const request_list *requests, results *made, fereg_error *error) {
    made->has_several = asks_for_several(requests);
    return requests->first ? fit_requests(requests, error) : FEREG_OK;
}

static fereg_status fit_line(request_list *requests, const string *typed, results *made, fereg_error *error) {
    if (strlen(typed->bytes) < typed->length)
        return FAIL(error, FEREG_BAD_USAGE, "the line is not text");
    command_list commands = read_commands(typed->bytes, true);
    const fereg_status status = add_commands(requests, &commands, made->line, error);
    command_list_free(&commands);
    TRY(status);
    TRY(check_destinations(made->line, requests, error));
    return fit_if_any(requests, made, error);
}

/* False if the output has failed. */
static bool answer(fereg_status status, const char *text, results *made, const fereg_error *error) {
    if (made->error.status != FEREG_OK || !results_flush(made))
        return false;
    return status == FEREG_OK || take_failed_line(made, text, error);
}

static bool answer_line(script *state, string *typed, results *made) {
    fereg_error fault;
    request_list requests = new_request_list(state);
    const fereg_status status = fit_line(&requests, typed, made, &fault);
    request_list_free(&requests);
    typed->bytes[typed->length - 1] = '\0';
    return answer(status, typed->bytes, made, &fault);
}

fereg_status interact(const request_list *requests, results *made, fereg_error *error) {
    TRY(open_data(requests->state, error));
    open_prompt(requests->state->session);

    fereg_error fault;
    const fereg_status status = fit_if_any(requests, made, &fault);
    if (status != FEREG_OK)
        locate_error(requests, &fault);
    string typed = {0};
    for (bool goes_on = answer(status, "", made, &fault); goes_on && read_lines(&typed);)
        goes_on = typed.length == 0 || answer_line(requests->state, &typed, made);
    free(typed.bytes);
    return made->error.status;
}
