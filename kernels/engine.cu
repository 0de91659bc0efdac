/* Opens the GPU and hands out its memory. */
#include "gpu.cuh"

extern "C" {
#include "base/memory.h"
}

#include <stdio.h>
#include <stdlib.h>

namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr size_t SMALLEST_SLAB = 0;
#else
constexpr size_t SMALLEST_SLAB = size_t{64} << 20;
#endif

/* Left to the driver, which loads kernels as they are first used. */
constexpr size_t DRIVER_MARGIN = size_t{128} << 20;

void *acquire(engine *self, size_t bytes, memory_kind kind) {
    if (kind == HOST_OVERFLOW && bytes > host_memory_available()) /* pinned pages can never be swapped out */
        return nullptr;
    void *memory = nullptr;
    const cudaError_t result =
        kind == OWN_MEMORY ? cudaMalloc(&memory, bytes) : cudaHostAlloc(&memory, bytes, cudaHostAllocMapped);
    if (result == cudaErrorMemoryAllocation)
        cudaGetLastError(); /* the caller may do with less */
    else
        succeeded(self, result);
    return result == cudaSuccess ? memory : nullptr;
}

void release(engine *self, void *memory, size_t, memory_kind kind) {
    cudaStreamSynchronize(as_gpu(self)->stream);
    if (kind == OWN_MEMORY)
        cudaFree(memory);
    else
        cudaFreeHost(memory);
}

size_t available(engine *self) {
    size_t unused = 0, total = 0;
    succeeded(self, cudaMemGetInfo(&unused, &total));
    return unused > DRIVER_MARGIN ? unused - DRIVER_MARGIN : 0;
}

void zero(engine *self, void *target, size_t bytes) {
    succeeded(self, cudaMemsetAsync(target, 0, bytes, as_gpu(self)->stream));
}

/* Atomic additions to one address take turns. Copies spread them, while they stay in the L2 cache and cost
 * little to fold. */
void shape_accumulator(const engine *, int64_t size, int64_t additions, accumulator *shaped) {
    const int most_copies = additions >= 1 << 22 ? 256 : 32;
    const int64_t most_sums = smaller(additions / 16, 1 << 20);
    shaped->copies = 1;
    while (shaped->copies < most_copies && 2 * size * shaped->copies <= most_sums)
        shaped->copies *= 2;
    shaped->stride = size;
    shaped->is_shared = true;
}

void close_engine(engine *self) {
    gpu_engine *gpu = as_gpu(self);
    close_staging(gpu);
    if (gpu->stream)
        cudaStreamDestroy(gpu->stream);
    free(gpu);
}

/* A back end's call, after use_device. */
template <typename Call, Call call>
struct on_device;

template <typename Result, typename... Arguments, Result (*call)(engine *, Arguments...)>
struct on_device<Result (*)(engine *, Arguments...), call> {
    static Result run(engine *self, Arguments... arguments) {
        succeeded(self, use_device());
        return call(self, arguments...);
    }
};

#define ON_DEVICE(call) on_device<decltype(&(call)), call>::run

backend gpu_calls() {
    backend calls = {};
    calls.device = FEREG_DEVICE_GPU;
    calls.wants_thread_tiles = true;
    /* A memory checker sees an array's bounds only if it is an allocation of its own. */
    calls.smallest_slab = getenv("FEREG_SEPARATE_ARRAYS") ? 0 : SMALLEST_SLAB;
    calls.acquire = ON_DEVICE(acquire);
    calls.release = ON_DEVICE(release);
    calls.available = ON_DEVICE(available);
    calls.upload = ON_DEVICE(gpu_upload);
    calls.copy = ON_DEVICE(gpu_copy);
    calls.download = ON_DEVICE(gpu_download);
    calls.zero = ON_DEVICE(zero);
    calls.run = ON_DEVICE(gpu_run);
    calls.shape_accumulator = shape_accumulator;
    calls.sort_pairs = ON_DEVICE(gpu_sort_pairs);
    calls.exclusive_sum = ON_DEVICE(gpu_exclusive_sum);
    calls.shape_sweep = gpu_shape_sweep;
    calls.sweep = ON_DEVICE(gpu_sweep);
    calls.gram = ON_DEVICE(gpu_gram);
    calls.close = ON_DEVICE(close_engine);
    return calls;
}

__global__ void do_nothing() {}

/* Asking about a kernel also shows that this build has code for the chip. */
cudaError_t describe_device(gpu_engine *gpu) {
    int threads_of_each = 0;
    const struct {
        int *value;
        cudaDeviceAttr attribute;
    } wanted[] = {{&gpu->multiprocessors, cudaDevAttrMultiProcessorCount},
                  {&threads_of_each, cudaDevAttrMaxThreadsPerMultiProcessor},
                  {&gpu->shared_bytes, cudaDevAttrMaxSharedMemoryPerMultiprocessor},
                  {&gpu->reserved_bytes, cudaDevAttrReservedSharedMemoryPerBlock},
                  {&gpu->cache_bytes, cudaDevAttrL2CacheSize}};
    cudaFuncAttributes kernel = {};
    cudaError_t result = cudaFuncGetAttributes(&kernel, do_nothing);
    gpu->code_version = kernel.ptxVersion;
    for (const auto &each : wanted)
        if (result == cudaSuccess)
            result = cudaDeviceGetAttribute(each.value, each.attribute, DEVICE);
    gpu->calls.threads_at_once = gpu->multiprocessors * threads_of_each;
    return result;
}

/* Some cards report no clock or bus, such as those that share the host's memory. */
double attribute_or(double unknown, cudaDeviceAttr attribute) {
    int value = 0;
    if (cudaDeviceGetAttribute(&value, attribute, DEVICE) != cudaSuccess)
        cudaGetLastError();
    return value > 0 ? value : unknown;
}

/* A multiprocessor makes 64 multiply-adds of floats in a cycle up to compute capability 8.0, and 128 after
 * it. Memory moves its bus's width twice in a cycle. CUDA gives both clocks in kilohertz. */
gpu_rates find_rates(int multiprocessors) {
    const double capability = 10 * attribute_or(INFINITY, cudaDevAttrComputeCapabilityMajor) +
                              attribute_or(0, cudaDevAttrComputeCapabilityMinor);
    const double clock = 1e3 * attribute_or(INFINITY, cudaDevAttrClockRate);
    const double memory_clock = 1e3 * attribute_or(INFINITY, cudaDevAttrMemoryClockRate);
    gpu_rates rates = {};
    rates.single_flops = 2 * clock * multiprocessors * (capability <= 80 ? 64 : 128);
    rates.double_flops = rates.single_flops / attribute_or(1, cudaDevAttrSingleToDoublePrecisionPerfRatio);
    rates.bytes_per_second = 2 * memory_clock * attribute_or(INFINITY, cudaDevAttrGlobalMemoryBusWidth) / 8;
    return rates;
}

cudaError_t start(gpu_engine *gpu) {
    cudaError_t result = cudaSetDevice(DEVICE);
    if (result == cudaSuccess)
        result = describe_device(gpu);
    if (result == cudaSuccess)
        result = cudaStreamCreateWithFlags(&gpu->stream, cudaStreamNonBlocking);
    return result == cudaSuccess ? open_staging(gpu) : result;
}

/* CUDA numbers version 12.4 as 12040. Machine code runs on any driver of the same major version, but PTX
 * needs one as new as its compiler. */
fereg_status fail_unusable(cudaError_t result, fereg_error *error) {
    int driver = 0;
    cudaDriverGetVersion(&driver);
    const int needed = result == cudaErrorInsufficientDriver ? CUDART_VERSION / 1000 * 1000 : CUDART_VERSION;
    if (driver == 0)
        return FAIL(error, FEREG_GPU_FAILURE, "no usable GPU: no NVIDIA driver is installed");
    if (result == cudaErrorMemoryAllocation)
        return FAIL(error, FEREG_NO_GPU_MEMORY, "no usable GPU: it is out of memory");
    if (result == cudaErrorInsufficientDriver || result == cudaErrorUnsupportedPtxVersion)
        return FAIL(error, FEREG_GPU_FAILURE,
                    "no usable GPU: the NVIDIA driver is too old: it serves CUDA %d.%d, and this fereg needs "
                    "%d.%d; update the driver, or build with an older CUDA",
                    driver / 1000, driver % 1000 / 10, needed / 1000, needed % 1000 / 10);
    if (result == cudaErrorNoKernelImageForDevice || result == cudaErrorInvalidDeviceFunction)
        return FAIL(error, FEREG_GPU_FAILURE, "no usable GPU: it is too old for this fereg, built with %s",
                    GPU_BUILD);
    return FAIL(error, FEREG_GPU_FAILURE, "no usable GPU: %s", cudaGetErrorString(result));
}

} // namespace

fereg_status engine_open_gpu(const run_context *context, engine **opened, fereg_error *error) {
    *opened = nullptr;
    auto *gpu = static_cast<gpu_engine *>(calloc(1, sizeof(gpu_engine)));
    if (!gpu)
        return FAIL_NO_MEMORY(error);
    gpu->calls = gpu_calls();
    gpu->context = context;
    gpu->limit = context->options->gpu_memory_limit;
    const cudaError_t result = start(gpu);
    if (result != cudaSuccess) {
        close_engine(gpu);
        return fail_unusable(result, error);
    }
    gpu->rates = find_rates(gpu->multiprocessors);
    *opened = gpu;
    return FEREG_OK;
}

bool gpu_is_present(void) {
    int driver = 0, count = 0;
    cudaDriverGetVersion(&driver);
    return driver > 0 && cudaGetDeviceCount(&count) != cudaErrorNoDevice;
}

const char *fereg_gpu_build(void) {
    return GPU_BUILD;
}

fereg_status fereg_list_gpus(fereg_gpu *gpus, size_t capacity, size_t *count, fereg_error *error) {
    int found = 0;
    cudaError_t result = cudaGetDeviceCount(&found);
    for (*count = 0; result == cudaSuccess && *count < capacity && static_cast<int>(*count) < found;
         ++*count) {
        cudaDeviceProp properties = {};
        result = cudaGetDeviceProperties(&properties, static_cast<int>(*count));
        fereg_gpu *gpu = &gpus[*count];
        snprintf(gpu->name, sizeof gpu->name, "%s", properties.name);
        gpu->major = properties.major;
        gpu->minor = properties.minor;
        gpu->memory_bytes = properties.totalGlobalMem;
    }
    return result == cudaSuccess ? FEREG_OK : fail_unusable(result, error);
}
