/* Reads a Stata file's parts in order, never past its end. The first failure stays, and all that is taken
 * after it is empty or zero, so that a parser checks once. */
#ifndef FEREG_IO_STATA_CURSOR_H
#define FEREG_IO_STATA_CURSOR_H

#include "io/bytes/source.h"

typedef struct {
    source *input; /* seekable */
    bool is_big_endian;
    int64_t position;
    buffer window;
    int64_t window_start;
    fereg_error failure;
} stata_cursor;

static inline bool is_sound(const stata_cursor *cursor) {
    return cursor->failure.status == FEREG_OK;
}

/* Fails the cursor, saying what is wrong, unless `holds`. Gives whether it is still sound. */
bool require(stata_cursor *cursor, bool holds, const char *fault);
bool require_memory(stata_cursor *cursor, bool fits);

/* Frees the cursor, and gives its failure. */
fereg_status finish_cursor(stata_cursor *cursor, fereg_error *error);

bool is_at_end(const stata_cursor *cursor);
void skip_items(stata_cursor *cursor, uint64_t count, uint64_t size);

/* What is taken lives until more is. */
span take_bytes(stata_cursor *cursor, uint64_t size);
uint64_t take_unsigned(stata_cursor *cursor, int size);

/* The first moves past the tag if it comes next; the second fails if it does not. */
bool take_tag(stata_cursor *cursor, const char *tag);
void expect_tag(stata_cursor *cursor, const char *tag);

/* `size` is at most 8. */
static inline uint64_t unsigned_at(const char *at, int size, bool is_big_endian) {
    uint64_t value = 0;
    memcpy(&value, at, (size_t)size);
    return is_big_endian ? __builtin_bswap64(value) >> (64 - 8 * size) : value;
}

/* A field's text ends at its first NUL. */
static inline span text_in(const char *field, size_t size) {
    return (span){field, strnlen(field, size)};
}

#endif
