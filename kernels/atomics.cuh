/* The only atomic additions of single reals; thread_tile.cuh has those of four floats. CUDA's own converts
 * the value silently, which is how a double scalar comes to meet a float sum; here that does not compile. */
#ifndef FEREG_KERNELS_ATOMICS_CUH
#define FEREG_KERNELS_ATOMICS_CUH

#include <cuda_runtime.h>

static inline __device__ void atomic_add(float *sum, float value) {
    atomicAdd(sum, value);
}

static inline __device__ void atomic_add(double *sum, double value) {
    atomicAdd(sum, value);
}

template <typename Sum, typename Value>
void atomic_add(Sum *sum, Value value) = delete;

#endif
