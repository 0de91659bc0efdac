#include "macros.h"

#include "../common.h"
#include "numbers.h"

#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NESTING = 32, MAX_EXPANDED_MIB = 1 }; /* the manual states them */

/* ---- The table. An entry is one allocation, with the name and then the value, each terminated. ---- */

static int compare_names(const void *a, const void *b) {
    return strcmp(a, b);
}

void macro_table_free(macro_table *macros) {
    for (size_t i = 0; i < COUNT_OF(macros->trees); i++)
        tdestroy(macros->trees[i], free);
}

void set_macro(macro_table *macros, macro_kind kind, const char *name, const char *value) {
    char *entry = or_exit(malloc(strlen(name) + strlen(value) + 2));
    stpcpy(stpcpy(entry, name) + 1, value);
    char **place = (char **)or_exit(tsearch(entry, &macros->trees[kind], compare_names));
    if (*place != entry)
        free(*place);
    *place = entry;
}

void drop_macro(macro_table *macros, macro_kind kind, const char *name) {
    char **place = (char **)tfind(name, &macros->trees[kind], compare_names);
    char *entry = place ? *place : NULL;
    tdelete(name, &macros->trees[kind], compare_names);
    free(entry);
}

fereg_status get_macro(const macro_table *macros, macro_kind kind, const char *name, const char **value,
                       fereg_error *error) {
    char **place = (char **)tfind(name, &macros->trees[kind], compare_names);
    const char *command = kind == LOCAL_MACRO ? "local" : "global";
    if (!place && (!*name || name[name_length(name)]))
        return FAIL(error, FEREG_BAD_USAGE,
                    "'%.80s' is not the name of a macro; Stata's results and macro functions cannot be read",
                    name);
    if (!place)
        return FAIL(
            error, FEREG_BAD_USAGE,
            "the %s macro '%.80s' is not defined; if it is meant to be empty, write %s %.80s \"\" above",
            command, name, command, name);
    *value = *place + strlen(*place) + 1;
    return FEREG_OK;
}

/* ---- Expansion ----
 *
 * A macro's name is itself expanded at the end of the output, and then replaced there. */

typedef struct {
    const macro_table *macros;
    const char *at;
    string *out;
    int depth;
    fereg_error *error;
} expansion;

static fereg_status expand_until(expansion *state, char closer);

static void copy_bytes(expansion *state, size_t count) {
    append_bytes(state->out, state->at, count);
    state->at += count;
}

/* Replaces the output from `start` on by the value of the macro that it names from `name` on. */
static fereg_status replace_name(expansion *state, macro_kind kind, size_t start, size_t name) {
    const char *value;
    TRY(get_macro(state->macros, kind, state->out->bytes + name, &value, state->error));
    shorten(state->out, start);
    append_text(state->out, value);
    if (state->out->length > (size_t)MAX_EXPANDED_MIB << 20)
        return FAIL(state->error, FEREG_BAD_USAGE, "its macros make this command longer than %d MiB",
                    MAX_EXPANDED_MIB);
    return FEREG_OK;
}

static fereg_status replace_constant(expansion *state, size_t start, const char *constant) {
    const char *end = constant;
    const double value = take_constant(&end);
    if (isnan(value) || *skip_blanks(end))
        return FAIL(state->error, FEREG_BAD_USAGE,
                    "'%.80s' is not a constant; after = only numbers, brackets and + - * / are read",
                    constant);
    shorten(state->out, start);
    append_number(state->out, value);
    return FEREG_OK;
}

/* `a' or ${a}. One that is never closed is no macro, and stays as it is. */
static fereg_status expand_enclosed(expansion *state, macro_kind kind) {
    const size_t start = state->out->length;
    copy_bytes(state, kind == LOCAL_MACRO ? strlen("`") : strlen("${"));
    const size_t name = state->out->length;
    if (++state->depth > MAX_NESTING)
        return FAIL(state->error, FEREG_BAD_USAGE, "macros nest more than %d deep", MAX_NESTING);
    TRY(expand_until(state, kind == LOCAL_MACRO ? '\'' : '}'));
    state->depth--;
    if (!*state->at)
        return FEREG_OK;
    state->at++;
    if (kind == LOCAL_MACRO && state->out->bytes[name] == '=')
        return replace_constant(state, start, state->out->bytes + name + 1);
    return replace_name(state, kind, start, name);
}

/* A backtick before a double quote opens one of Stata's compound quotes. */
static bool is_local(const char *at) {
    return at[0] == '`' && at[1] != '"';
}

static bool is_bare_global(const char *at) {
    return at[0] == '$' && (is_local(at + 1) || (name_length(at + 1) > 0 && !strchr("0123456789", at[1])));
}

/* Local macros come first, so they may supply the name or its end, as in $controls`i'. */
static fereg_status expand_bare_global(expansion *state) {
    const size_t start = state->out->length;
    state->at++;
    for (copy_bytes(state, name_length(state->at)); is_local(state->at);
         copy_bytes(state, name_length(state->at)))
        TRY(expand_enclosed(state, LOCAL_MACRO));
    const size_t end = start + name_length(state->out->bytes + start);
    char *rest = or_exit(strdup(state->out->bytes + end));
    shorten(state->out, end);
    const fereg_status status = replace_name(state, GLOBAL_MACRO, start, start);
    append_text(state->out, rest);
    free(rest);
    return status;
}

static fereg_status expand_until(expansion *state, char closer) {
    const char special[] = {'`', '$', '\\', closer, '\0'};
    for (;;) {
        copy_bytes(state, strcspn(state->at, special));
        if (!*state->at || *state->at == closer)
            return FEREG_OK;
        if (is_local(state->at)) {
            TRY(expand_enclosed(state, LOCAL_MACRO));
        } else if (strncmp(state->at, "${", 2) == 0) {
            TRY(expand_enclosed(state, GLOBAL_MACRO));
        } else if (is_bare_global(state->at)) {
            TRY(expand_bare_global(state));
        } else {
            state->at += strncmp(state->at, "\\$", 2) == 0;
            copy_bytes(state, 1);
        }
    }
}

fereg_status expand_macros(const macro_table *macros, const char *text, string *out, fereg_error *error) {
    shorten(out, 0);
    return expand_until(&(expansion){.macros = macros, .at = text, .out = out, .error = error}, '\0');
}
