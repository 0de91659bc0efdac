#include "io/bytes/unpacker.h"

#include "base/error.h"

#include <assert.h>

enum {
    INPUT_BYTES = 128 << 10,
    LOW_INPUT_BYTES = 4 << 10, /* so that a decoder gets a header, or a character, in one piece */
    LONGEST_OUTPUT = 1 << 30   /* the libraries count in 32 bits */
};

bool unpacker_start(unpacker *work, span head, int threads) {
    work->state = work->packed->coding->start(head, threads);
    return work->state != NULL;
}

void unpacker_free(unpacker *work) {
    if (work->state)
        work->packed->coding->end(work->state);
    buffer_free(&work->input);
}

/* Gives the bytes that are at hand; none only at the end of the file. */
static fereg_status top_up(unpacker *work, span *input, fereg_error *error) {
    const size_t kept = work->input.size - work->taken;
    if (kept < LOW_INPUT_BYTES) {
        if (kept > 0)
            memmove(work->input.bytes, work->input.bytes + work->taken, kept);
        work->input.size = kept;
        work->taken = 0;
        TRY(work->packed->read(work->packed->state, work->input_end, INPUT_BYTES, &work->input, error));
        work->input_end += (int64_t)(work->input.size - kept);
    }
    *input = span_after(buffer_span(&work->input), work->taken);
    return FEREG_OK;
}

static fereg_status find_next_member(unpacker *work, fereg_error *error) {
    for (span input;; work->taken++) {
        TRY(top_up(work, &input, error));
        work->has_ended = input.length == 0;
        if (work->has_ended || !work->packed->coding->allows_padding || *input.at != '\0')
            return FEREG_OK;
    }
}

fereg_status fail_as_cut_short(const packed_bytes *packed, fereg_error *error) {
    return FAIL(error, FEREG_BAD_DATA, "%s: the %s data is cut short: the file is truncated",
                packed->file->name, packed->coding->name);
}

static fereg_status decode_some(unpacker *work, buffer *target, size_t room, fereg_error *error) {
    const packed_bytes *packed = work->packed;
    span input;
    TRY(check_wanted(packed->file, error));
    TRY(top_up(work, &input, error));
    span rest = input;
    buffer window = {target->bytes + target->size, 0, room};
    const decoding outcome = packed->coding->decode(work->state, &rest, &window);
    work->taken += input.length - rest.length;
    target->size += window.size;
    work->member_has_bytes = (work->is_within_member && work->member_has_bytes) || window.size > 0;
    work->is_within_member = outcome != DECODED_WHOLE;
    if (outcome == DECODED_NO_MEMORY)
        return FAIL_NO_MEMORY(error);
    if (outcome == DECODED_DAMAGED)
        return FAIL(error, FEREG_BAD_DATA, "%s: the %s data is damaged", packed->file->name,
                    packed->coding->name);
    const bool is_stuck = work->is_within_member && rest.length == input.length && window.size == 0;
    return is_stuck ? fail_as_cut_short(packed, error) : FEREG_OK;
}

fereg_status unpack(unpacker *work, buffer *target, size_t goal, fereg_error *error) {
    assert(!work->has_ended && target->size < goal);
    if (!buffer_reserve(target, goal + DECODER_SLACK))
        return FAIL_NO_MEMORY(error);
    do {
        const size_t wanted = goal - target->size;
        TRY(decode_some(work, target, (wanted < LONGEST_OUTPUT ? wanted : LONGEST_OUTPUT) + DECODER_SLACK,
                        error));
    } while (work->is_within_member && target->size < goal);
    return work->is_within_member ? FEREG_OK : find_next_member(work, error);
}
