#include "fibres.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace {

enum { WARP = 32, STACK_BYTES = 64 << 10 };

/* The compiler's own jumps, as swapcontext makes a system call and the address sanitizer warns of it. */
typedef void *jump_buffer[5];

struct barrier {
    unsigned arrived, generation;
};

struct fibre {
    jump_buffer resume;
    bool is_started;
    unsigned thread;
    const barrier *awaited; /* null if the fibre is idle */
    unsigned generation;
    alignas(64) char stack[STACK_BYTES];
};

fibre *fibres, *running;
jump_buffer scheduler;
barrier block_barrier, warp_barriers[MAX_BLOCK_THREADS / WARP];
double exchanged[MAX_BLOCK_THREADS];
unsigned threads_begun;
void (*kernel_body)(void *);
void *kernel_state;

#define SWITCHES_STACKS __attribute__((noinline, no_sanitize("address", "undefined")))

SWITCHES_STACKS void jump(jump_buffer to) {
    __builtin_longjmp(to, 1);
}

SWITCHES_STACKS void switch_to(jump_buffer to, jump_buffer from) {
    if (__builtin_setjmp(from) == 0)
        jump(to);
}

/* Threads that never wait share a fibre. */
void take_threads() {
    for (;;) {
        while (threads_begun < blockDim.x) {
            threadIdx.x = running->thread = threads_begun++;
            kernel_body(kernel_state);
        }
        running->awaited = nullptr;
        switch_to(scheduler, running->resume);
    }
}

SWITCHES_STACKS void start_fibre() {
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = running->stack;
    context.uc_stack.ss_size = STACK_BYTES;
    makecontext(&context, take_threads, 0);
    setcontext(&context);
}

SWITCHES_STACKS void resume(fibre *next) {
    running = next;
    threadIdx.x = next->thread;
    if (next->is_started) {
        switch_to(next->resume, scheduler);
    } else if (__builtin_setjmp(scheduler) == 0) {
        next->is_started = true;
        start_fibre();
    }
}

void wait_at(barrier *meeting, unsigned expected) {
    if (++meeting->arrived == expected) {
        *meeting = {0, meeting->generation + 1};
        return;
    }
    running->awaited = meeting;
    running->generation = meeting->generation;
    switch_to(scheduler, running->resume);
}

/* The stacks are mapped, because the leak checker would read all of a static array as each run ends. */
fibre *map_fibres() {
    void *mapped = mmap(nullptr, MAX_BLOCK_THREADS * sizeof(fibre), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        abort();
    return static_cast<fibre *>(mapped);
}

void run_block() {
    unsigned used = 0;
    for (threads_begun = 0; threads_begun < blockDim.x;)
        resume(&fibres[used++]);
    for (bool moved = true; moved;) {
        moved = false;
        for (fibre *next = fibres; next < fibres + used; next++) {
            if (next->awaited && next->awaited->generation != next->generation) {
                resume(next);
                moved = true;
            }
        }
    }
    for (const fibre *stuck = fibres; stuck < fibres + used; stuck++) {
        if (stuck->awaited) {
            fprintf(stderr, "thread %u of block %u waits for threads that never come\n", stuck->thread,
                    blockIdx.x);
            abort();
        }
    }
}

} // namespace

void run_grid(dim3 blocks, dim3 threads, void (*body)(void *state), void *state) {
    fibres = fibres ? fibres : map_fibres();
    gridDim = blocks;
    blockDim = threads;
    kernel_body = body;
    kernel_state = state;
    for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++)
        run_block();
}

void wait_for_block() {
    wait_at(&block_barrier, blockDim.x);
}

double exchange_in_warp(double value, unsigned partner) {
    barrier *meeting = &warp_barriers[threadIdx.x / WARP];
    exchanged[threadIdx.x] = value;
    wait_at(meeting, WARP);
    const double received = exchanged[partner];
    wait_at(meeting, WARP);
    return received;
}
