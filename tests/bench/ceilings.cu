/* Prints, as JSON, the seconds that CUDA takes to start, and the bytes per second of a copy within the
 * device (read plus written) and of a copy to it from pinned memory. Also the seconds per row that the
 * random accesses of `wide` take with no other work, in double and in single. */
extern "C" {
#include "base/context.h"
}

#include "../../kernels/pack.cuh"

#include <cuda_runtime.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* Far larger than the GPU's cache. */
constexpr size_t DEVICE_BYTES = 1 << 30, HOST_BYTES = 256 << 20;
constexpr int REPEATS = 10;
constexpr uint32_t WIDE_ROWS = 30000000, WIDE_LEVELS = WIDE_ROWS / 230, WIDE_COLUMNS = 11;
constexpr uint32_t ROWS_AT_ONCE = 8, THREADS = 256;

static void require(cudaError_t status) {
    if (status != cudaSuccess) {
        fprintf(stderr, "ceilings: %s\n", cudaGetErrorString(status));
        exit(1);
    }
}

template <typename Work>
static double seconds_for(Work work) {
    work();
    require(cudaDeviceSynchronize());
    const double start = seconds_now();
    for (int repeat = 0; repeat < REPEATS; repeat++)
        work();
    require(cudaGetLastError());
    require(cudaDeviceSynchronize());
    return (seconds_now() - start) / REPEATS;
}

static double bytes_per_second(void *to, const void *from, size_t bytes) {
    return static_cast<double>(bytes) /
           seconds_for([=] { require(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault)); });
}

/* Each row gathers its level's values from one table, and adds them to another. */
template <typename Pack, uint32_t PACKS, uint32_t STRIDE>
__global__ void gather_and_add(const Pack *table, Pack *sums) {
    const uint32_t thread = blockIdx.x * THREADS + threadIdx.x, first = thread / PACKS * ROWS_AT_ONCE;
    uint32_t places[ROWS_AT_ONCE];
    Pack values[ROWS_AT_ONCE];
    for (uint32_t r = 0; r < ROWS_AT_ONCE; r++) {
        const uint32_t spread = (first + r) * 0x9e3779b1U, mixed = (spread ^ spread >> 15) * 0x85ebca6bU;
        places[r] = static_cast<uint32_t>(uint64_t{mixed} * WIDE_LEVELS >> 32) * STRIDE + thread % PACKS;
        values[r] = load_pack(table + places[r]);
    }
    for (uint32_t r = 0; r < ROWS_AT_ONCE; r++)
        add_to_global(sums + places[r], values[r]);
}

template <typename Pack, uint32_t REALS_PER_LEVEL>
static double seconds_per_row(const void *table, void *sums) {
    constexpr uint32_t PACKS = (WIDE_COLUMNS + Pack::width - 1) / Pack::width;
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3(WIDE_ROWS / ROWS_AT_ONCE * PACKS / THREADS);
    config.blockDim = dim3(THREADS);
    return seconds_for([=] {
               require(cudaLaunchKernelEx(&config, gather_and_add<Pack, PACKS, REALS_PER_LEVEL / Pack::width>,
                                          static_cast<const Pack *>(table), static_cast<Pack *>(sums)));
           }) /
           WIDE_ROWS;
}

int main() {
    double start = seconds_now();
    require(cudaFree(nullptr));
    double start_seconds = seconds_now() - start;

    void *source, *target, *pinned;
    require(cudaMalloc(&source, DEVICE_BYTES));
    require(cudaMalloc(&target, DEVICE_BYTES));
    require(cudaMemset(source, 0, DEVICE_BYTES));
    require(cudaMallocHost(&pinned, HOST_BYTES));
    double copy = 2 * bytes_per_second(target, source, DEVICE_BYTES);
    double upload = bytes_per_second(target, pinned, HOST_BYTES);
    printf("{\"start\": %g, \"copy\": %g, \"upload\": %g, \"double\": %g, \"single\": %g}\n", start_seconds,
           copy, upload, seconds_per_row<one_double, 12>(source, target),
           seconds_per_row<four_floats, 16>(source, target));
    return 0;
}
