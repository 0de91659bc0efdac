#include "lists.h"

#include "../common.h"
#include "numbers.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ITEMS = 1000000, MAX_WORK = 1 << 28 };

static fereg_status check_room(const item_list *list, double further_items, fereg_error *error) {
    if ((double)list->count + further_items > MAX_ITEMS)
        return FAIL(error, FEREG_BAD_USAGE, "the list of this loop has over a million items");
    if (list->work + list->items.length > MAX_WORK)
        return FAIL(error, FEREG_BAD_USAGE, "the list of this loop is too long");
    return FEREG_OK;
}

static void end_item(item_list *list) {
    append_bytes(&list->items, "", 1);
    list->count++;
}

/* ---- Words ---- */

/* Compound quotes nest. NULL if they are not closed. */
static const char *find_compound_end(const char *inside) {
    for (int depth = 1; *inside; inside++) {
        if (strncmp(inside, "`\"", 2) == 0) {
            depth++;
            inside++;
        } else if (strncmp(inside, "\"'", 2) == 0 && --depth == 0) {
            return inside;
        }
    }
    return NULL;
}

bool take_quoted(const char **at, string *out) {
    const char *inside = *at;
    const bool is_compound = take_text(&inside, "`\"");
    if (!is_compound && !take_text(&inside, "\""))
        return false;
    const char *end = is_compound ? find_compound_end(inside) : strchr(inside, '"');
    if (!end)
        return false;
    append_bytes(out, inside, (size_t)(end - inside));
    *at = end + 1 + is_compound;
    return true;
}

fereg_status list_words(const char *text, item_list *list, fereg_error *error) {
    for (text = skip_blanks(text); *text; text = skip_blanks(text)) {
        TRY(check_room(list, 1, error));
        if (*text != '"' && strncmp(text, "`\"", 2) != 0) {
            const size_t length = strcspn(text, " \t");
            append_bytes(&list->items, text, length);
            text += length;
        } else if (!take_quoted(&text, &list->items)) {
            return FAIL(error, FEREG_BAD_USAGE, "a quote is not closed");
        }
        end_item(list);
    }
    return FEREG_OK;
}

/* ---- Numbers ---- */

static fereg_status add_range(const char **at, bool counts_down, item_list *list, fereg_error *error) {
    const char *start = skip_blanks(*at);
    number_range range;
    if (!take_range(at, counts_down, &range) || (**at && !strchr(" \t,", **at)))
        return FAIL(error, FEREG_BAD_USAGE, "expected numbers such as 1/5 or 2012(3)2018, not '%.60s'",
                    start);
    TRY(check_room(list, range.count, error));
    for (size_t i = 0; i < (size_t)range.count; i++) {
        append_number(&list->items, range_member(&range, i));
        end_item(list);
    }
    return FEREG_OK;
}

fereg_status list_numbers(const char *text, item_list *list, fereg_error *error) {
    do {
        TRY(add_range(&text, true, list, error));
        take_text(&text, ",");
    } while (*skip_blanks(text));
    return FEREG_OK;
}

fereg_status list_range(const char *text, item_list *list, fereg_error *error) {
    TRY(add_range(&text, false, list, error));
    if (*skip_blanks(text))
        return FAIL(error, FEREG_BAD_USAGE,
                    "forvalues takes one range; for several, use foreach ... of numlist");
    return FEREG_OK;
}

/* ---- Columns ---- */

typedef struct {
    const fereg_session *data;
    item_list *list;
    string name; /* the last that was taken */
    fereg_error *error;
} column_search;

static const char *column_name(const column_search *search, size_t column) {
    return fereg_session_column(search->data, column).name;
}

static fereg_status add_column(column_search *search, size_t column) {
    TRY(check_room(search->list, 1, search->error));
    append_text(&search->list->items, column_name(search, column));
    end_item(search->list);
    return FEREG_OK;
}

static fereg_status take_column_name(column_search *search, const char **at) {
    *at = skip_blanks(*at);
    const size_t length = strcspn(*at, " \t-");
    if (length == 0)
        return FAIL(search->error, FEREG_BAD_USAGE, "expected the name of a column in the varlist");
    shorten(&search->name, 0);
    append_bytes(&search->name, *at, length);
    *at += length;
    search->list->work += (length + 16) * fereg_session_column_count(search->data);
    return check_room(search->list, 0, search->error);
}

/* The column of that name, or else the only one whose name begins so. */
static fereg_status find_column(const column_search *search, size_t *found) {
    size_t matches = 0;
    for (size_t i = 0; column_name(search, i); i++) {
        if (strncmp(column_name(search, i), search->name.bytes, search->name.length) != 0)
            continue;
        *found = i;
        if (!column_name(search, i)[search->name.length])
            return FEREG_OK;
        matches++;
    }
    if (matches == 1)
        return FEREG_OK;
    return FAIL(search->error, FEREG_BAD_USAGE, "there is no column '%.80s'%s", search->name.bytes,
                matches > 1 ? ", and it is short for several" : "");
}

/* Stata's ~ is a * that must match one column only. */
static fereg_status add_matches(column_search *search) {
    char *pattern = or_exit(strdup(strcmp(search->name.bytes, "_all") == 0 ? "*" : search->name.bytes));
    for (char *tilde = pattern; (tilde = strchr(tilde, '~'));)
        *tilde = '*';
    const size_t before = search->list->count;
    fereg_status status = FEREG_OK;
    for (size_t i = 0; status == FEREG_OK && column_name(search, i); i++)
        if (fnmatch(pattern, column_name(search, i), FNM_NOESCAPE) == 0)
            status = add_column(search, i);
    free(pattern);
    const size_t matches = search->list->count - before;
    if (status == FEREG_OK && (matches == 0 || (matches > 1 && strchr(search->name.bytes, '~'))))
        return FAIL(search->error, FEREG_BAD_USAGE, "%s column matches %.80s",
                    matches ? "more than one" : "no", search->name.bytes);
    return status;
}

static fereg_status add_columns(column_search *search, const char **at) {
    TRY(take_column_name(search, at));
    if (strpbrk(search->name.bytes, "*?~") || strcmp(search->name.bytes, "_all") == 0)
        return add_matches(search);
    size_t first = 0;
    TRY(find_column(search, &first));
    size_t last = first;
    if (take_text(at, "-")) {
        TRY(take_column_name(search, at));
        TRY(find_column(search, &last));
    }
    if (last < first)
        return FAIL(search->error, FEREG_BAD_USAGE,
                    "'%.80s' comes after '%.80s' in the file, so they are no range",
                    column_name(search, first), column_name(search, last));
    for (size_t i = first; i <= last; i++)
        TRY(add_column(search, i));
    return FEREG_OK;
}

fereg_status list_variables(const char *text, const fereg_session *data, item_list *list,
                            fereg_error *error) {
    column_search search = {.data = data, .list = list, .error = error};
    fereg_status status;
    do
        status = add_columns(&search, &text);
    while (status == FEREG_OK && *skip_blanks(text));
    free(search.name.bytes);
    return status;
}
