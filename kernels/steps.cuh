/* A step's items, as threads take them: neighbouring threads have neighbouring columns. */
#ifndef FEREG_KERNELS_STEPS_CUH
#define FEREG_KERNELS_STEPS_CUH

#include "gpu.cuh"

struct step_extent {
    int64_t items;
    int width;
};

/* Division in 64 bits costs more than most steps do. */
inline __device__ int64_t row_of_item(int64_t item, step_extent extent) {
    if (extent.width == 1)
        return item;
    return item <= UINT32_MAX ? static_cast<uint32_t>(item) / static_cast<uint32_t>(extent.width)
                              : item / extent.width;
}

template <auto body, typename Step>
inline __device__ void run_item(const Step *arguments, int64_t item, step_extent extent) {
    const int64_t i = row_of_item(item, extent);
    body(arguments, i, static_cast<int>(item - i * extent.width), static_cast<int>(i & INT32_MAX));
}

#endif
