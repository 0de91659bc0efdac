#include "text.h"

#include "text/unicode.h"

void put_escaped(FILE *out, const char *text, escaper escape) {
    for (span rest = span_of(text); rest.length > 0;) {
        const uint32_t character = take_character(&rest);
        const bool is_control = character < ' ' || (character >= 0x7f && character < 0xa0);
        char bytes[MAX_UTF8_BYTES];
        if (!escape || !escape(out, character))
            fwrite(bytes, 1, (size_t)(write_utf8(bytes, is_control ? ' ' : character) - bytes), out);
    }
}

/* East Asian scripts, their full-width forms and emoji. */
static bool is_wide(uint32_t character) {
    return (character >= 0x2e80 && character < 0xd7b0) || (character >= 0xff01 && character <= 0xff60) ||
           character >= 0x1f300;
}

int display_width(span text) {
    int width = 0;
    while (text.length > 0) {
        const uint32_t character = take_character(&text);
        const bool is_accent = character >= 0x300 && character < 0x370;
        width += is_accent ? 0 : 1 + is_wide(character);
    }
    return width;
}
