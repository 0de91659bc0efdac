/* Formats that wrap a whole file: gzip, zstd, bzip2, xz and UTF-16. Each decoder turns bytes into bytes, a
 * piece at a time.
 *
 * A member is a part that can be decoded alone: gzip's member, zstd's frame, or a stream of bzip2 or xz. A
 * file is any number of them, end to end. */
#ifndef FEREG_IO_BYTES_DECODER_H
#define FEREG_IO_BYTES_DECODER_H

#include "base/text/buffer.h"

typedef enum {
    DECODED_WHOLE,   /* a member has ended, and the state is ready for any other */
    DECODED_PARTWAY, /* the input may not end here */
    DECODED_DAMAGED,
    DECODED_NO_MEMORY
} decoding;

typedef struct {
    const char *name;
    bool (*recognises)(span head);
    void *(*start)(span head, int threads); /* NULL when memory runs out */
    /* Takes bytes off `input`, which is empty only at the end of the file, and appends to `output`, within
     * its capacity. */
    decoding (*decode)(void *state, span *input, buffer *output);
    void (*end)(void *state);

    bool allows_padding;                       /* zeros may follow a member */
    bool (*ends_with_empty_member)(span head); /* may be NULL */
} decoder;

enum {
    DECODER_HEAD_BYTES = 16, /* how much of a file's start `recognises` wants */
    DECODER_SLACK = 8        /* a decoder may need this much room to write anything */
};

/* NULL if a file that begins so is to be read as it is. */
const decoder *find_decoder(span head);

#endif
