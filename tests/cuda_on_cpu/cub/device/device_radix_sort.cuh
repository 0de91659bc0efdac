/* CUB's radix sort, by the standard library. */
#ifndef FEREG_TESTS_CUB_RADIX_SORT_CUH
#define FEREG_TESTS_CUB_RADIX_SORT_CUH

#include <cuda_runtime.h>

#include <algorithm>
#include <numeric>
#include <vector>

namespace cub {

template <typename Value>
struct DoubleBuffer {
    Value *buffers[2];
    int selector = 0;
    DoubleBuffer(Value *current, Value *alternate) : buffers{current, alternate} {}
};

struct DeviceRadixSort {
    template <typename Key, typename Value>
    static cudaError_t SortPairs(void *scratch, size_t &bytes, DoubleBuffer<Key> &keys,
                                 DoubleBuffer<Value> &values, size_t count, int, int end_bit, cudaStream_t) {
        bytes = 1;
        if (!scratch)
            return cudaSuccess;
        const Key *key = keys.buffers[0], mask = static_cast<Key>((1ULL << end_bit) - 1);
        std::vector<size_t> order(count);
        std::iota(order.begin(), order.end(), 0);
        std::stable_sort(order.begin(), order.end(),
                         [=](size_t a, size_t b) { return (key[a] & mask) < (key[b] & mask); });
        for (size_t i = 0; i < count; i++) {
            keys.buffers[1][i] = key[order[i]];
            values.buffers[1][i] = values.buffers[0][order[i]];
        }
        keys.selector = values.selector = 1;
        return cudaSuccess;
    }
};

} // namespace cub

#endif
