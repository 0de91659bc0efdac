/* Small tools for the text of a batch: a string that grows, and a cursor that takes words from one. */
#ifndef FEREG_CMD_BATCH_TEXT_H
#define FEREG_CMD_BATCH_TEXT_H

#include <stdbool.h>
#include <stddef.h>

/* It starts as {0}. Once anything has been appended, even no bytes, `bytes` is terminated. */
typedef struct {
    char *bytes;
    size_t length, capacity;
} string;

void append_bytes(string *to, const char *bytes, size_t count);
void append_text(string *to, const char *text);
void shorten(string *text, size_t length);
void trim_end(string *text);

/* Gives the array with room for one more item than the `count` that it holds. */
void *with_room(void *items, size_t count, size_t item_size);

const char *skip_blanks(const char *at);

/* The bytes of the name that begins here: letters, digits, underscores and all beyond ASCII. */
size_t name_length(const char *at);

/* These pass over blanks and then take what is asked for, or else leave the cursor where it was. A keyword's
 * capitals are its shortest abbreviation, as in "FORValues". */
bool take_text(const char **at, const char *text);
bool take_keyword(const char **at, const char *keyword);

/* From malloc, or NULL if no name comes next. */
char *take_name(const char **at);

#endif
