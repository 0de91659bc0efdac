/* The CPU back end's calls, as device/backend.h describes them. */
#ifndef FEREG_DEVICE_CPU_CPU_H
#define FEREG_DEVICE_CPU_CPU_H

#include "device/calls.h"

void cpu_run(engine *self, int step, const void *arguments, int64_t count, int width);
void cpu_sort_pairs(engine *self, sort_buffers *buffers, int64_t count, int bits);
void cpu_exclusive_sum(engine *self, ints values, int64_t count);
sweep_shape cpu_shape_sweep(const engine *self, const sweep_matrix *matrix, int columns);
void cpu_sweep(engine *self, const sweep_matrix *matrix, const sweep_pass *pass);
void cpu_gram(engine *self, const gram_pass *pass);

/* As parallel_for, but the ranges come in no order. */
void cpu_loop(const engine *self, int64_t count, int64_t grain, range_task task, void *state);

enum {
    CPU_GRAIN = 1 << 14,    /* rows that are worth a thread's while */
    RANGES_PER_THREAD = 16, /* so that none waits long for the last */
    CACHE_LINE = 128
};

static inline int cpu_threads(const engine *self) {
    return pool_threads(self->context->pool);
}

/* The number of equal shares to cut rows into, where each share needs memory of its own. */
static inline int cpu_shares(const engine *self, int64_t rows) {
    return (int)smaller(cpu_threads(self), divide_up(larger(rows, 1), CPU_GRAIN));
}

/* The same where a range needs little memory, and there may be several for each thread. */
static inline int64_t cpu_ranges(const engine *self, int64_t rows) {
    return smaller(RANGES_PER_THREAD * (int64_t)cpu_threads(self), divide_up(larger(rows, 1), CPU_GRAIN));
}

#endif
