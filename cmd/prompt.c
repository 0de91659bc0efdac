#include "prompt.h"

#include "scratch.h"
#include "words.h"

#include <editline/readline.h>
#include <locale.h>
#include <stdlib.h>
#include <unistd.h>

static const char NAME_BREAKS[] = " \t\"'`~+-*/^|&:!=<>(),[]%#";

static bool is_terminal;
static const fereg_session *completed_session;
static volatile sig_atomic_t *interruption;

static void note_interruption(int number) {
    (void)number;
    *interruption = 1;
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

void prompt_open(const fereg_session *session, volatile sig_atomic_t *interrupted) {
    is_terminal = isatty(STDIN_FILENO);
    completed_session = session;
    interruption = interrupted;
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

bool prompt_read(buffer *text) {
    text->size = 0;
    *interruption = 0;
    for (bool continues = false;; continues = true) {
        size_t length = 0;
        char *line = read_one_line(continues, &length);
        if (!line) {
            text->size = *interruption ? 0 : text->size;
            return continues || *interruption;
        }
        or_exit(buffer_append(text, line, length) && buffer_append(text, "\n", 1) ? text : NULL);
        const bool is_whole = !is_continued((span){line, length});
        free(line);
        *interruption = 0;
        if (is_whole)
            return true;
    }
}
