#include "script.h"

#include "../common.h"
#include "lists.h"
#include "numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The manual states these. A step is a command within a loop, or an item of a loop's list. */
enum { MAX_BLOCK_DEPTH = 64, STEPS_PER_MODEL = 5, BYTES_PER_MODEL = 500 };

enum { FEW_MODELS = 1000 }; /* so few that parsing them delays no error */

typedef struct {
    script *state;
    const command_list *commands;
    model_lines *models;
    string text; /* of the command in hand, expanded */
    int depth;   /* of loops and other blocks */
    size_t loop_models, steps, bytes;
    const batch_command *failed; /* the innermost */
    fereg_error *error;
} script_run;

void script_free(script *state) {
    fereg_session_close(state->session);
    macro_table_free(&state->macros);
    free(state->panel);
    free(state->time_step);
}

fereg_status open_data(script *state, fereg_error *error) {
    return state->session ? FEREG_OK
                          : fereg_session_open(state->data_path, state->settings, &state->callbacks,
                                               &state->session, error);
}

/* ---- Models, and the limits ---- */

static char *copy_of(const char *text) {
    return text ? or_exit(strdup(text)) : NULL;
}

void model_lines_free(model_lines *models) {
    for (size_t i = 0; i < models->count; i++) {
        free(models->all[i].text);
        free(models->all[i].panel);
        free(models->all[i].time_step);
    }
    free(models->all);
    *models = (model_lines){0};
}

static size_t length_of(const char *text) {
    return text ? strlen(text) : 0;
}

static void add_model(script_run *run, const batch_command *command, const char *text) {
    const script *state = run->state;
    model_lines *models = run->models;
    models->all = with_room(models->all, models->count, sizeof *models->all);
    models->all[models->count++] = (model_line){command, copy_of(text), copy_of(state->panel),
                                                copy_of(state->time_step), run->depth > 0};
    run->loop_models += run->depth > 0;
    run->bytes += command->words_size + length_of(state->panel) + length_of(state->time_step);
}

fereg_status check_loop_models(const script *state, size_t count, fereg_error *error) {
    return count > state->most_models
               ? FAIL(error, FEREG_BAD_USAGE, "the loops would give over a million models")
               : FEREG_OK;
}

static fereg_status check_limits(script_run *run) {
    const size_t most = run->state->most_models;
    TRY(check_loop_models(run->state, run->loop_models, run->error));
    if (run->steps > STEPS_PER_MODEL * most)
        return FAIL(run->error, FEREG_BAD_USAGE, "the loops would take over %d million steps",
                    STEPS_PER_MODEL);
    if (run->bytes > BYTES_PER_MODEL * most)
        return FAIL(run->error, FEREG_BAD_USAGE, "the macros and loops would give over %d MB of text",
                    BYTES_PER_MODEL);
    return FEREG_OK;
}

/* ---- local and global ---- */

/* One pair of outer quotes is removed, whatever lies between them. */
static void append_definition(string *value, const char *text) {
    const size_t length = strlen(text), marks = strncmp(text, "`\"", 2) == 0 ? 2 : *text == '"';
    const bool is_quoted = length >= 2 * marks && strncmp(text + length - marks, "\"'", marks) == 0;
    append_bytes(value, text + (is_quoted ? marks : 0), length - (is_quoted ? 2 * marks : 0));
}

static fereg_status append_constant(string *value, const char *text, fereg_error *error) {
    const char *at = text;
    const bool is_text = take_quoted(&at, value);
    const double number = is_text ? 0 : take_constant(&at);
    if (isnan(number) || *skip_blanks(at))
        return FAIL(
            error, FEREG_BAD_USAGE,
            "'%.80s' is not a constant; after = comes a text in quotes, or numbers, brackets and + - * /",
            skip_blanks(text));
    if (!is_text)
        append_number(value, number);
    return FEREG_OK;
}

/* `local ++i` is `local i = `i' + 1`. */
static fereg_status append_count(script_run *run, const char *name, int change, string *value) {
    const char *old;
    TRY(get_macro(&run->state->macros, LOCAL_MACRO, name, &old, run->error));
    run->bytes += strlen(old);
    char *sum = new_text("%s + %d", old, change);
    const fereg_status status = append_constant(value, sum, run->error);
    free(sum);
    return status;
}

static fereg_status append_value(string *value, const char *at, fereg_error *error) {
    if (take_text(&at, "="))
        return append_constant(value, at, error);
    if (take_text(&at, ":"))
        return FAIL(error, FEREG_BAD_USAGE, "Stata's macro functions, such as ':%.60s', cannot be read", at);
    if (*at && !strchr(" \t\"`", *at))
        return FAIL(error, FEREG_BAD_USAGE, "the name of a macro has only letters, digits and _");
    append_definition(value, skip_blanks(at));
    return FEREG_OK;
}

static fereg_status define_macro(script_run *run, macro_kind kind, const char *at) {
    const int change = kind != LOCAL_MACRO ? 0 : take_text(&at, "++") ? 1 : take_text(&at, "--") ? -1 : 0;
    char *name = take_name(&at);
    string value = {0};
    const fereg_status status = !name || (change && *at)
                                    ? FAIL(run->error, FEREG_BAD_USAGE, "expected the name of a macro")
                                : change ? append_count(run, name, change, &value)
                                         : append_value(&value, at, run->error);
    if (status == FEREG_OK)
        set_macro(&run->state->macros, kind, name, value.bytes);
    free(name);
    free(value.bytes);
    return status;
}

/* ---- xtset ---- */

/* These only say how Stata displays the times. */
static bool take_time_unit(const char **at) {
    static const char *const UNITS[] = {"Clocktime", "DAily",      "Weekly", "Monthly",
                                        "Quarterly", "Halfyearly", "Yearly", "Generic"};
    for (size_t i = 0; i < COUNT_OF(UNITS); i++)
        if (take_keyword(at, UNITS[i]))
            return true;
    return false;
}

/* `delta` stays as it is unless one is given. */
static bool take_xtset_options(const char **at, double *delta) {
    while (*skip_blanks(*at)) {
        if (take_time_unit(at))
            continue;
        if (!take_keyword(at, "DELta") || !take_text(at, "("))
            return false;
        *delta = take_constant(at);
        if (!take_text(at, ")") || !(*delta >= 1) || *delta != trunc(*delta))
            return false;
    }
    return true;
}

static void set_panel(script *state, const char *unit, const char *time, double delta) {
    free(state->panel);
    free(state->time_step);
    state->panel = time ? new_text("%s,%s", unit, time) : copy_of(unit);
    state->time_step = delta > 0 ? new_text("%.0f", delta) : NULL;
}

static fereg_status declare_panel(script_run *run, const char *at) {
    if (!*at) /* it only displays the setting */
        return FEREG_OK;
    char *unit = take_name(&at), *time = take_name(&at);
    double delta = 0;
    const bool has_options = take_text(&at, ",");
    const bool is_right = unit ? !has_options || take_xtset_options(&at, &delta) : take_keyword(&at, "CLEAR");
    const bool is_read = is_right && !*skip_blanks(at) && (time || delta == 0);
    if (is_read)
        set_panel(run->state, unit, time, delta);
    free(unit);
    free(time);
    return is_read ? FEREG_OK
                   : FAIL(run->error, FEREG_BAD_USAGE,
                          "expected xtset ID, xtset ID TIME or xtset ID TIME, delta(N), where N is a whole "
                          "number");
}

/* ---- Loops ---- */

static fereg_status run_commands(script_run *run, size_t first, size_t end);

static fereg_status list_macro(script_run *run, macro_kind kind, const char *at, item_list *list) {
    const char *value;
    TRY(get_macro(&run->state->macros, kind, skip_blanks(at), &value, run->error));
    run->bytes += strlen(value);
    return list_words(value, list, run->error);
}

static fereg_status list_foreach(script_run *run, const char *at, item_list *list) {
    if (take_keyword(&at, "IN"))
        return list_words(at, list, run->error);
    if (take_keyword(&at, "OF")) {
        if (take_keyword(&at, "LOCal"))
            return list_macro(run, LOCAL_MACRO, at, list);
        if (take_keyword(&at, "GLObal"))
            return list_macro(run, GLOBAL_MACRO, at, list);
        if (take_keyword(&at, "NUMlist"))
            return list_numbers(at, list, run->error);
        if (take_keyword(&at, "VARlist")) {
            TRY(open_data(run->state, run->error));
            return list_variables(at, run->state->session, list, run->error);
        }
    }
    return FAIL(run->error, FEREG_BAD_USAGE,
                "after foreach and a name, expected in, of local, of global, of varlist or of numlist");
}

static fereg_status list_forvalues(script_run *run, const char *at, item_list *list) {
    return take_text(&at, "=")
               ? list_range(at, list, run->error)
               : FAIL(run->error, FEREG_BAD_USAGE, "expected a loop such as forvalues i = 1/5 {");
}

static fereg_status run_block(script_run *run, size_t opener) {
    if (run->depth == MAX_BLOCK_DEPTH)
        return FAIL(run->error, FEREG_BAD_USAGE, "loops nest more than %d deep", MAX_BLOCK_DEPTH);
    run->depth++;
    const fereg_status status = run_commands(run, opener + 1, run->commands->all[opener].block_end);
    run->depth--;
    return status;
}

static fereg_status run_turns(script_run *run, size_t opener, const char *name, const item_list *list) {
    run->steps += list->count;
    run->bytes += list->work + list->items.length + list->count * strlen(name);
    TRY(check_limits(run));
    const char *item = list->items.bytes;
    for (size_t i = 0; i < list->count; i++, item += strlen(item) + 1) {
        set_macro(&run->state->macros, LOCAL_MACRO, name, item);
        TRY(run_block(run, opener));
    }
    return FEREG_OK;
}

typedef fereg_status list_maker(script_run *run, const char *at, item_list *list);

static fereg_status run_loop(script_run *run, size_t opener, const char *at, list_maker *make_list) {
    char *name = take_name(&at);
    if (!name)
        return FAIL(run->error, FEREG_BAD_USAGE, "expected the name of the loop's macro");
    item_list list = {0};
    fereg_status status = make_list(run, at, &list);
    if (status == FEREG_OK)
        status = run_turns(run, opener, name, &list);
    drop_macro(&run->state->macros, LOCAL_MACRO, name);
    free(list.items.bytes);
    free(name);
    return status;
}

/* ---- Commands ---- */

/* Into run->text, without the brace that opens a block. */
static fereg_status expand_command(script_run *run, const batch_command *command) {
    TRY(expand_macros(&run->state->macros, command->text, &run->text, run->error));
    run->bytes += run->text.length;
    shorten(&run->text, run->text.length - (command->block_end > 0));
    trim_end(&run->text);
    return FEREG_OK;
}

static fereg_status refuse_command(const char *text, fereg_error *error) {
    if (*text == '}')
        return FAIL(error, FEREG_BAD_USAGE, "a } must stand alone on its line, and close a loop");
    return FAIL(error, FEREG_BAD_USAGE,
                "cannot run '%.80s': a batch holds only models, local, global, foreach, forvalues and xtset",
                text);
}

/* The command at `place` ends with a brace, and `text` is the rest of it. */
static fereg_status open_block(script_run *run, size_t place, const char *text) {
    const char *at = skip_prefixes(text);
    if (take_keyword(&at, "FOREACH"))
        return run_loop(run, place, at, list_foreach);
    if (take_keyword(&at, "FORValues"))
        return run_loop(run, place, at, list_forvalues);
    return *at ? refuse_command(text, run->error) : run_block(run, place);
}

static bool is_loop(const char *text) {
    text = skip_prefixes(text);
    return take_keyword(&text, "FOREACH") || take_keyword(&text, "FORValues");
}

static fereg_status run_stata_command(script_run *run, size_t place) {
    const batch_command *command = &run->commands->all[place];
    if (command->block_end == 0 && is_loop(command->text))
        return FAIL(run->error, FEREG_BAD_USAGE, "the first line of a loop must end with {");
    TRY(expand_command(run, command));
    const char *text = skip_blanks(run->text.bytes), *at = skip_prefixes(text);
    if (command->block_end > 0)
        return open_block(run, place, text);
    if (take_keyword(&at, "LOCal"))
        return define_macro(run, LOCAL_MACRO, at);
    if (take_keyword(&at, "GLobal"))
        return define_macro(run, GLOBAL_MACRO, at);
    if (take_keyword(&at, "XTSET"))
        return declare_panel(run, at);
    if (fereg_is_stata_line(text))
        add_model(run, command, text);
    else if (*text)
        return refuse_command(text, run->error);
    return FEREG_OK;
}

static fereg_status run_command(script_run *run, size_t place) {
    const batch_command *command = &run->commands->all[place];
    if (command->fault)
        return FAIL(run->error, FEREG_BAD_USAGE, "%s", command->fault);
    run->steps += run->depth > 0;
    run->bytes += length_of(command->text);
    const size_t models_before = run->models->count;
    if (command->is_stata)
        TRY(run_stata_command(run, place));
    else
        add_model(run, command, command->text);
    if (command->word_count > 0 && (command->block_end > 0 || run->models->count == models_before))
        return FAIL(run->error, FEREG_BAD_USAGE, "only a model takes options such as %.60s", command->words);
    return check_limits(run);
}

static fereg_status run_commands(script_run *run, size_t first, size_t end) {
    for (size_t place = first; place < end; place++) {
        const batch_command *command = &run->commands->all[place];
        if (run_command(run, place) != FEREG_OK) {
            run->failed = run->failed ? run->failed : command;
            return run->error->status;
        }
        place = command->block_end > 0 ? command->block_end : place;
    }
    return FEREG_OK;
}

fereg_status run_script(script *state, const command_list *commands, model_lines *models,
                        fereg_error *error) {
    *models = (model_lines){0};
    script_run run = {.state = state, .commands = commands, .models = models, .error = error};
    const fereg_status status = run_commands(&run, 0, commands->count);
    if (status != FEREG_OK && run.loop_models > FEW_MODELS)
        model_lines_free(models);
    models->failed_line = run.failed ? run.failed->line : 0;
    free(run.text.bytes);
    return status;
}
