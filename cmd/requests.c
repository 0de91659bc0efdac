#include "requests.h"

#include "base/error.h"
#include "scratch.h"
#include "table/bytes/source.h"
#include "words.h"

#include <stdio.h>

enum { MAX_BATCH_BYTES = 16 << 20 }; /* the manual states it */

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
    requests->has_by |= asked->settings.model.by != NULL;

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

/* A formula that was not quoted comes as several words. */
static fereg_status add_line(request_list *requests, char **words, int count, const command_line *defaults,
                             int line, region **scratch, fereg_error *error) {
    command_line parsed = *defaults;
    if (parse_arguments(count, words, true, &parsed, &requests->memory, error) != FEREG_OK)
        return at_line(requests, line, error);
    size_t size = 1;
    for (int i = 0; i < parsed.operand_count; i++)
        size += strlen(parsed.operands[i]) + 1;
    char *formula = NEW_ARRAY(scratch, size, char), *end = formula;
    for (int i = 0; i < parsed.operand_count; i++)
        end = stpcpy(stpcpy(end, i > 0 ? " " : ""), parsed.operands[i]);
    return add_request(requests, formula, &parsed, line, error);
}

fereg_status add_batch_text(request_list *requests, span text, const command_line *defaults,
                            fereg_error *error) {
    if (memchr(text.at, '\0', text.length))
        return FAIL(error, FEREG_BAD_USAGE, "%s is not text", requests->batch_name);
    take_prefix(&text, "\ufeff");
    region *scratch = NULL;
    char *room = NEW_ARRAY(&scratch, text.length + 1, char),
         **words = NEW_ARRAY(&scratch, text.length / 2 + 3, char *);
    fereg_status status = FEREG_OK;
    for (word_reader reader = {text, 1}; status == FEREG_OK && reader.rest.length > 0;) {
        const int line = reader.line;
        int count = 1;
        word_outcome outcome;
        words[0] = "fereg";
        for (char *word = room; (outcome = read_word(&reader, word)) == GOT_WORD; word += strlen(word) + 1)
            words[count++] = word;
        if (outcome == OPEN_QUOTE)
            status = FAIL(error, FEREG_BAD_USAGE, "%s, line %d: a quote is not closed", requests->batch_name,
                          reader.line);
        else if (count > 1)
            status = add_line(requests, words, count, defaults, line, &scratch, error);
    }
    region_free(scratch);
    return status;
}

fereg_status add_batch_file(request_list *requests, const char *path, const command_line *defaults,
                            fereg_error *error) {
    const run_context context = {.options = &(run_options){.threads = 1}};
    source *input;
    TRY(source_open(path, &context, &input, error));
    requests->batch_name = NEW_TEXT(&requests->memory, "%s", source_name(input));
    span text;
    fereg_status status = source_peek(input, MAX_BATCH_BYTES + 1, &text, error);
    if (status == FEREG_OK && text.length > MAX_BATCH_BYTES)
        status = FAIL(error, FEREG_BAD_USAGE, "%s is larger than %d MiB, which is the limit of a batch file",
                      requests->batch_name, MAX_BATCH_BYTES >> 20);
    if (status == FEREG_OK)
        status = add_batch_text(requests, text, defaults, error);
    source_close(input);
    return status;
}

void request_list_free(request_list *requests) {
    fereg_plan_free(requests->plan);
    region_free(requests->memory);
}
