/* Host memory for arrays with an entry per row. Linux grants more than it has and kills the process later,
 * so large requests are first checked against what the machine and the control group have left. */
#ifndef FEREG_BASE_MEMORY_H
#define FEREG_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

enum { HUGE_PAGE = 2 << 20 };

/* Bytes that can still be used without swapping or being killed. It reads several files. */
size_t host_memory_available(void);

/* Whether so many more bytes can be used. A few megabytes are granted without looking. */
bool fits_in_host_memory(size_t bytes);

/* Uninitialised, aligned to 64 bytes, on huge pages where large. NULL if it does not fit. */
void *rows_alloc(size_t bytes);

/* The same, all zero. A large block's pages are left for the threads that first use them. */
void *rows_alloc_zeros(size_t bytes);

/* Like realloc, but a large block keeps its pages instead of being copied. `block` may be NULL with no bytes.
 * Gives NULL, and leaves the block as it was, if the new size does not fit. */
void *rows_resize(void *block, size_t bytes, size_t new_bytes);

/* Has the kernel provide the page at that offset of a block now, if it is a huge one. */
void rows_prepare_page(void *block, size_t bytes, size_t offset);

/* `bytes` is the size that was asked for. NULL is allowed. */
void rows_free(void *block, size_t bytes);

#endif
