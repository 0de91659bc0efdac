/* What the steps need of a GPU; device/cpu/platform.h describes each item. */
#ifndef FEREG_KERNELS_PLATFORM_CUH
#define FEREG_KERNELS_PLATFORM_CUH

#include "atomics.cuh"

#include <math.h>
#include <stdint.h>

#define STEP_FUNCTION static inline __device__

enum { WARP = 32, STEP_LANES = WARP };

#define READ_SOON(address) ((void)0) /* other threads fill the wait */

/* An out-of-date read is allowed, so these may use the first-level cache. */
#define RACY_READ(address) (*(address))
#define RACY_WRITE(address, value) (*(address) = (value))

#define atomic_add_double atomic_add

STEP_FUNCTION uint64_t atomic_add_word(uint64_t *word, uint64_t value) {
    return atomicAdd(reinterpret_cast<unsigned long long *>(word), static_cast<unsigned long long>(value));
}

STEP_FUNCTION int32_t atomic_replace(int32_t *target, int32_t expected, int32_t value) {
    return atomicCAS(target, expected, value);
}

STEP_FUNCTION uint64_t atomic_replace_word(uint64_t *target, uint64_t expected, uint64_t value) {
    using word = unsigned long long;
    return atomicCAS(reinterpret_cast<word *>(target), word{expected}, word{value});
}

STEP_FUNCTION double sum_across(double value, int width) {
    for (int distance = width / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(0xffffffffU, value, distance);
    return value;
}

#ifdef __CUDACC__
/* As many bytes as the launch asked for. */
STEP_FUNCTION void *launched_shared_memory() {
    extern __shared__ int4 launched[];
    return launched;
}
#endif

STEP_FUNCTION int64_t global_thread() {
    return static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
}

#endif
