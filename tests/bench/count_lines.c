/* The ceiling for reading a file: counts its newlines on all cores, through a mapping and through pread,
 * and prints the seconds that each took as JSON. */
#include "base/context.h"
#include "base/pool.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TASK_BYTES = 8 << 20, BUFFER_BYTES = 256 << 10, LANES = 128 };

typedef struct {
    int file;
    const char *mapping;
    _Atomic int64_t lines;
} tally;

static void fail(const char *step) {
    perror(step);
    exit(1);
}

/* Short sums of bytes, which the compiler turns into vector instructions. */
static int64_t count_newlines(const char *bytes, int64_t size) {
    int64_t lines = 0, at = 0;
    for (; at + LANES <= size; at += LANES) {
        uint8_t found = 0;
        for (int lane = 0; lane < LANES; lane++)
            found = (uint8_t)(found + (bytes[at + lane] == '\n'));
        lines += found;
    }
    for (; at < size; at++)
        lines += bytes[at] == '\n';
    return lines;
}

static void count_mapped(void *state, int64_t begin, int64_t end, int thread) {
    (void)thread;
    tally *shared = state;
    shared->lines += count_newlines(shared->mapping + begin, end - begin);
}

static void count_copied(void *state, int64_t begin, int64_t end, int thread) {
    (void)thread;
    tally *shared = state;
    char buffer[BUFFER_BYTES];
    while (begin < end) {
        ssize_t size = pread(shared->file, buffer, sizeof buffer, begin);
        if (size <= 0)
            fail("pread");
        shared->lines += count_newlines(buffer, size);
        begin += size;
    }
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: count_lines FILE\n", stderr);
        return 2;
    }
    tally shared = {.file = open(argv[1], O_RDONLY)};
    struct stat facts;
    thread_pool *pool = pool_new(0);
    if (!pool || shared.file < 0 || fstat(shared.file, &facts) != 0)
        fail(argv[1]);

    double start = seconds_now();
    parallel_for(pool, facts.st_size, TASK_BYTES, count_copied, &shared);
    double copied = seconds_now();
    shared.lines = 0;
    shared.mapping = mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, shared.file, 0);
    if (shared.mapping == MAP_FAILED)
        fail("mmap");
    parallel_for(pool, facts.st_size, TASK_BYTES, count_mapped, &shared);
    printf("{\"bytes\": %lld, \"lines\": %lld, \"pread\": %g, \"mmap\": %g}\n", (long long)facts.st_size,
           (long long)shared.lines, copied - start, seconds_now() - copied);
    pool_free(pool);
    return 0;
}
