#include "base/text/unicode.h"

#include <assert.h>
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

enum { NO_BREAK_SPACE = 0xa0, NARROW_NO_BREAK_SPACE = 0x202f, FIRST_COMBINING_MARK = 0x300 };

char *write_utf8(char *out, uint32_t character) {
    return out + utf8proc_encode_char((int32_t)character, (uint8_t *)out);
}

/* Takes a character off a span that is not empty. Gives -1, and takes one byte, where it is not UTF-8. */
static int32_t take_utf8(span *text) {
    assert(text->length > 0);
    int32_t character = (unsigned char)text->at[0];
    const ptrdiff_t length =
        character < 0x80 ? 1
                         : utf8proc_iterate((const uint8_t *)text->at, (ptrdiff_t)text->length, &character);
    *text = span_after(*text, length > 0 ? (size_t)length : 1);
    return length > 0 ? character : -1;
}

uint32_t take_character(span *text) {
    const int32_t character = take_utf8(text);
    return character < 0 ? REPLACEMENT_CHARACTER : (uint32_t)character;
}

/* ---- One spelling ---- */

/* False for nearly all characters, which spares most texts the cost of normalising. */
static bool may_change_in_composing(int32_t character) {
    if (character < FIRST_COMBINING_MARK)
        return false;
    const utf8proc_property_t *facts = utf8proc_get_property(character);
    return facts->category == UTF8PROC_CATEGORY_MN || facts->category == UTF8PROC_CATEGORY_MC ||
           facts->boundclass == UTF8PROC_BOUNDCLASS_V || facts->boundclass == UTF8PROC_BOUNDCLASS_T ||
           (facts->decomp_seqindex != UINT16_MAX && facts->decomp_type == 0);
}

/* Normal form C is at most three times as long as its source. Without memory for it, the text stays. */
static char *compose(char *text, char *end) {
    char *composed = (char *)utf8proc_NFC((const uint8_t *)text);
    if (composed)
        end = stpcpy(text, composed);
    free(composed);
    return end;
}

typedef struct {
    bool keeps_spelling;
    bool escapes_bad_bytes; /* otherwise they make write_normalised give NULL */
} normal_form;

/* `out` holds 3 * text.length + 1 bytes. Gives the address of the terminator. */
static char *write_normalised(char *out, span text, normal_form form) {
    char *end = out;
    bool is_composed = true;
    while (text.length > 0) {
        const int32_t next = take_utf8(&text);
        if (next > 0 && next < 0x80)
            *end++ = (char)next;
        else if (next < 0 && !form.escapes_bad_bytes)
            return NULL;
        else if (next < 0)
            end += snprintf(end, sizeof "%FF", "%%%02X", (unsigned char)text.at[-1]);
        else if ((next == NO_BREAK_SPACE || next == NARROW_NO_BREAK_SPACE) && !form.keeps_spelling)
            *end++ = ' ';
        else
            end = write_utf8(end, next > 0 ? (uint32_t)next : REPLACEMENT_CHARACTER);
        is_composed = is_composed && !may_change_in_composing(next);
    }
    *end = '\0';
    return is_composed || form.keeps_spelling ? end : compose(out, end);
}

/* ---- Other encodings ---- */

/* NULL if iconv does not know the encoding. */
static iconv_t open_converter(const char *encoding) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    return (intptr_t)converter == -1 ? NULL : converter;
}

/* To iconv, an empty name is the locale's encoding, and a suffix such as //IGNORE drops bytes. */
bool is_known_encoding(const char *name) {
    iconv_t converter = *name && !strchr(name, '/') ? open_converter(name) : NULL;
    return converter && iconv_close(converter) == 0;
}

/* Replaces the text with its conversion, which lies in the decoder's buffer. From a byte that cannot be
 * converted on, the text stays as it is. */
static text_outcome convert(text_decoder *decoder, span *text) {
    enum { MOST_BYTES_FROM_ONE = 12 }; /* TSCII has bytes that stand for four characters */
    if (!decoder->converter)
        decoder->converter = open_converter(decoder->encoding ? decoder->encoding : ASSUMED_ENCODING);
    if (!decoder->converter)
        return TEXT_UNDECODABLE;
    size_t left = text->length, room = MOST_BYTES_FROM_ONE * left;
    if (!buffer_reserve(&decoder->converted, room + left))
        return TEXT_NO_MEMORY;
    char *from = (char *)text->at, *to = decoder->converted.bytes;
    iconv(decoder->converter, &from, &left, &to, &room);
    iconv(decoder->converter, NULL, NULL, &to, &room); /* some encodings hold a letter back for its accent */
    memcpy(to, from, left);
    *text = span_between(decoder->converted.bytes, to + left);
    return left == 0 ? TEXT_CONVERTED : TEXT_UNDECODABLE;
}

text_outcome decode_text(text_decoder *decoder, span text, buffer *out) {
    text_outcome outcome = TEXT_WAS_UTF8;
    if (!buffer_reserve(out, 3 * text.length + 1))
        return TEXT_NO_MEMORY;
    const char *end = write_normalised(out->bytes, text, (normal_form){decoder->keeps_spelling, false});
    if (!end) {
        outcome = convert(decoder, &text);
        if (outcome == TEXT_NO_MEMORY || !buffer_reserve(out, 3 * text.length + 1))
            return TEXT_NO_MEMORY;
        end = write_normalised(out->bytes, text, (normal_form){decoder->keeps_spelling, true});
    }
    out->size = (size_t)(end - out->bytes);
    return outcome;
}

void text_decoder_close(text_decoder *decoder) {
    if (decoder->converter)
        iconv_close(decoder->converter);
    decoder->converter = NULL;
    buffer_free(&decoder->converted);
}

/* A byte of Windows-1252 is at most three of UTF-8, and normalising makes those no longer. */
char *write_clean_text(char *out, span text) {
    char *end = write_normalised(out, text, (normal_form){0});
    if (end)
        return end;
    text_decoder decoder = {0};
    convert(&decoder, &text);
    end = write_normalised(out, text, (normal_form){.escapes_bad_bytes = true});
    text_decoder_close(&decoder);
    return end;
}

/* ---- Comparing and quoting ---- */

uint32_t fold_case(uint32_t character) {
    if (character < 0x80)
        return character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character;
    int32_t plain = (int32_t)character;
    if (utf8proc_get_property(plain)->decomp_type == UTF8PROC_DECOMP_TYPE_WIDE)
        utf8proc_decompose_char(plain, &plain, 1, UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT, NULL);
    return (uint32_t)utf8proc_tolower(utf8proc_toupper(plain)); /* by way of the capital, so that ς is σ */
}

bool equal_ignoring_case(span a, span b) {
    while (a.length > 0 && b.length > 0)
        if (fold_case(take_character(&a)) != fold_case(take_character(&b)))
            return false;
    return a.length == b.length;
}

excerpt excerpt_of(span text) {
    enum { SHOWN_BYTES = 60 };
    excerpt shown;
    span rest = text;
    while (rest.length > 0 && rest.at - text.at + MAX_UTF8_BYTES <= SHOWN_BYTES)
        take_character(&rest);
    char *end = write_clean_text(shown.text, span_between(text.at, rest.at));
    if (rest.length > 0)
        memcpy(end, "...", sizeof "...");
    return shown;
}
