/* Prints, as JSON, the seconds that CUDA takes to start, and the bytes per second of a copy within the
 * device (read plus written) and of a copy to it from pinned memory. */
extern "C" {
#include "base/context.h"
}

#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>

/* Far larger than the GPU's cache. */
constexpr size_t DEVICE_BYTES = 1 << 30, HOST_BYTES = 256 << 20;
constexpr int COPIES = 10;

static void require(cudaError_t status) {
    if (status != cudaSuccess) {
        fprintf(stderr, "ceilings: %s\n", cudaGetErrorString(status));
        exit(1);
    }
}

static double bytes_per_second(void *to, const void *from, size_t bytes) {
    require(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
    require(cudaDeviceSynchronize());
    double start = seconds_now();
    for (int copy = 0; copy < COPIES; copy++)
        require(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault));
    require(cudaDeviceSynchronize());
    return static_cast<double>(COPIES * bytes) / (seconds_now() - start);
}

int main() {
    double start = seconds_now();
    require(cudaFree(nullptr));
    double start_seconds = seconds_now() - start;

    void *source, *target, *pinned;
    require(cudaMalloc(&source, DEVICE_BYTES));
    require(cudaMalloc(&target, DEVICE_BYTES));
    require(cudaMallocHost(&pinned, HOST_BYTES));
    double copy = 2 * bytes_per_second(target, source, DEVICE_BYTES);
    double upload = bytes_per_second(target, pinned, HOST_BYTES);
    printf("{\"start\": %g, \"copy\": %g, \"upload\": %g}\n", start_seconds, copy, upload);
    return 0;
}
