/* Codings that wrap a whole file. Each turns bytes into bytes, a piece at a time. */
#ifndef FEREG_TABLE_DECODER_H
#define FEREG_TABLE_DECODER_H

#include "text/buffer.h"

typedef enum {
    DECODED_WHOLE,   /* the input may end here */
    DECODED_PARTWAY, /* it may not */
    DECODED_DAMAGED,
    DECODED_NO_MEMORY
} decoding;

typedef struct {
    const char *name;
    bool (*recognises)(span head);
    void *(*start)(span head); /* NULL when memory runs out */
    /* Takes bytes off `input` and appends to `output`, within its capacity. */
    decoding (*decode)(void *state, span *input, buffer *output);
    void (*end)(void *state);
} decoder;

/* How much of a file's start find_decoder wants. */
enum { DECODER_HEAD_BYTES = 16 };

/* NULL for plain bytes. */
const decoder *find_decoder(span head);

#endif
