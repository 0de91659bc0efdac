#include "base/text/unicode.h"

#include <assert.h>
#include <iconv.h>
#include <pthread.h>
#include <stdlib.h>
#include <utf8proc.h>

enum { NO_BREAK_SPACE = 0xa0, NARROW_NO_BREAK_SPACE = 0x202f, FIRST_COMBINING_MARK = 0x300 };

char *write_utf8(char *out, uint32_t character) {
    return out + utf8proc_encode_char((int32_t)character, (uint8_t *)out);
}

/* What iconv makes of each byte from 0x80 on: asked once, as a converter is too slow to open for each cell.
 */
static uint32_t windows_1252[128];

static void learn_windows_1252(void) {
    iconv_t converter = iconv_open("WCHAR_T", "WINDOWS-1252");
    const bool is_open = (intptr_t)converter != -1;
    for (uint32_t i = 0; i < 128; i++) {
        char byte = (char)(0x80 + i), *from = &byte, *to = (char *)&windows_1252[i];
        windows_1252[i] = 0x80 + i; /* five bytes have no meaning */
        if (is_open)
            iconv(converter, &from, &(size_t){1}, &to, &(size_t){sizeof *windows_1252});
    }
    if (is_open)
        iconv_close(converter);
}

uint32_t take_character(span *text) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    assert(text->length > 0);
    const unsigned char first = (unsigned char)text->at[0];
    int32_t character = first;
    const ptrdiff_t length =
        first < 0x80 ? 1 : utf8proc_iterate((const uint8_t *)text->at, (ptrdiff_t)text->length, &character);
    *text = span_after(*text, length > 0 ? (size_t)length : 1);
    if (length > 0)
        return (uint32_t)character;
    pthread_once(&once, learn_windows_1252);
    return windows_1252[first - 0x80];
}

/* False for nearly all characters, which spares most texts the cost of normalising. */
static bool may_change_in_composing(uint32_t character) {
    if (character < FIRST_COMBINING_MARK)
        return false;
    const utf8proc_property_t *facts = utf8proc_get_property((int32_t)character);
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

char *write_clean_text(char *out, span text) {
    char *end = out;
    bool is_composed = true;
    while (text.length > 0) {
        const uint32_t next = take_character(&text);
        if (next > 0 && next < 0x80)
            *end++ = (char)next;
        else if (next == NO_BREAK_SPACE || next == NARROW_NO_BREAK_SPACE)
            *end++ = ' ';
        else
            end = write_utf8(end, next ? next : REPLACEMENT_CHARACTER);
        is_composed = is_composed && !may_change_in_composing(next);
    }
    *end = '\0';
    return is_composed ? end : compose(out, end);
}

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
