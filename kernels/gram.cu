/* Cross-products, in double whatever the columns' type. Each warp forms a 4 x 4 patch of them. A block's
 * warps read the same rows, so each value comes from memory once, and memory bounds the speed. */
#include "gpu.cuh"

namespace {

enum { PATCH = 4, MAX_WARPS = (BLOCK_COLUMNS / PATCH) * (BLOCK_COLUMNS / PATCH), ROWS_AT_ONCE = 2 };

struct patch_list {
    int count;
    int teams; /* of `count` warps, in a block */
    uint8_t left[MAX_WARPS], right[MAX_WARPS];
};

/* A patch that overhangs the block repeats its last column. */
template <typename Real>
struct patch_columns {
    const Real *at[PATCH];

    __device__ patch_columns(const column_block &block, int first) {
        for (int a = 0; a < PATCH; a++)
            at[a] = static_cast<const Real *>(block.columns[smaller(first + a, block.count - 1)].at);
    }
};

template <typename Real>
__global__ void __launch_bounds__(MAX_WARPS *WARP)
    gram_kernel(const __grid_constant__ gram_pass pass, const __grid_constant__ patch_list patches) {
    const int warp = static_cast<int>(threadIdx.x) / WARP, lane = static_cast<int>(threadIdx.x) % WARP;
    const int first_left = patches.left[warp % patches.count],
              first_right = patches.right[warp % patches.count];
    const patch_columns<Real> left(pass.left, first_left), right(pass.right, first_right);
    const int64_t team = int64_t{blockIdx.x} * patches.teams + warp / patches.count;
    const int64_t step = int64_t{gridDim.x} * patches.teams * WARP * ROWS_AT_ONCE;
    double sums[PATCH][PATCH] = {};
    for (int64_t first = team * WARP * ROWS_AT_ONCE + lane; first < pass.rows; first += step) {
        for (int64_t turn = 0; turn < ROWS_AT_ONCE; turn++) {
            const int64_t row = smaller(first + turn * WARP, pass.rows - 1);
            const double factor = first + turn * WARP < pass.rows ? at_or_one(pass.factor, row) : 0;
            double scaled[PATCH];
            for (int a = 0; a < PATCH; a++)
                scaled[a] = factor * factor * left.at[a][row];
            for (int b = 0; b < PATCH; b++)
                for (int a = 0; a < PATCH; a++)
                    sums[a][b] += scaled[a] * right.at[b][row];
        }
    }
    for (int a = 0; a < PATCH; a++) {
        for (int b = 0; b < PATCH; b++) {
            const double sum = sum_across(sums[a][b], WARP);
            if (lane == 0 && first_left + a < pass.left.count && first_right + b < pass.right.count)
                atomic_add(&pass.products.at[int64_t{first_left + a} * pass.stride + first_right + b], sum);
        }
    }
}

} // namespace

void gpu_gram(engine *self, const gram_pass *pass) {
    patch_list patches = {};
    for (uint8_t a = 0; a < pass->left.count; a += PATCH) {
        for (uint8_t b = pass->is_symmetric ? a : 0; b < pass->right.count; b += PATCH) {
            patches.left[patches.count] = a;
            patches.right[patches.count++] = b;
        }
    }
    if (patches.count == 0)
        return;
    patches.teams = static_cast<int>(larger(BLOCK_THREADS / WARP / patches.count, 1));
    const block_shape each = {patches.teams * patches.count * WARP};
    const auto kernel = pass->left.columns[0].is_float ? gram_kernel<float> : gram_kernel<double>;
    const int64_t worthwhile = divide_up(pass->rows, int64_t{patches.teams} * WARP * ROWS_AT_ONCE * 8);
    launch(self, kernel, smaller(worthwhile, resident_blocks(self, kernel, each)), each, *pass, patches);
}
