/* Sorting and running sums, by CUB. Memory bounds both: the sort moves every pair once for each 8 bits. */
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "gpu.cuh"

namespace {

/* A CUB call says how much scratch memory it wants when it is given none. */
template <typename Call>
void call_with_scratch(engine *self, Call call) {
    size_t bytes = 0;
    if (!succeeded(self, call(nullptr, bytes)))
        return;
    scope scratch = {self};
    const records memory = new_records(&scratch, static_cast<int64_t>(bytes), 1);
    if (memory.at)
        succeeded(self, call(memory.at, bytes));
    release_scope(&scratch);
}

uint32_t *as_unsigned(ints values) {
    return reinterpret_cast<uint32_t *>(values.at);
}

} // namespace

void gpu_sort_pairs(engine *self, sort_buffers *buffers, int64_t count, int bits) {
    cub::DoubleBuffer<uint32_t> keys(as_unsigned(buffers->keys), as_unsigned(buffers->spare_keys));
    cub::DoubleBuffer<uint32_t> values(as_unsigned(buffers->values), as_unsigned(buffers->spare_values));
    call_with_scratch(self, [&](void *scratch, size_t &bytes) {
        return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, values, static_cast<uint32_t>(count), 0,
                                               bits, as_gpu(self)->stream);
    });
    if (keys.selector)
        std::swap(buffers->keys, buffers->spare_keys);
    if (values.selector)
        std::swap(buffers->values, buffers->spare_values);
}

void gpu_exclusive_sum(engine *self, ints values, int64_t count) {
    call_with_scratch(self, [&](void *scratch, size_t &bytes) {
        return cub::DeviceScan::ExclusiveSum(scratch, bytes, values.at, values.at,
                                             static_cast<uint32_t>(count), as_gpu(self)->stream);
    });
}
