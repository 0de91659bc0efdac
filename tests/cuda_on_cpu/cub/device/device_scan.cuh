/* CUB's running sum, by the standard library. */
#ifndef FEREG_TESTS_CUB_SCAN_CUH
#define FEREG_TESTS_CUB_SCAN_CUH

#include <cuda_runtime.h>

#include <numeric>

namespace cub {

struct DeviceScan {
    template <typename Value>
    static cudaError_t ExclusiveSum(void *scratch, size_t &bytes, Value *in, Value *out, size_t count,
                                    cudaStream_t) {
        bytes = 1;
        if (scratch)
            std::exclusive_scan(in, in + count, out, Value{0});
        return cudaSuccess;
    }
};

} // namespace cub

#endif
