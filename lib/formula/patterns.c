/* Patterns that stand for several of a file's columns, in the file's order: regex() in a formula, and the
 * wildcards x* and ranges a-b of a Stata line. */
#include "formula/grammar.h"

#include <fnmatch.h>
#include <regex.h>
#include <string.h>

static text_list stand_in(parser *in, model_draft *draft, const char *pattern) {
    const char **name = scratch_memory(in, 1, sizeof *name);
    *name = pattern;
    draft->needs_columns = true;
    return (text_list){name, 1};
}

static text_list at_least_one(parser *in, text_list found, const char *pattern, int offset) {
    if (found.count == 0)
        fail_at(in, offset, "no column matches %.100s", pattern);
    return found;
}

text_list columns_matching_glob(parser *in, model_draft *draft, const char *glob, int offset) {
    const text_list *all = draft->columns;
    if (!all)
        return stand_in(in, draft, glob);
    const char **names = scratch_memory(in, all->count, sizeof *names);
    size_t count = 0;
    for (size_t i = 0; i < all->count; i++)
        if (*all->texts[i] && fnmatch(glob, all->texts[i], 0) == 0)
            names[count++] = all->texts[i];
    return at_least_one(in, (text_list){names, count}, glob, offset);
}

text_list columns_matching_regex(parser *in, model_draft *draft, const char *regex, int offset) {
    const text_list all = draft->columns ? *draft->columns : (text_list){0};
    const char **names = scratch_memory(in, all.count, sizeof *names);
    const bool is_negated = *regex == '!';
    regex_t compiled;
    if (regcomp(&compiled, regex + is_negated, REG_EXTENDED | REG_NOSUB) != 0)
        fail_at(in, offset, "this is no extended regular expression");
    size_t count = 0;
    for (size_t i = 0; i < all.count; i++)
        if (*all.texts[i] && (regexec(&compiled, all.texts[i], 0, NULL, 0) == 0) != is_negated)
            names[count++] = all.texts[i];
    regfree(&compiled);
    return draft->columns ? at_least_one(in, (text_list){names, count}, regex, offset)
                          : stand_in(in, draft, regex);
}

static size_t place_of(parser *in, const text_list *all, const char *name, int offset) {
    for (size_t i = 0; i < all->count; i++)
        if (strcmp(all->texts[i], name) == 0)
            return i;
    fail_at(in, offset, "there is no column %.100s", name);
}

text_list columns_between(parser *in, model_draft *draft, const char *first, const char *last, int offset) {
    const text_list *all = draft->columns;
    if (!all)
        return stand_in(in, draft, first);
    const size_t from = place_of(in, all, first, offset), to = place_of(in, all, last, offset);
    if (to < from)
        fail_at(in, offset, "%.100s comes after %.100s in the file", first, last);
    return (text_list){all->texts + from, to - from + 1};
}
