/* Text of unknown encoding as UTF-8, in one spelling. Nothing here depends on the locale. */
#ifndef FEREG_BASE_TEXT_UNICODE_H
#define FEREG_BASE_TEXT_UNICODE_H

#include "base/text/buffer.h"

#include <stdint.h>

enum { REPLACEMENT_CHARACTER = 0xfffd, MAX_UTF8_BYTES = 4 };

/* Returns the address after the character. */
char *write_utf8(char *out, uint32_t character);

/* Takes a character off a span that is not empty. A byte that begins no UTF-8 sequence is read as
 * Windows-1252, of which Latin-1's letters are a part. */
uint32_t take_character(span *text);

/* Writes text as terminated UTF-8, in normal form C (accents are joined to their letters), with no-break
 * spaces made plain. `out` holds 3 * text.length + 1 bytes. Returns the address of the terminator. */
char *write_clean_text(char *out, span text);

/* One character for all cases of a letter; full-width forms become ASCII. */
uint32_t fold_case(uint32_t character);
bool equal_ignoring_case(span a, span b);

/* The start of a text of any length, for a message. */
typedef struct {
    char text[192];
} excerpt;
excerpt excerpt_of(span text);

#endif
