/* The limits of control groups of both versions, in a made-up /proc and /sys. */
#include "base/machine.h"
#include "base/numbers.h"
#include "check.h"

#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static char root[] = "/tmp/fereg-machine-XXXXXX";

static void put(const char *name, const char *text) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    if (!CHECK(file != NULL))
        return;
    fputs(text, file);
    fclose(file);
}

static void check_version_2(int cores) {
    put("proc/self/cgroup", "0::/job/step\n");
    put("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
    put("sys/fs/cgroup/job/step/memory.max", "max\n");
    CHECK(machine_cores(root) == cores && machine_memory_left(root) == 1024000);
    put("sys/fs/cgroup/job/step/cpu.max", "150000 100000\n");
    CHECK(machine_cores(root) == smaller(cores, 2));
    put("sys/fs/cgroup/job/cpu.max", "20000 100000\n");
    CHECK(machine_cores(root) == 1);

    put("sys/fs/cgroup/job/memory.max", "9000\n");
    put("sys/fs/cgroup/job/memory.current", "5000\n");
    put("sys/fs/cgroup/job/memory.stat", "anon 1\ninactive_file 200\nactive_file 30\n");
    CHECK(machine_memory_left(root) == 4230);
    put("sys/fs/cgroup/job/memory.current", "9999\n");
    CHECK(machine_memory_left(root) == 0);
}

/* A container sees its own group as the top, under the host's name for it. */
static void check_version_1(int cores) {
    put("proc/self/cgroup", "5:cpuset:/small\n4:memory:/docker/a:b\n3:cpuacct,cpu:/docker/a:b\n0::/\n");
    put("sys/fs/cgroup/cpu/small/cpu.cfs_quota_us", "1000\n");
    put("sys/fs/cgroup/cpu/small/cpu.cfs_period_us", "100000\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    CHECK(machine_cores(root) == cores && machine_memory_left(root) == 1024000);
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
    CHECK(machine_cores(root) == 1);

    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n");
    put("sys/fs/cgroup/memory/memory.usage_in_bytes", "3000\n");
    put("sys/fs/cgroup/memory/memory.stat",
        "cache 9\nactive_file 9\ntotal_inactive_file 100\ntotal_active_file 20\n");
    CHECK(machine_memory_left(root) == 4120);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int main(void) {
    if (!CHECK(mkdtemp(root) != NULL))
        return finish_checks();
    const int cores = machine_cores(root);
    CHECK(cores >= 1 && machine_memory_left(root) == INT64_MAX);
    put("proc/meminfo", "MemTotal:  4000 kB\nMemAvailable:    1000 kB\n");
    check_version_2(cores);
    check_version_1(cores);
    CHECK(nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0);
    return finish_checks();
}
