/* The CUDA back end's state and calls, as device/backend.h describes them. All of an engine's work goes
 * down one stream, and every call first sets its thread's CUDA device.
 *
 * The types rule out the usual faults of CUDA programs. `launch` refuses bare pointers, so only the spans
 * that the arena makes can reach a kernel. It takes only trivially copyable structs, so no container with
 * memory on the host can be an argument. And atomics.cuh does not let a double be added to a float. */
#ifndef FEREG_KERNELS_GPU_CUH
#define FEREG_KERNELS_GPU_CUH

#include "platform.cuh"

#include <assert.h>
#include <type_traits>

extern "C" {
#include "base/error.h"
#include "device/calls.h"
}

enum { BLOCK_THREADS = 256 };
enum { DEVICE = 0 }; /* the first that CUDA_VISIBLE_DEVICES leaves */

struct staging_area;

struct gpu_engine : engine {
    cudaStream_t stream;
    int multiprocessors;
    int shared_bytes;   /* of a multiprocessor */
    int reserved_bytes; /* of those, for each block */
    int cache_bytes;    /* L2 */
    int code_version;   /* of the kernels that it runs, such as 90; through PTX, it may be below the chip's */
    staging_area *staging;
};

static inline gpu_engine *as_gpu(engine *self) {
    return static_cast<gpu_engine *>(self);
}

/* Fails the engine unless `result` is a success. */
inline bool succeeded(engine *self, cudaError_t result) {
    if (result == cudaErrorMemoryAllocation)
        engine_fail(self, FEREG_NO_GPU_MEMORY, "out of GPU memory; try --device cpu");
    else if (result != cudaSuccess)
        engine_fail(self, FEREG_GPU_FAILURE, "the GPU failed: %s", cudaGetErrorString(result));
    return result == cudaSuccess;
}

/* CUDA's current device belongs to the thread. An engine passes from thread to thread, and a program that
 * calls the library may have chosen another device. Asking is cheaper than setting, and launches are many. */
inline cudaError_t use_device() {
    int current = 0;
    return cudaGetDevice(&current) == cudaSuccess && current == DEVICE ? cudaSuccess : cudaSetDevice(DEVICE);
}

struct block_shape {
    int threads;
    size_t shared_bytes = 0; /* beyond what the kernel declares */
};

/* Every launch goes through here. */
template <typename... Parameters, typename... Arguments>
void launch(engine *self, void (*kernel)(Parameters...), int64_t blocks, block_shape each,
            const Arguments &...arguments) {
    static_assert((std::is_trivially_copyable_v<Parameters> && ...), "a kernel takes plain structs only");
    static_assert(!(std::is_pointer_v<Parameters> || ...), "a kernel takes spans, never bare pointers");
    assert(blocks <= INT32_MAX);
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3(static_cast<unsigned>(blocks));
    config.blockDim = dim3(static_cast<unsigned>(each.threads));
    config.dynamicSmemBytes = each.shared_bytes;
    config.stream = as_gpu(self)->stream;
    succeeded(self, cudaLaunchKernelEx(&config, kernel, arguments...));
}

/* How many blocks of a kernel the GPU runs at once. */
template <typename Kernel>
int64_t resident_blocks(engine *self, Kernel kernel, block_shape each) {
    int blocks = 1;
    succeeded(self, cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, each.threads,
                                                                  each.shared_bytes));
    return larger(blocks, 1) * as_gpu(self)->multiprocessors;
}

/* transfer.cu */
cudaError_t open_staging(gpu_engine *self);
void close_staging(gpu_engine *self);
void gpu_upload(engine *self, void *target, int64_t count, const upload_source *source);
void gpu_copy(engine *self, void *target, const void *source, size_t bytes);
void gpu_download(engine *self, void *host, const void *source, size_t bytes);

void gpu_run(engine *self, int step, const void *arguments, int64_t count, int width);
void gpu_sort_pairs(engine *self, sort_buffers *buffers, int64_t count, int bits);
void gpu_exclusive_sum(engine *self, ints values, int64_t count);
sweep_shape gpu_shape_sweep(const engine *self, const sweep_matrix *matrix, int columns);
void gpu_sweep(engine *self, const sweep_matrix *matrix, const sweep_pass *pass);
void gpu_gram(engine *self, const gram_pass *pass);

#endif
