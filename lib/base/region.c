#include "base/region.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PAGE_BYTES = 2000, BRIEF_BYTES = 256 };

struct region {
    region *previous;
    size_t used, capacity;
    alignas(max_align_t) char bytes[];
};

void *region_alloc(region **memory, size_t count, size_t size) {
    const size_t bytes =
        (count * size + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);
    if (!*memory || (*memory)->capacity - (*memory)->used < bytes) {
        const size_t capacity = bytes > PAGE_BYTES ? bytes : PAGE_BYTES;
        region *page = calloc(1, sizeof *page + capacity);
        if (!page)
            return NULL;
        page->previous = *memory;
        page->capacity = capacity;
        *memory = page;
    }
    (*memory)->used += bytes;
    return (*memory)->bytes + (*memory)->used - bytes;
}

char *region_printf(region **memory, const char *format, ...) {
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    char brief[BRIEF_BYTES];
    const int length = vsnprintf(brief, sizeof brief, format, arguments);
    char *text = length < 0 ? NULL : region_alloc(memory, (size_t)length + 1, 1);
    if (text && length < BRIEF_BYTES)
        memcpy(text, brief, (size_t)length);
    else if (text)
        vsnprintf(text, (size_t)length + 1, format, again);
    va_end(again);
    va_end(arguments);
    return text;
}

void *region_append(region **memory, const void *elements, size_t count, size_t size) {
    void *longer = region_alloc(memory, count + 1, size);
    return longer && count > 0 ? memcpy(longer, elements, count * size) : longer;
}

void region_free(region *memory) {
    for (region *previous; memory; memory = previous) {
        previous = memory->previous;
        free(memory);
    }
}
