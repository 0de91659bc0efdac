/* Memory for the many small texts and rows that make up a table or a figure.
 *
 * A request that cannot be met does not return. It jumps back to the public call that is under way, which
 * then fails with FEREG_NO_MEMORY. So code that uses this memory checks no allocation, and must hold nothing
 * else that would need freeing. */
#ifndef FEREG_REPORT_SCRATCH_H
#define FEREG_REPORT_SCRATCH_H

#include "base/region.h"
#include "base/text/buffer.h"

#include <setjmp.h>

typedef struct {
    region *blocks;
    jmp_buf *on_failure;
} scratch;

static inline void *or_jump(const scratch *memory, void *allocated) {
    if (!allocated)
        longjmp(*memory->on_failure, 1);
    return allocated;
}

/* Frees all that was allocated. The memory can be used again. */
static inline void scratch_clear(scratch *memory) {
    region_free(memory->blocks);
    memory->blocks = NULL;
}

#define NEW_ARRAY(memory, count, type)                                                                       \
    ((type *)or_jump((memory), region_alloc(&(memory)->blocks, (size_t)(count), sizeof(type))))
#define NEW_TEXT(memory, ...) ((char *)or_jump((memory), region_printf(&(memory)->blocks, __VA_ARGS__)))

/* NULL stays NULL. */
static inline const char *copy_text(scratch *memory, const char *text) {
    return text ? NEW_TEXT(memory, "%s", text) : NULL;
}

static inline const char *copy_span(scratch *memory, span text) {
    return NEW_TEXT(memory, "%.*s", (int)text.length, text.at);
}

/* If either text is NULL, this is the other. */
static inline const char *joined(scratch *memory, const char *list, const char *joint, const char *item) {
    return list && item ? NEW_TEXT(memory, "%s%s%s", list, joint, item) : list ? list : item;
}

#endif
