/* Patterns that stand for several of a file's columns, in the file's order: regex() in a formula, and the
 * wildcards x* and ranges a-b of a Stata line. */
#include "formula/grammar.h"

#include <fnmatch.h>
#include <regex.h>
#include <string.h>

static name_list stand_in(parser *in, model_draft *draft, const char *pattern) {
    const char **name = scratch_memory(in, 1, sizeof *name);
    *name = pattern;
    draft->needs_columns = true;
    return (name_list){1, name};
}

static name_list at_least_one(parser *in, name_list found, const char *pattern, int offset) {
    if (found.count == 0)
        fail_at(in, offset, "no column matches %.100s", pattern);
    return found;
}

name_list columns_matching_glob(parser *in, model_draft *draft, const char *glob, int offset) {
    const name_list *all = draft->columns;
    if (!all)
        return stand_in(in, draft, glob);
    const char **names = scratch_memory(in, (size_t)all->count, sizeof *names);
    int count = 0;
    for (int i = 0; i < all->count; i++)
        if (*all->names[i] && fnmatch(glob, all->names[i], 0) == 0)
            names[count++] = all->names[i];
    return at_least_one(in, (name_list){count, names}, glob, offset);
}

name_list columns_matching_regex(parser *in, model_draft *draft, const char *regex, int offset) {
    const name_list all = draft->columns ? *draft->columns : (name_list){0};
    const char **names = scratch_memory(in, (size_t)all.count, sizeof *names);
    const bool is_negated = *regex == '!';
    regex_t compiled;
    if (regcomp(&compiled, regex + is_negated, REG_EXTENDED | REG_NOSUB) != 0)
        fail_at(in, offset, "this is no extended regular expression");
    int count = 0;
    for (int i = 0; i < all.count; i++)
        if (*all.names[i] && (regexec(&compiled, all.names[i], 0, NULL, 0) == 0) != is_negated)
            names[count++] = all.names[i];
    regfree(&compiled);
    return draft->columns ? at_least_one(in, (name_list){count, names}, regex, offset)
                          : stand_in(in, draft, regex);
}

static int place_of(parser *in, const name_list *all, const char *name, int offset) {
    for (int i = 0; i < all->count; i++)
        if (strcmp(all->names[i], name) == 0)
            return i;
    fail_at(in, offset, "there is no column %.100s", name);
}

name_list columns_between(parser *in, model_draft *draft, const char *first, const char *last, int offset) {
    const name_list *all = draft->columns;
    if (!all)
        return stand_in(in, draft, first);
    const int from = place_of(in, all, first, offset), to = place_of(in, all, last, offset);
    if (to < from)
        fail_at(in, offset, "%.100s comes after %.100s in the file", first, last);
    return (name_list){to - from + 1, all->names + from};
}
