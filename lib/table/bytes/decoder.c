#include "table/bytes/decoder.h"

#include "base/numbers.h"
#include "text/unicode.h"

#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

/* ---- gzip, of one member or several ---- */

typedef struct {
    z_stream stream;
    bool between_members;
} gzip_state;

static bool is_gzip(span head) {
    return take_prefix(&head, "\x1f\x8b");
}

static void *start_gzip(span head) {
    (void)head;
    gzip_state *gzip = calloc(1, sizeof *gzip);
    if (gzip && inflateInit2(&gzip->stream, MAX_WBITS + 16) == Z_OK)
        return gzip;
    free(gzip);
    return NULL;
}

static decoding decode_gzip(void *state, span *input, buffer *output) {
    gzip_state *gzip = state;
    z_stream *stream = &gzip->stream;
    if (gzip->between_members) {
        while (input->length > 0 && *input->at == '\0') /* tapes pad with zeros */
            *input = span_after(*input, 1);
        if (input->length == 0)
            return DECODED_WHOLE;
        inflateReset(stream);
    }
    stream->next_in = (const Bytef *)input->at;
    stream->avail_in = (uInt)input->length;
    stream->next_out = (Bytef *)output->bytes + output->size;
    stream->avail_out = (uInt)(output->capacity - output->size);
    int outcome = inflate(stream, Z_NO_FLUSH);
    *input = span_after(*input, input->length - stream->avail_in);
    output->size = output->capacity - stream->avail_out;
    gzip->between_members = outcome == Z_STREAM_END;
    if (outcome == Z_OK || outcome == Z_BUF_ERROR)
        return DECODED_PARTWAY;
    return outcome == Z_STREAM_END  ? DECODED_WHOLE
           : outcome == Z_MEM_ERROR ? DECODED_NO_MEMORY
                                    : DECODED_DAMAGED;
}

static void end_gzip(void *state) {
    inflateEnd(&((gzip_state *)state)->stream);
    free(state);
}

/* ---- zstd ---- */

/* Parallel compressors begin with a skippable frame. */
static bool is_zstd(span head) {
    return take_prefix(&head, "\x28\xb5\x2f\xfd") || take_prefix(&head, "\x50\x2a\x4d\x18");
}

static void *start_zstd(span head) {
    (void)head;
    ZSTD_DCtx *state = ZSTD_createDCtx();
    if (state) /* for files packed with --long */
        ZSTD_DCtx_setParameter(state, ZSTD_d_windowLogMax,
                               ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
    return state;
}

static decoding decode_zstd(void *state, span *input, buffer *output) {
    ZSTD_inBuffer from = {input->at, input->length, 0};
    ZSTD_outBuffer to = {output->bytes, output->capacity, output->size};
    size_t outcome = ZSTD_decompressStream(state, &to, &from);
    *input = span_after(*input, from.pos);
    output->size = to.pos;
    if (ZSTD_isError(outcome))
        return ZSTD_getErrorCode(outcome) == ZSTD_error_memory_allocation ? DECODED_NO_MEMORY
                                                                          : DECODED_DAMAGED;
    return outcome == 0 ? DECODED_WHOLE : DECODED_PARTWAY;
}

static void end_zstd(void *state) {
    ZSTD_freeDCtx(state);
}

/* ---- UTF-16 ---- */

/* Where in a unit the high byte is, or -1 if this is not UTF-16. Without a byte-order mark, the sign is a
 * start in ASCII: every other byte zero. */
static int high_byte_of_utf16(span head) {
    if (take_prefix(&head, "\xff\xfe"))
        return 1;
    if (take_prefix(&head, "\xfe\xff"))
        return 0;
    if (head.length < DECODER_HEAD_BYTES)
        return -1;
    int high = head.at[0] != '\0';
    for (int i = 0; i < DECODER_HEAD_BYTES; i++)
        if ((head.at[i] == '\0') != (i % 2 == high))
            return -1;
    return high;
}

static bool is_utf16(span head) {
    return high_byte_of_utf16(head) >= 0;
}

static void *start_utf16(span head) {
    int *high_byte = malloc(sizeof *high_byte);
    if (high_byte)
        *high_byte = high_byte_of_utf16(head);
    return high_byte;
}

static uint32_t unit_at(const char *at, int high_byte) {
    return (uint32_t)(unsigned char)at[high_byte] << 8 | (unsigned char)at[1 - high_byte];
}

static decoding decode_utf16(void *state, span *input, buffer *output) {
    enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATES = 0x400 };
    int high_byte = *(int *)state;
    while (input->length >= 2 && output->capacity - output->size >= MAX_UTF8_BYTES) {
        uint32_t character = unit_at(input->at, high_byte);
        size_t length = character - HIGH_SURROGATE < SURROGATES ? 4 : 2;
        if (input->length < length)
            break;
        if (character - HIGH_SURROGATE < 2 * SURROGATES) {
            uint32_t low = length == 4 ? unit_at(input->at + 2, high_byte) - LOW_SURROGATE : SURROGATES;
            if (low >= SURROGATES)
                return DECODED_DAMAGED;
            character = 0x10000 + (character - HIGH_SURROGATE) * SURROGATES + low;
        }
        output->size = (size_t)(write_utf8(output->bytes + output->size, character) - output->bytes);
        *input = span_after(*input, length);
    }
    return input->length == 0 ? DECODED_WHOLE : DECODED_PARTWAY;
}

const decoder *find_decoder(span head) {
    static const decoder DECODERS[] = {{"gzip", is_gzip, start_gzip, decode_gzip, end_gzip},
                                       {"zstd", is_zstd, start_zstd, decode_zstd, end_zstd},
                                       {"UTF-16", is_utf16, start_utf16, decode_utf16, free}};
    for (size_t i = 0; i < COUNT_OF(DECODERS); i++)
        if (DECODERS[i].recognises(head))
            return &DECODERS[i];
    return NULL;
}
