#include "base/memory.h"

#include "base/machine.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    ALIGNMENT = 64,
    CHECKED_BYTES = 16 << 20 /* below this, asking the kernel what is left costs more than it saves */
};

size_t host_memory_available(void) {
    return (size_t)machine_memory_left("");
}

bool fits_in_host_memory(size_t bytes) {
    return bytes < CHECKED_BYTES || (bytes < SIZE_MAX / 2 && bytes <= host_memory_available());
}

/* ---- Blocks. Those of a huge page or more are mapped. ---- */

static size_t mapped_size(size_t bytes) {
    return (bytes + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
}

/* Older kernels do not align a mapping to a huge page by themselves. */
static void *map_aligned(size_t size) {
    char *start = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    size_t lead = -(uintptr_t)start % HUGE_PAGE;
    if (lead > 0)
        munmap(start, lead);
    munmap(start + lead + size, HUGE_PAGE - lead);
    madvise(start + lead, size, MADV_HUGEPAGE);
    return start + lead;
}

void *rows_alloc(size_t bytes) {
    if (bytes >= HUGE_PAGE)
        return fits_in_host_memory(bytes) ? map_aligned(mapped_size(bytes)) : NULL;
    void *block = NULL;
    return posix_memalign(&block, ALIGNMENT, bytes > 0 ? bytes : 1) == 0 ? block : NULL;
}

void *rows_alloc_zeros(size_t bytes) {
    void *block = rows_alloc(bytes);
    return block && bytes < HUGE_PAGE ? memset(block, 0, bytes) : block;
}

void *rows_resize(void *block, size_t bytes, size_t new_bytes) {
    if (bytes >= HUGE_PAGE && new_bytes >= HUGE_PAGE) {
        if (new_bytes > bytes && !fits_in_host_memory(new_bytes - bytes))
            return NULL;
        void *moved = mremap(block, mapped_size(bytes), mapped_size(new_bytes), MREMAP_MAYMOVE);
        return moved == MAP_FAILED ? NULL : moved;
    }
    void *copy = rows_alloc(new_bytes);
    if (copy && block) {
        memcpy(copy, block, bytes < new_bytes ? bytes : new_bytes);
        rows_free(block, bytes);
    }
    return copy;
}

/* An atomic write that changes nothing is safe beside other threads' writes, though ThreadSanitizer cannot
 * know it. madvise() would hold the lock of the whole memory map, for which CUDA waits many times as it
 * starts. */
void rows_prepare_page(void *block, size_t bytes, size_t offset) {
#ifndef __SANITIZE_THREAD__
    if (bytes >= HUGE_PAGE && offset < bytes)
        __atomic_fetch_or((volatile char *)block + offset, 0, __ATOMIC_RELAXED);
#else
    (void)block, (void)bytes, (void)offset;
#endif
}

void rows_free(void *block, size_t bytes) {
    if (block && bytes >= HUGE_PAGE)
        munmap(block, mapped_size(bytes));
    else
        free(block);
}
