#include "report/text.h"

#include "base/text/unicode.h"
#include "fereg.h"

#include <stdlib.h>
#include <utf8proc.h>

static bool is_control(uint32_t character) {
    return character < ' ' || (character >= 0x7f && character < 0xa0);
}

void put_character(FILE *out, uint32_t character, escaper escape) {
    char bytes[MAX_UTF8_BYTES];
    if (escape && escape(out, character))
        return;
    if (character >= ' ' && character < 0x7f)
        putc_unlocked((int)character, out);
    else
        fwrite(bytes, 1, (size_t)(write_utf8(bytes, is_control(character) ? ' ' : character) - bytes), out);
}

void put_escaped(FILE *out, const char *text, escaper escape) {
    for (span rest = span_of(text); rest.length > 0;)
        put_character(out, take_character(&rest), escape);
}

bool escape_markup(FILE *out, uint32_t character) {
    const char *entity = character == '<'   ? "&lt;"
                         : character == '>' ? "&gt;"
                         : character == '&' ? "&amp;"
                                            : NULL;
    if (entity)
        return fputs(entity, out) != EOF;
    const bool is_forbidden = character == 0xfffe || character == 0xffff;
    return character >= 0xa0 && fprintf(out, "&#%u;", is_forbidden ? REPLACEMENT_CHARACTER : character) != 0;
}

int display_width(span text) {
    int width = 0;
    while (text.length > 0) {
        const uint32_t character = take_character(&text);
        width += is_control(character) ? 1 : utf8proc_charwidth((utf8proc_int32_t)character);
    }
    return width;
}

int fereg_text_width(const char *text, size_t length) {
    return display_width((span){text, length});
}

char *fereg_printable(const char *text) {
    char *printable = NULL;
    size_t size;
    FILE *out = open_memstream(&printable, &size);
    if (!out)
        return NULL;
    put_escaped(out, text, NULL);
    const bool is_whole = !ferror(out);
    if (fclose(out) == 0 && is_whole)
        return printable;
    free(printable);
    return NULL;
}
