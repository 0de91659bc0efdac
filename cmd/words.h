/* Splits text into lines of words, as a shell would: quotes, backslashes and comments, but no expansions. */
#ifndef FEREG_CMD_WORDS_H
#define FEREG_CMD_WORDS_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *rest;
    int line; /* of `rest`, from 1 */
} word_reader;

typedef enum { GOT_WORD, END_OF_LINE, OPEN_QUOTE } word_outcome;

/* Writes the line's next word, terminated, to `word`, which has room for what is left of the text. At the end
 * of a line, moves to the next. */
word_outcome read_word(word_reader *reader, char *word);

/* Writes the start of a line, up to its first option, to `formula` as it stands, so that its quotes and `#`
 * keep their meaning. Does so for a Stata line, and with `takes_any` for all that begins with no quote,
 * comment or option; otherwise reads nothing, and is false. */
bool read_bare_formula(word_reader *reader, bool takes_any, char *formula);

/* Whether the next line belongs to this one, which has no newline: by a backslash, or Stata's three slashes.
 */
bool is_continued(const char *line, size_t length);

#endif
