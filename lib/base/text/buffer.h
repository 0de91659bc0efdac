/* Growing runs of bytes, padded so that vector code may read a little past either end. */
#ifndef FEREG_BASE_TEXT_BUFFER_H
#define FEREG_BASE_TEXT_BUFFER_H

#include "base/numbers.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

enum { BUFFER_PADDING = 128 };

/* Start from {0}. `bytes` is NULL until room has been reserved, and then aligned for any type. */
typedef struct {
    char *bytes;
    size_t size, capacity;
} buffer;

/* Both are false when memory runs out, and leave the buffer as it was. */
bool buffer_reserve(buffer *target, size_t capacity);
bool buffer_append(buffer *target, const void *bytes, size_t size);

void buffer_free(buffer *target);

/* Bytes that someone else owns. */
typedef struct {
    const char *at;
    size_t length;
} span;

static inline span span_of(const char *text) {
    return (span){text, strlen(text)};
}

static inline span span_between(const char *begin, const char *end) {
    return (span){begin, (size_t)(end - begin)};
}

static inline span span_after(span text, size_t skipped) {
    return (span){text.at + skipped, text.length - skipped};
}

static inline span buffer_span(const buffer *source) {
    return (span){source->bytes, source->size};
}

static inline bool spans_equal(span a, span b) {
    return a.length == b.length && memcmp(a.at, b.at, a.length) == 0;
}

/* Continues a hash. The bootstrap's draws and the split into shards depend on its exact values. */
static inline uint64_t mix_bytes(uint64_t hash, span text) {
    for (size_t i = 0; i < text.length; i++)
        hash = mix_bits(hash + (unsigned char)text.at[i]);
    return hash;
}

static inline bool has_nul(span text) {
    return text.length > 0 && memchr(text.at, '\0', text.length);
}

/* Each removes its text from that end of the span, if it is there. */
static inline bool take_prefix(span *text, const char *prefix) {
    size_t length = strlen(prefix);
    if (text->length < length || memcmp(text->at, prefix, length) != 0)
        return false;
    *text = span_after(*text, length);
    return true;
}

static inline bool take_suffix(span *text, const char *suffix) {
    size_t length = strlen(suffix);
    if (text->length < length || memcmp(text->at + text->length - length, suffix, length) != 0)
        return false;
    text->length -= length;
    return true;
}

#endif
