#include "base/text/buffer.h"

#include <stdlib.h>

bool buffer_reserve(buffer *target, size_t capacity) {
    if (target->bytes && capacity <= target->capacity)
        return true;
    if (capacity < 2 * target->capacity)
        capacity = 2 * target->capacity;
    char *block =
        realloc(target->bytes ? target->bytes - BUFFER_PADDING : NULL, capacity + 2 * BUFFER_PADDING);
    if (!block)
        return false;
    memset(block, 0, BUFFER_PADDING);
    target->bytes = block + BUFFER_PADDING;
    target->capacity = capacity;
    return true;
}

bool buffer_append(buffer *target, const void *bytes, size_t size) {
    if (!buffer_reserve(target, target->size + size))
        return false;
    if (size > 0)
        memcpy(target->bytes + target->size, bytes, size);
    target->size += size;
    return true;
}

void buffer_free(buffer *target) {
    if (target->bytes)
        free(target->bytes - BUFFER_PADDING);
    *target = (buffer){0};
}
