#include "base/memory.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    ALIGNMENT = 64,

    CHECKED_BYTES = 16 << 20 /* below this, asking the kernel what is left costs more than it saves */
};

/* ---- What is left ---- */

/* The number after `key` at the start of a line of the file; an empty key reads the first line. */
static bool read_figure(const char *folder, const char *name, const char *key, size_t *figure) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path)
        return false;
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char line[256];
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = strncmp(line, key, strlen(key)) == 0;
    fclose(file);
    if (!found)
        return false;
    char *end = NULL;
    *figure = strtoull(line + strlen(key), &end, 10);
    return end != line + strlen(key);
}

typedef struct {
    const char *tag; /* precedes the group's path in /proc/self/cgroup */
    const char *root, *limit, *usage, *file_cache[2];
} cgroup_layout;

static const cgroup_layout CGROUP_LAYOUTS[] = {
    {"0::", "/sys/fs/cgroup", "memory.max", "memory.current", {"active_file ", "inactive_file "}},
    {":memory:",
     "/sys/fs/cgroup/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"total_active_file ", "total_inactive_file "}}};

/* Cached files count as used, but the kernel drops them before it kills. */
static size_t left_in_group(const cgroup_layout *layout, const char *folder) {
    size_t limit = 0;
    size_t usage = 0;
    if (!read_figure(folder, layout->limit, "", &limit) || !read_figure(folder, layout->usage, "", &usage))
        return SIZE_MAX;
    for (int i = 0; i < 2; i++) {
        size_t cached = 0;
        if (read_figure(folder, "memory.stat", layout->file_cache[i], &cached))
            usage -= cached < usage ? cached : usage;
    }
    return limit > usage ? limit - usage : 0;
}

/* A group is bound by the limits of all those above it. */
static size_t left_in_hierarchy(const cgroup_layout *layout, const char *group) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%.*s", layout->root, (int)strcspn(group, "\n"), group);
    size_t least = SIZE_MAX;
    while (strlen(folder) >= strlen(layout->root)) {
        size_t left = left_in_group(layout, folder);
        least = left < least ? left : least;
        *strrchr(folder, '/') = '\0';
    }
    return least;
}

static size_t left_in_control_groups(void) {
    size_t least = SIZE_MAX;
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups)
        return least;
    for (char line[1024]; fgets(line, sizeof line, groups);) {
        const cgroup_layout *layout = &CGROUP_LAYOUTS[line[0] == '0' ? 0 : 1];
        const char *tag = strstr(line, layout->tag);
        size_t left = tag ? left_in_hierarchy(layout, tag + strlen(layout->tag)) : SIZE_MAX;
        least = left < least ? left : least;
    }
    fclose(groups);
    return least;
}

size_t host_memory_available(void) {
    size_t left = left_in_control_groups();
    size_t kibibytes = 0;
    if (read_figure("/proc", "meminfo", "MemAvailable:", &kibibytes) && kibibytes * 1024 < left)
        return kibibytes * 1024;
    return left;
}

/* ---- Blocks. Those of a huge page or more are mapped. ---- */

static bool fits(size_t bytes) {
    return bytes < CHECKED_BYTES || (bytes < SIZE_MAX / 2 && bytes <= host_memory_available());
}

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
        return fits(bytes) ? map_aligned(mapped_size(bytes)) : NULL;
    void *block = NULL;
    return posix_memalign(&block, ALIGNMENT, bytes > 0 ? bytes : 1) == 0 ? block : NULL;
}

void *rows_resize(void *block, size_t bytes, size_t new_bytes) {
    if (bytes >= HUGE_PAGE && new_bytes >= HUGE_PAGE) {
        if (new_bytes > bytes && !fits(new_bytes - bytes))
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

void rows_prepare_page(void *block, size_t bytes, size_t offset) {
#ifdef MADV_POPULATE_WRITE
    if (bytes >= HUGE_PAGE && offset < bytes)
        madvise((char *)block + offset / HUGE_PAGE * HUGE_PAGE, HUGE_PAGE, MADV_POPULATE_WRITE);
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
