#include "requests.h"

#include "common.h"
#include "words.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BATCH_MIB = 16 }; /* the manual states it */

request_list new_request_list(void) {
    return (request_list){.plan = or_exit(fereg_plan_new())};
}

void request_list_free(request_list *requests) {
    fereg_plan_free(requests->plan);
    for (request *asked = requests->first, *next; asked; asked = next) {
        next = asked->next;
        fereg_settings_free(asked->settings);
        for (int kind = 0; kind < SAVE_KINDS; kind++)
            free(asked->saves[kind]);
        free(asked);
    }
}

static fereg_status at_line(const request_list *requests, int line, fereg_error *error) {
    char message[sizeof error->message];
    if (line > 0 &&
        snprintf(message, sizeof message, "%s, line %d: %s", requests->batch_name, line, error->message) > 0)
        memcpy(error->message, message, sizeof message);
    error->formula = 0;
    return error->status;
}

void locate_error(const request_list *requests, fereg_error *error) {
    const request *asked = requests->first;
    for (size_t number = 1; asked && number != error->formula; number++)
        asked = asked->next;
    if (asked)
        at_line(requests, asked->line, error);
}

static request *append_request(request_list *requests, const command_line *asked, int line) {
    request *added = or_exit(malloc(sizeof *added));
    *added = (request){.line = line, .settings = or_exit(fereg_settings_copy(asked->settings))};
    for (int kind = 0; kind < SAVE_KINDS; kind++)
        added->saves[kind] = asked->saves[kind] ? new_text("%s", asked->saves[kind]) : NULL;
    *(requests->last ? &requests->last->next : &requests->first) = added;
    return requests->last = added;
}

fereg_status add_request(request_list *requests, const char *formula, const command_line *asked, int line,
                         fereg_error *error) {
    request *added = append_request(requests, asked, line);
    const bool has_levels = fereg_settings_get(asked->settings, "by", 0);
    requests->has_further_results |= has_levels || fereg_settings_get(asked->settings, "first-stage", 0);

    const size_t before = fereg_plan_size(requests->plan);
    if (fereg_plan_add_with(requests->plan, formula, asked->settings, added, error) != FEREG_OK)
        return at_line(requests, line, error);
    for (int kind = 0; kind < SAVE_KINDS; kind++) {
        if (added->saves[kind] && (has_levels || fereg_plan_size(requests->plan) > before + 1)) {
            set_error(error, FEREG_BAD_USAGE, "%s can hold the rows of one model, and this asks for several",
                      added->saves[kind]);
            return at_line(requests, line, error);
        }
    }
    return FEREG_OK;
}

/* ---- Lines ---- */

/* Room for the words of any line of a text. */
typedef struct {
    word_reader reader;
    bool is_typed;
    char *letters, **words, *formula;
} line_splitter;

/* A formula that was not quoted comes as several words. */
static const char *join_operands(const command_line *parsed, char *formula) {
    char *end = stpcpy(formula, "");
    for (int i = 0; i < parsed->operand_count; i++)
        end = stpcpy(stpcpy(end, i > 0 ? " " : ""), parsed->operands[i]);
    return formula;
}

/* Gives their number, with one before them that stands for the command; 0 if a quote is not closed. */
static int split_line(line_splitter *from) {
    int count = 1;
    char *word = from->letters;
    from->words[0] = "fereg";
    if (read_bare_formula(&from->reader, from->is_typed, word)) {
        from->words[count++] = word;
        word += strlen(word) + 1;
    }
    word_outcome outcome;
    for (; (outcome = read_word(&from->reader, word)) == GOT_WORD; word += strlen(word) + 1)
        from->words[count++] = word;
    return outcome == OPEN_QUOTE ? 0 : count;
}

static fereg_status add_line(request_list *requests, line_splitter *from, const command_line *defaults,
                             fereg_error *error) {
    const int line = from->is_typed ? 0 : from->reader.line, count = split_line(from);
    if (count == 0) {
        set_error(error, FEREG_BAD_USAGE, "a quote is not closed");
        return at_line(requests, from->is_typed ? 0 : from->reader.line, error);
    }
    if (count == 1)
        return FEREG_OK;
    command_line parsed;
    const fereg_status status =
        parse_arguments(count, from->words, defaults, &parsed, error) == FEREG_OK
            ? add_request(requests, join_operands(&parsed, from->formula), &parsed, line, error)
            : at_line(requests, line, error);
    command_line_free(&parsed);
    return status;
}

static fereg_status add_lines(request_list *requests, const char *text, bool is_typed,
                              const command_line *defaults, fereg_error *error) {
    const size_t length = strlen(text);
    line_splitter from = {.reader = {text, 1},
                          .is_typed = is_typed,
                          .letters = or_exit(malloc(length + 2)),
                          .words = (char **)or_exit(calloc(length / 2 + 3, sizeof(char *))),
                          .formula = or_exit(malloc(length + 2))};
    fereg_status status = FEREG_OK;
    while (status == FEREG_OK && *from.reader.rest)
        status = add_line(requests, &from, defaults, error);
    free(from.letters);
    free((void *)from.words);
    free(from.formula);
    return status;
}

fereg_status add_batch_text(request_list *requests, const char *text, const command_line *defaults,
                            fereg_error *error) {
    return add_lines(requests, text, false, defaults, error);
}

fereg_status add_typed_line(request_list *requests, const char *text, const command_line *defaults,
                            fereg_error *error) {
    return add_lines(requests, text, true, defaults, error);
}

fereg_status add_batch_file(request_list *requests, const char *path, const command_line *defaults,
                            fereg_error *error) {
    char *text;
    TRY(fereg_read_text(path, MAX_BATCH_MIB, "a batch file", &text, error));
    requests->batch_name = strcmp(path, "-") == 0 ? "standard input" : path;
    const fereg_status status = add_batch_text(requests, text, defaults, error);
    free(text);
    return status;
}
