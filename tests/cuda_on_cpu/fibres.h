/* Runs a grid on the calling thread: block by block, each thread until it ends or has to wait for others. */
#ifndef FEREG_TESTS_FIBRES_H
#define FEREG_TESTS_FIBRES_H

struct dim3 {
    unsigned x;
    constexpr dim3(unsigned size = 0) noexcept : x(size) {}
};

enum { MAX_BLOCK_THREADS = 1024 };

extern dim3 threadIdx, blockIdx, blockDim, gridDim;

/* Aborts if threads wait for each other in vain. */
void run_grid(dim3 blocks, dim3 threads, void (*body)(void *state), void *state);

void wait_for_block();

/* Gives the value that thread `partner` passed. The whole warp must call it. */
double exchange_in_warp(double value, unsigned partner);

#endif
