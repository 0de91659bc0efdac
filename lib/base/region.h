/* Small objects that are freed together. A region starts as a NULL pointer. */
#ifndef FEREG_BASE_REGION_H
#define FEREG_BASE_REGION_H

#include <stddef.h>

typedef struct region region;

/* Zeroed. All give NULL when memory runs out. */
void *region_alloc(region **memory, size_t count, size_t size);
char *region_printf(region **memory, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A copy of `count` elements with room for one more: for short lists, whose earlier copies stay valid. */
void *region_append(region **memory, const void *elements, size_t count, size_t size);

void region_free(region *memory);

#endif
