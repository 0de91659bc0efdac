/* The CPU back end: its memory is the host's, and its loops run on the pool. */
#include "base/error.h"
#include "base/memory.h"
#include "device/cpu/cpu.h"

#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
enum { SMALLEST_SLAB = 0 };
#else
enum { SMALLEST_SLAB = 1 << 20 };
#endif

enum { COPY_GRAIN = 1 << 18, LINE_DOUBLES = CACHE_LINE / sizeof(double), STAGGER_BYTES = 64 << 10 };

/* Arrays that all begin at a huge page would share their cache sets, row for row. */
static void *acquire(engine *self, size_t bytes, memory_kind kind) {
    (void)self, (void)kind;
    if (bytes < HUGE_PAGE)
        return rows_alloc(bytes);
    char *page = rows_alloc(bytes + STAGGER_BYTES);
    return page ? page + mix_bits((uintptr_t)page) % (STAGGER_BYTES / CACHE_LINE) * CACHE_LINE : NULL;
}

static void release(engine *self, void *memory, size_t bytes, memory_kind kind) {
    (void)self, (void)kind;
    if (bytes < HUGE_PAGE)
        rows_free(memory, bytes);
    else
        rows_free((char *)memory - (uintptr_t)memory % HUGE_PAGE, bytes + STAGGER_BYTES);
}

static size_t available(engine *self) {
    (void)self;
    const size_t left = host_memory_available();
    return left < SIZE_MAX / 4 ? left : SIZE_MAX / 4; /* callers add to it */
}

typedef struct {
    char *target;
    const char *source; /* NULL for zeros */
    const upload_source *filler;
} copy_job;

static void fill_range(void *state, int64_t begin, int64_t end, int thread) {
    const copy_job *job = state;
    (void)thread;
    job->filler->fill(job->filler, begin, end - begin,
                      job->target + (size_t)begin * job->filler->element_size);
}

static void copy_range(void *state, int64_t begin, int64_t end, int thread) {
    const copy_job *job = state;
    (void)thread;
    if (job->source)
        memcpy(job->target + begin, job->source + begin, (size_t)(end - begin));
    else
        memset(job->target + begin, 0, (size_t)(end - begin));
}

static void upload(engine *self, void *target, int64_t count, const upload_source *source) {
    cpu_loop(self, count, divide_up(count, cpu_ranges(self, count)), fill_range,
             &(copy_job){.target = target, .filler = source});
}

static void copy(engine *self, void *target, const void *source, size_t bytes) {
    cpu_loop(self, (int64_t)bytes, COPY_GRAIN, copy_range, &(copy_job){.target = target, .source = source});
}

static void zero(engine *self, void *target, size_t bytes) {
    copy(self, target, NULL, bytes);
}

/* A copy for each thread, unless clearing and folding them would cost more than atomic additions. */
static void shape_accumulator(const engine *self, int64_t size, int64_t additions, accumulator *shaped) {
    int copies = 1;
    while (copies < cpu_threads(self))
        copies *= 2;
    shaped->is_shared = copies > 1 && size * copies > larger(additions, CPU_GRAIN);
    shaped->copies = shaped->is_shared ? 1 : copies;
    shaped->stride = divide_up(size, LINE_DOUBLES) * LINE_DOUBLES;
}

static void close_engine(engine *self) {
    free(self);
}

fereg_status engine_open_cpu(const run_context *context, engine **opened, fereg_error *error) {
    *opened = malloc(sizeof **opened);
    if (!*opened)
        return FAIL_NO_MEMORY(error);
    **opened = (engine){.context = context,
                        .calls = {.device = FEREG_DEVICE_CPU,
                                  .smallest_slab = SMALLEST_SLAB,
                                  .acquire = acquire,
                                  .release = release,
                                  .available = available,
                                  .upload = upload,
                                  .copy = copy,
                                  .download = copy,
                                  .zero = zero,
                                  .run = cpu_run,
                                  .shape_accumulator = shape_accumulator,
                                  .sort_pairs = cpu_sort_pairs,
                                  .exclusive_sum = cpu_exclusive_sum,
                                  .shape_sweep = cpu_shape_sweep,
                                  .sweep = cpu_sweep,
                                  .gram = cpu_gram,
                                  .close = close_engine}};
    return FEREG_OK;
}
