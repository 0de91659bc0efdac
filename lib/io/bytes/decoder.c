#include "io/bytes/decoder.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <bzlib.h>
#include <errno.h>
#include <iconv.h>
#include <isa-l/igzip_lib.h>
#include <lzma.h>
#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

static unsigned room_in(const buffer *output) {
    return (unsigned)(output->capacity - output->size);
}

/* Moves both on, given what a library has left of each. */
static void advance(span *input, size_t input_left, buffer *output, size_t room_left) {
    *input = span_after(*input, input->length - input_left);
    output->size = output->capacity - room_left;
}

/* ---- gzip ---- */

typedef struct {
    struct inflate_state stream;
    struct isal_gzip_header header;
    bool is_past_header;
} gzip_state;

static bool is_gzip(span head) {
    return take_prefix(&head, "\x1f\x8b");
}

/* The first member has an extra field named BC. */
static bool is_bgzip(span head) {
    return head.length >= 14 && head.at[3] == 4 && head.at[12] == 'B' && head.at[13] == 'C';
}

static void expect_gzip_member(gzip_state *gzip) {
    isal_inflate_init(&gzip->stream);
    gzip->stream.crc_flag = ISAL_GZIP_NO_HDR_VER;
    gzip->header = (struct isal_gzip_header){0};
    gzip->is_past_header = false;
}

static void *start_gzip(span head, int threads) {
    gzip_state *gzip = malloc(sizeof *gzip);
    (void)head, (void)threads;
    if (gzip)
        expect_gzip_member(gzip);
    return gzip;
}

static decoding decode_gzip(void *state, span *input, buffer *output) {
    gzip_state *gzip = state;
    struct inflate_state *stream = &gzip->stream;
    stream->next_in = (uint8_t *)input->at;
    stream->avail_in = (uint32_t)input->length;
    stream->next_out = (uint8_t *)output->bytes + output->size;
    stream->avail_out = room_in(output);
    const int outcome =
        gzip->is_past_header ? isal_inflate(stream) : isal_read_gzip_header(stream, &gzip->header);
    gzip->is_past_header |= outcome == ISAL_DECOMP_OK;
    if (outcome < 0) /* ISA-L's counts then mean nothing */
        return DECODED_DAMAGED;
    advance(input, stream->avail_in, output, stream->avail_out);
    if (stream->block_state != ISAL_BLOCK_FINISH)
        return DECODED_PARTWAY;
    expect_gzip_member(gzip);
    return DECODED_WHOLE;
}

static const decoder GZIP_DECODER = {"gzip",
                                     is_gzip,
                                     start_gzip,
                                     decode_gzip,
                                     .end = free,
                                     .allows_padding = true,
                                     .ends_with_empty_member = is_bgzip};

/* ---- zstd ---- */

/* Parallel compressors begin with a skippable frame, of which there are 16 kinds. */
static bool is_zstd(span head) {
    return take_prefix(&head, "\x28\xb5\x2f\xfd") ||
           (head.length >= 4 && (head.at[0] & 0xf0) == 0x50 && memcmp(head.at + 1, "\x2a\x4d\x18", 3) == 0);
}

static void *start_zstd(span head, int threads) {
    ZSTD_DCtx *state = ZSTD_createDCtx();
    (void)head, (void)threads;
    if (state) /* for files packed with --long */
        ZSTD_DCtx_setParameter(state, ZSTD_d_windowLogMax,
                               ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
    return state;
}

static decoding decode_zstd(void *state, span *input, buffer *output) {
    ZSTD_inBuffer from = {input->at, input->length, 0};
    ZSTD_outBuffer to = {output->bytes, output->capacity, output->size};
    const size_t outcome = ZSTD_decompressStream(state, &to, &from);
    advance(input, from.size - from.pos, output, to.size - to.pos);
    if (ZSTD_isError(outcome))
        return ZSTD_getErrorCode(outcome) == ZSTD_error_memory_allocation ? DECODED_NO_MEMORY
                                                                          : DECODED_DAMAGED;
    return outcome == 0 ? DECODED_WHOLE : DECODED_PARTWAY;
}

static void end_zstd(void *state) {
    ZSTD_freeDCtx(state);
}

static const decoder ZSTD_DECODER = {"zstd", is_zstd, start_zstd, decode_zstd, .end = end_zstd};

/* ---- bzip2 ---- */

/* "BZh" could begin a header, so the mark of a block, or of the end, must follow the block size. */
static bool is_bzip2(span head) {
    if (!take_prefix(&head, "BZh") || head.length == 0)
        return false;
    head = span_after(head, 1);
    return take_prefix(&head, "1AY&SY") || take_prefix(&head, "\x17\x72\x45\x38\x50\x90");
}

static void *start_bzip2(span head, int threads) {
    (void)head, (void)threads;
    return calloc(1, sizeof(bz_stream));
}

static decoding decode_bzip2(void *state, span *input, buffer *output) {
    bz_stream *stream = state;
    if (!stream->state && BZ2_bzDecompressInit(stream, 0, 0) != BZ_OK)
        return DECODED_NO_MEMORY;
    stream->next_in = (char *)input->at;
    stream->avail_in = (unsigned)input->length;
    stream->next_out = output->bytes + output->size;
    stream->avail_out = room_in(output);
    const int outcome = BZ2_bzDecompress(stream);
    advance(input, stream->avail_in, output, stream->avail_out);
    if (outcome != BZ_STREAM_END)
        return outcome == BZ_OK          ? DECODED_PARTWAY
               : outcome == BZ_MEM_ERROR ? DECODED_NO_MEMORY
                                         : DECODED_DAMAGED;
    BZ2_bzDecompressEnd(stream);
    return DECODED_WHOLE;
}

static void end_bzip2(void *state) {
    BZ2_bzDecompressEnd(state);
    free(state);
}

static const decoder BZIP2_DECODER = {"bzip2", is_bzip2, start_bzip2, decode_bzip2, .end = end_bzip2};

/* ---- xz, whose library shares a stream's blocks among threads of its own ---- */

static bool is_xz(span head) {
    return take_prefix(&head, "\xfd"
                              "7zXZ");
}

static lzma_ret open_xz(lzma_stream *stream, int threads) {
#if LZMA_VERSION_MAJOR * 100 + LZMA_VERSION_MINOR >= 504
    return lzma_stream_decoder_mt(stream, &(lzma_mt){.flags = LZMA_CONCATENATED,
                                                     .threads = (uint32_t)threads,
                                                     .memlimit_threading = host_memory_available() / 8,
                                                     .memlimit_stop = UINT64_MAX});
#else
    (void)threads;
    return lzma_stream_decoder(stream, UINT64_MAX, LZMA_CONCATENATED);
#endif
}

static void *start_xz(span head, int threads) {
    lzma_stream *stream = calloc(1, sizeof *stream);
    (void)head;
    if (stream && open_xz(stream, threads) == LZMA_OK)
        return stream;
    free(stream);
    return NULL;
}

static decoding decode_xz(void *state, span *input, buffer *output) {
    lzma_stream *stream = state;
    stream->next_in = (const uint8_t *)input->at;
    stream->avail_in = input->length;
    stream->next_out = (uint8_t *)output->bytes + output->size;
    stream->avail_out = room_in(output);
    const lzma_ret outcome = lzma_code(stream, input->length > 0 ? LZMA_RUN : LZMA_FINISH);
    advance(input, stream->avail_in, output, stream->avail_out);
    if (outcome == LZMA_OK || outcome == LZMA_BUF_ERROR)
        return DECODED_PARTWAY;
    return outcome == LZMA_STREAM_END  ? DECODED_WHOLE
           : outcome == LZMA_MEM_ERROR ? DECODED_NO_MEMORY
                                       : DECODED_DAMAGED;
}

static void end_xz(void *state) {
    lzma_end(state);
    free(state);
}

static const decoder XZ_DECODER = {"xz", is_xz, start_xz, decode_xz, .end = end_xz};

/* ---- UTF-16, which Excel calls Unicode text, to UTF-8 ---- */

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
    /* Half of a surrogate pair, as in a text that was cut, becomes a byte that is not UTF-8 either. */
    const bool skips = !is_whole && errno == EILSEQ && room > 0;
    if (skips)
        *to = '\x81';
    *input = span_after((span){from, left}, skips ? 2 : 0);
    output->size = output->capacity - room + skips;
    return is_whole ? DECODED_WHOLE : DECODED_PARTWAY;
}

static void end_utf16(void *state) {
    iconv_close(state);
}

static const decoder UTF16_DECODER = {"UTF-16", is_utf16, start_utf16, decode_utf16, .end = end_utf16};

/* ---- Choosing one ---- */

const decoder *find_decoder(span head) {
    static const decoder *const DECODERS[] = {&GZIP_DECODER, &ZSTD_DECODER, &BZIP2_DECODER, &XZ_DECODER,
                                              &UTF16_DECODER};
    for (size_t i = 0; i < COUNT_OF(DECODERS); i++)
        if (DECODERS[i]->recognises(head))
            return DECODERS[i];
    return NULL;
}
