/* The lists over which foreach and forvalues run. */
#ifndef FEREG_CMD_BATCH_LISTS_H
#define FEREG_CMD_BATCH_LISTS_H

#include "fereg.h"
#include "text.h"

/* It starts as {0}. Each of the calls below adds to it, and fails rather than let it grow without bound. */
typedef struct {
    string items; /* one after another, each terminated */
    size_t count;
    size_t work; /* the bytes that were compared to make it */
} item_list;

/* Words, of which one in quotes may hold blanks or be empty. */
fereg_status list_words(const char *text, item_list *list, fereg_error *error);

/* Stata's list of numbers, and the single range of forvalues. */
fereg_status list_numbers(const char *text, item_list *list, fereg_error *error);
fereg_status list_range(const char *text, item_list *list, fereg_error *error);

/* The columns for Stata's names, abbreviations, patterns and ranges such as `price-sales`. */
fereg_status list_variables(const char *text, const fereg_session *data, item_list *list, fereg_error *error);

/* Takes a text that is enclosed in "these" or `"these"' quotes, and appends what they enclose. */
bool take_quoted(const char **at, string *out);

#endif
