#include "requests.h"

#include "base/error.h"
#include "scratch.h"
#include "small_file.h"
#include "words.h"

#include <stdio.h>

enum { MAX_BATCH_MIB = 16 }; /* the manual states it */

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

fereg_status add_request(request_list *requests, const char *formula, const command_line *asked, int line,
                         fereg_error *error) {
    request *added = NEW_ARRAY(&requests->memory, 1, request);
    added->line = line;
    added->style = asked->style;
    *(requests->last ? &requests->last->next : &requests->first) = added;
    requests->last = added;
    requests->has_further_results |= asked->settings.model.by || asked->settings.model.first_stage;

    const size_t before = fereg_plan_size(requests->plan);
    if (fereg_plan_add_with(requests->plan, formula, &asked->settings, added, error) != FEREG_OK)
        return at_line(requests, line, error);
    for (int kind = 0; kind < SAVE_KINDS; kind++) {
        if (!asked->saves[kind])
            continue;
        added->saves[kind] = asked->saves[kind];
        if (asked->settings.model.by || fereg_plan_size(requests->plan) > before + 1) {
            describe_error(error, FEREG_BAD_USAGE,
                           "%s can hold the rows of one model, and this asks for several",
                           added->saves[kind]);
            return at_line(requests, line, error);
        }
    }
    return FEREG_OK;
}

/* Room for the words of any line of a text. */
typedef struct {
    word_reader reader;
    bool is_typed;
    char *letters, **words;
    region *scratch;
} line_splitter;

/* A formula that was not quoted comes as several words. */
static const char *join_operands(const command_line *parsed, region **scratch) {
    size_t size = 1;
    for (int i = 0; i < parsed->operand_count; i++)
        size += strlen(parsed->operands[i]) + 1;
    char *formula = NEW_ARRAY(scratch, size, char), *end = formula;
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
        describe_error(error, FEREG_BAD_USAGE, "a quote is not closed");
        return at_line(requests, from->is_typed ? 0 : from->reader.line, error);
    }
    if (count == 1)
        return FEREG_OK;
    command_line parsed = *defaults;
    if (parse_arguments(count, from->words, true, &parsed, &requests->memory, error) != FEREG_OK)
        return at_line(requests, line, error);
    return add_request(requests, join_operands(&parsed, &from->scratch), &parsed, line, error);
}

static fereg_status add_lines(request_list *requests, span text, bool is_typed, const command_line *defaults,
                              fereg_error *error) {
    if (has_nul(text))
        return FAIL(error, FEREG_BAD_USAGE, "the line is not text");
    line_splitter from = {.reader = {text, 1}, .is_typed = is_typed};
    from.letters = NEW_ARRAY(&from.scratch, text.length + 2, char);
    from.words = NEW_ARRAY(&from.scratch, text.length / 2 + 3, char *);
    fereg_status status = FEREG_OK;
    while (status == FEREG_OK && from.reader.rest.length > 0)
        status = add_line(requests, &from, defaults, error);
    region_free(from.scratch);
    return status;
}

fereg_status add_batch_text(request_list *requests, span text, const command_line *defaults,
                            fereg_error *error) {
    return add_lines(requests, text, false, defaults, error);
}

fereg_status add_typed_line(request_list *requests, span text, const command_line *defaults,
                            fereg_error *error) {
    return add_lines(requests, text, true, defaults, error);
}

fereg_status add_batch_file(request_list *requests, const char *path, const command_line *defaults,
                            fereg_error *error) {
    small_file file;
    TRY(read_small_file(path, MAX_BATCH_MIB, "a batch file", &requests->memory, &file, error));
    requests->batch_name = file.name;
    return add_batch_text(requests, span_of(file.text), defaults, error);
}

void restart_requests(request_list *requests) {
    fereg_plan_free(requests->plan);
    *requests = (request_list){.plan = or_exit(fereg_plan_new()), .memory = requests->memory};
}

void request_list_free(request_list *requests) {
    fereg_plan_free(requests->plan);
    region_free(requests->memory);
}
