#include "requests.h"

#include "common.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BATCH_MIB = 16 }; /* the manual states it */

request_list new_request_list(script *state) {
    return (request_list){.plan = or_exit(fereg_plan_new()), .state = state};
}

void request_list_free(request_list *requests) {
    fereg_plan_free(requests->plan);
    for (request *asked = requests->first, *next; asked; asked = next) {
        next = asked->next;
        for (int kind = 0; kind < SAVE_KINDS; kind++)
            free(asked->saves[kind]);
        free(asked->written);
        free(asked);
    }
}

static fereg_status at_line(const request_list *requests, int line, fereg_error *error) {
    char message[sizeof error->message];
    if (line > 0 && requests->batch_name &&
        snprintf(message, sizeof message, "%s, line %d: %s", requests->batch_name, line, error->message) > 0)
        memcpy(error->message, message, sizeof message);
    error->formula = 0;
    return error->status;
}

static fereg_status at_request(const request_list *requests, const request *asked, fereg_error *error) {
    const size_t length = strlen(error->message);
    if (asked->written)
        snprintf(error->message + length, sizeof error->message - length, " (as written: %s)",
                 asked->written);
    return at_line(requests, asked->line, error);
}

void locate_error(const request_list *requests, fereg_error *error) {
    const request *asked = requests->first;
    for (size_t number = 1; asked && number != error->formula; number++)
        asked = asked->next;
    if (asked)
        at_request(requests, asked, error);
}

static request *append_request(request_list *requests, const command_line *asked, int line) {
    request *added = or_exit(malloc(sizeof *added));
    *added = (request){.line = line};
    for (int kind = 0; kind < SAVE_KINDS; kind++)
        added->saves[kind] = asked->saves[kind] ? new_text("%s", asked->saves[kind]) : NULL;
    *(requests->last ? &requests->last->next : &requests->first) = added;
    return requests->last = added;
}

static fereg_status plan_request(request_list *requests, request *added, const char *formula,
                                 const fereg_settings *settings, fereg_error *error) {
    const bool has_levels = fereg_settings_get(settings, "by", 0);
    requests->has_further_results |= has_levels || fereg_settings_get(settings, "first-stage", 0);

    const size_t before = fereg_plan_size(requests->plan);
    if (fereg_plan_add_with(requests->plan, formula, settings, added, error) != FEREG_OK)
        return at_request(requests, added, error);
    for (int kind = 0; kind < SAVE_KINDS; kind++) {
        if (added->saves[kind] && fereg_plan_check_saving(requests->plan, error) != FEREG_OK)
            return at_request(requests, added, error);
        if (added->saves[kind] && (has_levels || fereg_plan_size(requests->plan) > before + 1)) {
            set_error(error, FEREG_BAD_USAGE, "%s can hold the rows of one model, and this asks for several",
                      added->saves[kind]);
            return at_request(requests, added, error);
        }
    }
    return FEREG_OK;
}

fereg_status add_request(request_list *requests, const char *formula, const command_line *asked,
                         fereg_error *error) {
    return plan_request(requests, append_request(requests, asked, 0), formula, asked->settings, error);
}

fereg_status fit_requests(const request_list *requests, fereg_error *error) {
    const script *state = requests->state;
    return state->session
               ? fereg_session_run(state->session, requests->plan, error)
               : fereg_run_with(requests->plan, state->data_path, state->settings, &state->callbacks, error);
}

/* ---- Lines ---- */

static fereg_status parse_words(const batch_command *command, const command_line *defaults,
                                command_line *parsed, fereg_error *error) {
    char **arguments = (char **)or_exit(calloc((size_t)command->word_count + 2, sizeof *arguments));
    arguments[0] = "fereg";
    for (int i = 1; i <= command->word_count; i++)
        arguments[i] = i == 1 ? command->words : strchr(arguments[i - 1], '\0') + 1;
    const fereg_status status = parse_arguments(command->word_count + 1, arguments, defaults, parsed, error);
    free((void *)arguments);
    return status;
}

static fereg_status set_panel(fereg_settings *settings, const model_line *model, fereg_error *error) {
    TRY(fereg_settings_set(settings, "panel", model->panel, error));
    return model->time_step ? fereg_settings_set(settings, "time-step", model->time_step, error) : FEREG_OK;
}

/* An xtset replaces the command line's --panel. A line's own --panel replaces the xtset, with its delta.
 * command_line_free follows even if this fails. */
static fereg_status parse_options(const model_line *model, const command_line *defaults, command_line *parsed,
                                  fereg_error *error) {
    if (!model->panel)
        return parse_words(model->command, defaults, parsed, error);
    command_line declared = *defaults;
    declared.settings = or_exit(fereg_settings_copy(defaults->settings));
    fereg_status status = set_panel(declared.settings, model, error);
    *parsed = (command_line){0};
    if (status == FEREG_OK)
        status = parse_words(model->command, &declared, parsed, error);
    fereg_settings_free(declared.settings);
    const char *panel = status == FEREG_OK ? fereg_settings_get(parsed->settings, "panel", 0) : NULL;
    if (status != FEREG_OK || (panel && strcmp(panel, model->panel) == 0))
        return status;
    command_line_free(parsed);
    return parse_words(model->command, defaults, parsed, error);
}

/* A formula that was not quoted comes as several words. */
static char *join_operands(const char *text, const command_line *parsed) {
    string formula = {0};
    append_text(&formula, text ? text : "");
    for (int i = 0; i < parsed->operand_count; i++) {
        append_text(&formula, text || i > 0 ? " " : "");
        append_text(&formula, parsed->operands[i]);
    }
    return formula.bytes;
}

static fereg_status add_parsed_line(request_list *requests, const model_line *model,
                                    const command_line *parsed, fereg_error *error) {
    const batch_command *command = model->command;
    request *added = append_request(requests, parsed, command->line);
    if (command->is_stata && strcmp(command->text, model->text) != 0)
        added->written = new_text("%.200s", command->text);
    char *formula = join_operands(model->text, parsed);
    const fereg_status status = plan_request(requests, added, formula, parsed->settings, error);
    free(formula);
    return status;
}

static fereg_status add_line(request_list *requests, const model_line *model, const command_line *defaults,
                             fereg_error *error) {
    command_line parsed;
    const fereg_status status = parse_options(model, defaults, &parsed, error) == FEREG_OK
                                    ? add_parsed_line(requests, model, &parsed, error)
                                    : at_line(requests, model->command->line, error);
    command_line_free(&parsed);
    return status;
}

/* A formula in a loop may itself stand for many models, and these count towards the limit too. */
static fereg_status add_lines(request_list *requests, const model_lines *models, const command_line *defaults,
                              fereg_error *error) {
    size_t loop_models = 0;
    for (size_t i = 0; i < models->count; i++) {
        const model_line *model = &models->all[i];
        const size_t before = fereg_plan_size(requests->plan);
        TRY(add_line(requests, model, defaults, error));
        loop_models += model->is_in_loop ? fereg_plan_size(requests->plan) - before : 0;
        if (check_loop_models(requests->state, loop_models, error) != FEREG_OK)
            return at_line(requests, model->command->line, error);
    }
    return FEREG_OK;
}

fereg_status add_commands(request_list *requests, const command_list *commands, const command_line *defaults,
                          fereg_error *error) {
    model_lines models;
    fereg_error fault;
    const fereg_status script_status = run_script(requests->state, commands, &models, &fault);
    fereg_status status = add_lines(requests, &models, defaults, error);
    if (status == FEREG_OK && script_status != FEREG_OK) {
        *error = fault;
        status = at_line(requests, models.failed_line, error);
    }
    model_lines_free(&models);
    return status;
}

fereg_status add_batch_file(request_list *requests, const char *path, const command_line *defaults,
                            fereg_error *error) {
    char *text;
    TRY(fereg_read_text(path, MAX_BATCH_MIB, "a batch file", &text, error));
    requests->batch_name = strcmp(path, "-") == 0 ? "standard input" : path;
    command_list commands = read_commands(text, false);
    free(text);
    const fereg_status status = add_commands(requests, &commands, defaults, error);
    command_list_free(&commands);
    return status;
}
