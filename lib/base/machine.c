#include "base/machine.h"

#include "base/numbers.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The start of a small file; empty if there is none. */
typedef struct {
    char text[4096];
} small_file;

static small_file read_small_file(const char *folder, const char *name) {
    small_file read = {""};
    char path[PATH_MAX];
    FILE *file =
        snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path ? fopen(path, "re") : NULL;
    if (file) {
        read.text[fread(read.text, 1, sizeof read.text - 1, file)] = '\0';
        fclose(file);
    }
    return read;
}

/* The number after the first `key` in the text, or `otherwise`. */
static int64_t figure_after(const char *text, const char *key, int64_t otherwise) {
    const char *at = strstr(text, key);
    char *end = NULL;
    const int64_t figure = at ? strtoll(at + strlen(key), &end, 10) : -1;
    return figure >= 0 && end != at + strlen(key) ? figure : otherwise;
}

/* ---- One control group, of version 2 (`is_unified`) or 1. Without a limit: INT64_MAX. ---- */

typedef int64_t (*group_limit)(const char *folder, bool is_unified);

/* Cached files count as used, but the kernel drops them before it kills. */
static int64_t memory_left_in(const char *folder, bool is_unified) {
    small_file file = read_small_file(folder, is_unified ? "memory.max" : "memory.limit_in_bytes");
    const int64_t limit = figure_after(file.text, "", INT64_MAX);
    if (limit > INT64_MAX / 2) /* version 1 writes no limit as a huge one */
        return INT64_MAX;
    file = read_small_file(folder, is_unified ? "memory.current" : "memory.usage_in_bytes");
    const int64_t usage = figure_after(file.text, "", 0);
    file = read_small_file(folder, "memory.stat");
    const int64_t cached =
        figure_after(file.text, is_unified ? "\nactive_file " : "\ntotal_active_file ", 0) +
        figure_after(file.text, is_unified ? "\ninactive_file " : "\ntotal_inactive_file ", 0);
    return larger(limit - larger(usage - cached, 0), 0);
}

static int64_t cores_of(const char *folder, bool is_unified) {
    small_file file = read_small_file(folder, is_unified ? "cpu.max" : "cpu.cfs_quota_us");
    const int64_t quota = figure_after(file.text, "", 0);
    if (quota > 0 && !is_unified)
        file = read_small_file(folder, "cpu.cfs_period_us");
    const int64_t period = figure_after(file.text, is_unified ? " " : "", 0);
    return quota > 0 && period > 0 ? divide_up(quota, period) : INT64_MAX;
}

/* ---- All of them ---- */

/* A group is bound by the limits of those above it. Version 1 has a tree for each controller. */
static int64_t least_above(const char *root, const char *tree, const char *group, group_limit limit_of) {
    char folder[PATH_MAX];
    const size_t top =
        (size_t)snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s%s", root, *tree ? "/" : "", tree);
    if (top >= sizeof folder)
        return INT64_MAX;
    snprintf(folder + top, sizeof folder - top, "%s", strcmp(group, "/") == 0 ? "" : group);
    int64_t least = limit_of(folder, !*tree);
    for (char *last; (last = strrchr(folder + top, '/')); least = smaller(least, limit_of(folder, !*tree)))
        *last = '\0';
    return least;
}

/* A line of the list is "3:cpu,cpuacct:/group", or for version 2 "0::/group". */
static int64_t least_in_groups(const char *root, const char *controller, group_limit limit_of) {
    small_file list = read_small_file(root, "proc/self/cgroup");
    int64_t least = INT64_MAX;
    for (char *rest = list.text, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *names = strsep(&line, ":");
        for (const char *name; line && (name = strsep(&names, ","));)
            if (!*name || strcmp(name, controller) == 0)
                least = smaller(least, least_above(root, name, line, limit_of));
    }
    return least;
}

int64_t machine_memory_left(const char *root) {
    const small_file file = read_small_file(root, "proc/meminfo");
    const int64_t kibibytes = figure_after(file.text, "MemAvailable:", -1);
    return smaller(least_in_groups(root, "memory", memory_left_in),
                   kibibytes < 0 ? INT64_MAX : kibibytes * 1024);
}

int machine_cores(const char *root) {
    cpu_set_t usable;
    const int cores = sched_getaffinity(0, sizeof usable, &usable) == 0 ? CPU_COUNT(&usable) : 1;
    return (int)smaller(cores, least_in_groups(root, "cpu", cores_of));
}
