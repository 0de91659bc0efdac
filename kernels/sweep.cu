/* Lays a sweep out over blocks and shared memory, and launches its kernels. */
#include "straddle.cuh"
#include "sweep.cuh"

#include <algorithm>
#include <numeric>

namespace {

/* Copies of the scattered sums spread the additions to a large level, as long as they stay in the L2 cache.
 */
enum { MAX_COPIES = 32, COPIES_BYTES = 12 << 20, ROWS_PER_COPIED_SUM = 32 };

enum { BANK_BYTES = 128 }; /* of one row of shared memory's banks */

/* An atomic addition in shared memory starts again when it meets another in its bank. If a level's sums fill
 * whole rows of banks, a thread's bank does not depend on its level, and a warp's additions never meet. */
int local_copies(int affordable, int lanes, int packs, int banks) {
    const int aligned = banks / std::gcd(banks, packs);
    return affordable >= lanes ? lanes : affordable >= aligned ? affordable / aligned * aligned : affordable;
}

/* Terms take shared memory in order of size, and what is left holds further copies of them all. */
template <typename Pack>
local_layout lay_out_local(const sweep_matrix *matrix, int lanes, int packs) {
    const int room = LOCAL_BYTES / static_cast<int>(sizeof(Pack)) / packs; /* in levels */
    int order[MAX_TERMS], levels = 0;
    std::iota(order, order + matrix->minor_count, 0);
    std::sort(order, order + matrix->minor_count,
              [&](int a, int b) { return matrix->minor[a].count < matrix->minor[b].count; });
    local_layout local = {};
    for (int i = 0; i < matrix->minor_count; i++) {
        const int32_t count = matrix->minor[order[i]].count;
        const bool fits = count <= room - levels;
        local.first[order[i]] = fits ? levels : NOT_LOCAL;
        levels += fits ? count : 0;
    }
    local.width = packs * local_copies(room / std::max(levels, 1), lanes, packs, BANK_BYTES / sizeof(Pack));
    local.length = levels * local.width;
    for (int i = 0; i < matrix->minor_count; i++)
        if (local.first[i] != NOT_LOCAL)
            local.first[i] *= local.width;
    return local;
}

template <typename Pack>
sweep_layout lay_out(const sweep_matrix *matrix, int columns) {
    const int packs = static_cast<int>(divide_up(columns, Pack::width)), lanes = BLOCK_THREADS / packs;
    return {static_cast<uint32_t>(divide_up(matrix->rows, int64_t{lanes} * STRIP)), packs, lanes,
            lay_out_local<Pack>(matrix, lanes, packs)};
}

bool has_multipliers(const sweep_matrix *matrix) {
    bool any = false;
    for (int i = 0; i < matrix->major_count; i++)
        any |= matrix->major[i].multiplier.at != nullptr;
    for (int i = 0; i < matrix->minor_count; i++)
        any |= matrix->minor[i].multiplier.at != nullptr;
    return any;
}

/* A thread of the straddle kernel should get about eight rows of a group. */
int team_bits_for(const sweep_matrix *matrix) {
    int bits = 0;
    while (1 << bits < WARP && int64_t{16} << bits <= matrix->rows / matrix->groups)
        bits++;
    return bits;
}

template <typename Pack, bool restarts>
void launch_sweep(engine *self, const sweep_matrix *matrix, sweep_pass pass) {
    const sweep_layout layout = lay_out<Pack>(matrix, pass.block.count);
    pass.shape.tile_rows = layout.lanes * STRIP;
    clear_straddling(self, matrix, &pass);
    const int team_bits = team_bits_for(matrix);
    launch(self, straddle_kernel<typename Pack::real>,
           divide_up((int64_t{2} * layout.tiles * pass.block.count) << team_bits, BLOCK_THREADS),
           BLOCK_THREADS, *matrix, pass, int64_t{layout.tiles}, team_bits);
    const auto kernel =
        has_multipliers(matrix) ? sweep_kernel<Pack, restarts, true> : sweep_kernel<Pack, restarts, false>;
    launch(self, kernel, smaller(layout.tiles, resident_blocks(self, kernel, BLOCK_THREADS)), BLOCK_THREADS,
           *matrix, pass, layout);
}

} // namespace

sweep_shape gpu_shape_sweep(const engine *, const sweep_matrix *matrix, int columns) {
    sweep_shape shape = {};
    shape.stride = columns <= 2 ? columns : static_cast<int>(divide_up(columns, 4)) * 4;
    /* The L2 cache's rate of requests bounds a sweep in float, and a level that crosses a line makes two. */
    shape.float_stride = shape.stride == 12 ? 16 : shape.stride;
    shape.tile_rows = BLOCK_THREADS / columns * STRIP;
    const int64_t entries = larger(matrix->entries, 1);
    const int64_t affordable = smaller(COPIES_BYTES / (entries * shape.stride * int64_t{sizeof(double)}),
                                       matrix->rows / (entries * ROWS_PER_COPIED_SUM));
    shape.copies = static_cast<int>(smaller(larger(affordable, 1), MAX_COPIES));
    return shape;
}

void gpu_sweep(engine *self, const sweep_matrix *matrix, const sweep_pass *pass) {
    const bool packs =
        as_gpu(self)->capability >= PACK_ATOMICS_CAPABILITY && pass->shape.stride % four_floats::width == 0;
    if (pass->is_restart)
        launch_sweep<one_double, true>(self, matrix, *pass);
    else if (!pass->gathered.is_float)
        launch_sweep<one_double, false>(self, matrix, *pass);
    else if (packs)
        launch_sweep<four_floats, false>(self, matrix, *pass);
    else
        launch_sweep<one_float, false>(self, matrix, *pass);
}
