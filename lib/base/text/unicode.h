/* Text as UTF-8, in one spelling: normal form C, in which accents are joined to their letters. Text that is
 * valid UTF-8 is taken as that, and any other is converted by iconv from one stated encoding. Nothing here
 * guesses among encodings, or depends on the locale. */
#ifndef FEREG_BASE_TEXT_UNICODE_H
#define FEREG_BASE_TEXT_UNICODE_H

#include "base/text/buffer.h"

#include <stdint.h>

enum { REPLACEMENT_CHARACTER = 0xfffd, MAX_UTF8_BYTES = 4 };

/* Returns the address after the character. */
char *write_utf8(char *out, uint32_t character);

/* Takes a character off a span that is not empty. A byte that is not UTF-8 gives REPLACEMENT_CHARACTER. */
uint32_t take_character(span *text);

#define ASSUMED_ENCODING "Windows-1252"

bool is_known_encoding(const char *name);

/* Serves one thread. Set the first two fields and leave the others zero; iconv is opened at first need. */
typedef struct {
    const char *encoding; /* of text that is not UTF-8; NULL for ASSUMED_ENCODING */
    bool keeps_spelling;  /* otherwise the text gets normal form C, and no-break spaces become plain */
    void *converter;
    buffer converted;
} text_decoder;

typedef enum { TEXT_WAS_UTF8, TEXT_CONVERTED, TEXT_UNDECODABLE, TEXT_NO_MEMORY } text_outcome;

/* Replaces the bytes of `out` with the text as terminated UTF-8. An undecodable text is written too, with its
 * bad bytes as in %81, so that texts which differ stay apart. */
text_outcome decode_text(text_decoder *decoder, span text, buffer *out);
void text_decoder_close(text_decoder *decoder);

/* As decode_text with a zeroed decoder, for what users type. `out` holds 3 * text.length + 1 bytes. Returns
 * the address of the terminator. */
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
