/* A decoder at work: its state, and its place in the packed bytes. */
#ifndef FEREG_IO_BYTES_UNPACKER_H
#define FEREG_IO_BYTES_UNPACKER_H

#include "io/bytes/decoder.h"
#include "io/bytes/descriptor.h"

/* `read` appends up to `size` bytes from `offset` on; fewer only at the end. */
typedef struct {
    const descriptor *file;
    const decoder *coding;
    fereg_status (*read)(void *state, int64_t offset, size_t size, buffer *target, fereg_error *error);
    void *state;
} packed_bytes;

/* Start with only `packed` set. */
typedef struct {
    const packed_bytes *packed;
    void *state;
    bool is_within_member, has_ended;
    bool member_has_bytes; /* the present member, or else the last */
    buffer input;
    size_t taken;
    int64_t input_end; /* the offset of what follows `input` */
} unpacker;

/* For a file that begins with `head`. False when memory runs out. */
bool unpacker_start(unpacker *work, span head, int threads);
void unpacker_free(unpacker *work);

/* The offset of the next packed byte. */
static inline int64_t unpacker_place(const unpacker *work) {
    return work->input_end - (int64_t)(work->input.size - work->taken);
}

/* Appends to `target` until it has `goal` bytes, or up to DECODER_SLACK more, or the member ends. */
fereg_status unpack(unpacker *work, buffer *target, size_t goal, fereg_error *error);

fereg_status fail_as_cut_short(const packed_bytes *packed, fereg_error *error);

#endif
