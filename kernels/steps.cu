/* Compiles each step of device/steps into a kernel with one thread for each item. The speed of memory
 * bounds a step over the rows. A step over a coarse graph is bound by the launch itself, which takes a few
 * microseconds. */
#include "gpu.cuh"

namespace {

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

/* Neighbouring threads take neighbouring columns. */
template <auto body, typename Step>
inline __device__ void run_item(const Step *arguments, int64_t item, step_extent extent) {
    const int64_t i = row_of_item(item, extent);
    body(arguments, i, static_cast<int>(item - i * extent.width), static_cast<int>(i & INT32_MAX));
}

#define STEP_KERNEL(name, cost)                                                                              \
    __global__ void __launch_bounds__(BLOCK_THREADS)                                                         \
        name##_kernel(const __grid_constant__ name##_step arguments, step_extent extent) {                   \
        if (global_thread() < extent.items)                                                                  \
            run_item<name##_item>(&arguments, global_thread(), extent);                                      \
    }
FOR_EACH_STEP(STEP_KERNEL)

} // namespace

#define STEP_CASE(name, cost)                                                                                \
    case STEP_##name:                                                                                        \
        return launch(self, name##_kernel, blocks, {BLOCK_THREADS},                                          \
                      *static_cast<const name##_step *>(arguments), extent);

void gpu_run(engine *self, int step, const void *arguments, int64_t count, int width) {
    const step_extent extent = {count * width, width};
    const int64_t blocks = divide_up(extent.items, BLOCK_THREADS);
    switch (step) { FOR_EACH_STEP(STEP_CASE) }
}
