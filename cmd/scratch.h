/* The command's own small allocations. Without memory for these it cannot even report, so it exits. */
#ifndef FEREG_CMD_SCRATCH_H
#define FEREG_CMD_SCRATCH_H

#include "base/region.h"

void *or_exit(void *allocated);

#define NEW_ARRAY(memory, count, type)                                                                       \
    ((type *)or_exit(region_alloc((memory), (size_t)(count), sizeof(type))))
#define NEW_TEXT(memory, ...) ((char *)or_exit(region_printf((memory), __VA_ARGS__)))

#endif
