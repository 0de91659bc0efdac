/* Splits text into lines of words, as a shell would: quotes, backslashes and comments, but no expansions. */
#ifndef FEREG_CMD_WORDS_H
#define FEREG_CMD_WORDS_H

#include "text/buffer.h"

typedef struct {
    span rest;
    int line; /* of `rest`, from 1 */
} word_reader;

typedef enum { GOT_WORD, END_OF_LINE, OPEN_QUOTE } word_outcome;

/* Writes the line's next word, terminated, to `word`, which has room for what is left of the text. At the end
 * of a line, moves to the next. */
word_outcome read_word(word_reader *reader, char *word);

#endif
