/* As much of CUDA as kernels/ uses, for the host's C++ compiler. Device memory is heap memory, so the address
 * sanitizer checks every access, and a block's threads are fibres. It finds no races and gives no timings. */
#ifndef FEREG_TESTS_CUDA_RUNTIME_H
#define FEREG_TESTS_CUDA_RUNTIME_H

#include "fibres.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* ---- The language ---- */

#define CUDART_VERSION 13000
#define __global__
#define __device__
#define __grid_constant__
#define __launch_bounds__(...)
#define __shared__ static /* blocks run one after another */

struct __attribute__((aligned(16), may_alias)) int4 {
    int x, y, z, w;
};

struct __attribute__((aligned(16), may_alias)) float4 {
    float x, y, z, w;
};

/* On the heap, and of the size that the launch asked for, so that the address sanitizer knows its end. */
inline void *launched_bytes;

inline void *launched_shared_memory() {
    return launched_bytes;
}

inline void __syncthreads() {
    wait_for_block();
}

inline double __shfl_xor_sync(unsigned, double value, int distance) {
    return exchange_in_warp(value, threadIdx.x ^ static_cast<unsigned>(distance));
}

inline int __clz(int bits) {
    return __builtin_clz(static_cast<unsigned>(bits));
}

inline int __popc(int bits) {
    return __builtin_popcount(static_cast<unsigned>(bits));
}

template <typename Value>
Value atomicAdd(Value *sum, Value value) {
    const Value before = *sum;
    *sum += value;
    return before;
}

inline void atomicAdd(float4 *sum, float4 value) {
    *sum = {sum->x + value.x, sum->y + value.y, sum->z + value.z, sum->w + value.w};
}

/* With 16 bytes, every third thread loses, as if another had come first. */
template <typename Value>
Value atomicCAS(Value *target, [[maybe_unused]] Value expected, Value value) {
    Value before = *target;
    if constexpr (sizeof(Value) < sizeof(int4))
        *target = before == expected ? value : before;
    else if (threadIdx.x % 3 == 0)
        reinterpret_cast<unsigned char *>(&before)[threadIdx.x % sizeof before] ^= 1;
    else
        *target = value;
    return before;
}

template <typename Value>
Value __ldg(const Value *at) {
    return *at;
}

/* ---- The runtime. Every call finishes before it returns. ---- */

enum cudaError_t {
    cudaSuccess,
    cudaErrorMemoryAllocation,
    cudaErrorInvalidConfiguration,
    cudaErrorInvalidDevice,
    cudaErrorInvalidDeviceFunction,
    cudaErrorNoDevice,
    cudaErrorNoKernelImageForDevice,
    cudaErrorInsufficientDriver,
    cudaErrorUnsupportedPtxVersion
};
enum { cudaHostRegisterDefault, cudaHostAllocMapped, cudaStreamNonBlocking, cudaEventDisableTiming };
enum { cudaFuncAttributeMaxDynamicSharedMemorySize };
enum { cudaMemcpyHostToDevice, cudaMemcpyDefault };
enum cudaDeviceAttr {
    cudaDevAttrMultiProcessorCount,
    cudaDevAttrMaxThreadsPerMultiProcessor,
    cudaDevAttrMaxSharedMemoryPerMultiprocessor,
    cudaDevAttrReservedSharedMemoryPerBlock,
    cudaDevAttrL2CacheSize,
    cudaDevAttrComputeCapabilityMajor,
    cudaDevAttrComputeCapabilityMinor,
    cudaDevAttrClockRate,
    cudaDevAttrMemoryClockRate,
    cudaDevAttrGlobalMemoryBusWidth,
    cudaDevAttrSingleToDoublePrecisionPerfRatio
};

/* Handles are allocated, so that the leak checker sees one that is never destroyed. */
typedef void *cudaStream_t, *cudaEvent_t;

struct cudaLaunchConfig_t {
    dim3 gridDim, blockDim;
    size_t dynamicSmemBytes;
    cudaStream_t stream;
};

struct cudaFuncAttributes {
    int ptxVersion;
};

struct cudaDeviceProp {
    char name[256];
    int major, minor;
    size_t totalGlobalMem;
};

constexpr size_t EMULATED_MEMORY = size_t{4} << 30;

/* Stricter than CUDA: a thread has no device until it sets one. */
inline thread_local cudaError_t thread_device = cudaErrorInvalidDevice;

inline cudaError_t cudaDriverGetVersion(int *version) {
    *version = CUDART_VERSION;
    return cudaSuccess;
}

inline cudaError_t cudaGetDeviceCount(int *count) {
    *count = 1;
    return cudaSuccess;
}

inline cudaError_t cudaGetDevice(int *device) {
    *device = thread_device == cudaSuccess ? 0 : 1;
    return cudaSuccess;
}

inline cudaError_t cudaSetDevice(int) {
    return thread_device = cudaSuccess;
}

/* Fresh memory holds NaNs and negative indices. */
inline cudaError_t cudaMalloc(void **memory, size_t bytes) {
    if (posix_memalign(memory, 256, bytes) != 0)
        return cudaErrorMemoryAllocation;
    memset(*memory, 0xff, bytes);
    return thread_device;
}

inline cudaError_t cudaHostAlloc(void **memory, size_t bytes, int) {
    return posix_memalign(memory, 256, bytes) == 0 ? cudaSuccess : cudaErrorMemoryAllocation;
}

inline cudaError_t cudaFree(void *memory) {
    free(memory);
    return cudaSuccess;
}

inline cudaError_t cudaFreeHost(void *memory) {
    return cudaFree(memory);
}

inline cudaError_t make_handle(void **handle, int) {
    return cudaMalloc(handle, 1);
}

template <typename... Arguments>
cudaError_t nothing_to_do(Arguments...) {
    return cudaSuccess;
}

#define cudaStreamDestroy cudaFree
#define cudaEventDestroy cudaFree
#define cudaStreamCreateWithFlags make_handle
#define cudaEventCreateWithFlags make_handle
#define cudaStreamSynchronize nothing_to_do
#define cudaEventSynchronize nothing_to_do
#define cudaFuncSetAttribute nothing_to_do
#define cudaHostRegister nothing_to_do
#define cudaHostUnregister nothing_to_do
#define cudaEventRecord nothing_to_do
#define cudaGetLastError nothing_to_do

inline cudaError_t cudaMemsetAsync(void *target, int byte, size_t bytes, cudaStream_t) {
    memset(target, byte, bytes);
    return thread_device;
}

inline cudaError_t cudaMemcpyAsync(void *target, const void *source, size_t bytes, int, cudaStream_t) {
    memcpy(target, source, bytes);
    return thread_device;
}

inline cudaError_t cudaMemGetInfo(size_t *unused, size_t *total) {
    *unused = *total = EMULATED_MEMORY;
    return cudaSuccess;
}

inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int) {
    *properties = {"CUDA on the CPU", 0, 0, EMULATED_MEMORY};
    return cudaSuccess;
}

/* An H100 or a T4, but with three resident blocks: enough to meet, and few enough that each takes several
 * tiles. Their clock is raised to give the real card's rates. EMULATE_DOUBLE_RATIO=N makes double precision
 * N times slower than single. */
inline cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int) {
    const int hopper[] = {3, 256, 228 << 10, 1 << 10, 50 << 20, 9, 0, 1980000 / 3 * 132, 2619000, 5120, 2};
    const int turing[] = {3, 256, 64 << 10, 0, 4 << 20, 7, 5, 1590000 / 3 * 40, 5001000, 256, 32};
    const char *ratio = getenv("EMULATE_DOUBLE_RATIO");
    *value = getenv("EMULATE_TURING") ? turing[attribute] : hopper[attribute];
    if (ratio && attribute == cudaDevAttrSingleToDoublePrecisionPerfRatio)
        *value = static_cast<int>(strtol(ratio, nullptr, 10));
    return cudaSuccess;
}

template <typename Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, Kernel) {
    attributes->ptxVersion = getenv("EMULATE_TURING") ? 75 : 90;
    return cudaSuccess;
}

template <typename Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, Kernel, int, size_t) {
    *blocks = 1;
    return cudaSuccess;
}

inline const char *cudaGetErrorString(cudaError_t result) {
    return result == cudaErrorMemoryAllocation ? "out of memory" : "invalid device or configuration";
}

template <typename... Parameters, typename... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(Parameters...),
                               const Arguments &...arguments) {
    if (config->gridDim.x == 0 || config->blockDim.x == 0 || config->blockDim.x > MAX_BLOCK_THREADS)
        return cudaErrorInvalidConfiguration;
    if (cudaMalloc(&launched_bytes, config->dynamicSmemBytes) != cudaSuccess)
        return cudaErrorInvalidDevice;
    auto call = [&] { kernel(arguments...); };
    run_grid(
        config->gridDim, config->blockDim, [](void *body) { (*static_cast<decltype(call) *>(body))(); },
        &call);
    return cudaFree(launched_bytes);
}

#endif
