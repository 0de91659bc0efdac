/* UTF-16, which Excel calls Unicode text, to UTF-8. */
#include "io/bytes/decoder.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>

/* NULL if this is not UTF-16. Without a byte-order mark, the sign is a start in ASCII: every other byte
 * zero. */
static const char *utf16_encoding(span head) {
    if (take_prefix(&head, "\xff\xfe"))
        return "UTF-16LE";
    if (take_prefix(&head, "\xfe\xff"))
        return "UTF-16BE";
    if (head.length < DECODER_HEAD_BYTES)
        return NULL;
    const int high_byte = head.at[0] != '\0';
    for (int i = 0; i < DECODER_HEAD_BYTES; i++)
        if ((head.at[i] == '\0') != (i % 2 == high_byte))
            return NULL;
    return high_byte ? "UTF-16LE" : "UTF-16BE";
}

static bool is_utf16(span head) {
    return utf16_encoding(head) != NULL;
}

static void *start_utf16(span head, int threads) {
    iconv_t converter = iconv_open("UTF-8", utf16_encoding(head));
    (void)threads;
    return (intptr_t)converter == -1 ? NULL : converter;
}

static decoding decode_utf16(void *state, span *input, buffer *output) {
    char *from = (char *)input->at, *to = output->bytes + output->size;
    size_t left = input->length, room = output->capacity - output->size;
    const bool is_whole = iconv(state, &from, &left, &to, &room) != (size_t)-1;
    const bool skips = !is_whole && errno == EILSEQ && room > 0;
    if (skips) /* half of a surrogate pair, as in a text that was cut, becomes a byte that is not UTF-8 either
                */
        *to = '\x81';
    *input = span_after((span){from, left}, skips ? 2 : 0);
    output->size = output->capacity - room + skips;
    return is_whole ? DECODED_WHOLE : DECODED_PARTWAY;
}

static void end_utf16(void *state) {
    iconv_close(state);
}

const decoder UTF16_DECODER = {"UTF-16", is_utf16, start_utf16, decode_utf16, .end = end_utf16};
