/* Lays a sweep out over blocks and shared memory, and launches its kernels. */
#include "sweep.cuh"

#include <algorithm>
#include <numeric>

namespace {

/* Copies of the scattered sums spread the additions to a level, as long as they stay in the L2 cache. */
enum { MAX_COPIES = 32, CACHE_SHARE = 4, ROWS_PER_COPIED_SUM = 32 };

enum { MOST_LOCAL_BYTES = 40 << 10 };     /* for whole terms; the rest serves better as L1 cache */
enum { GRANTED_SHARED_BYTES = 48 << 10 }; /* a block has to ask for more */
enum { BANK_BYTES = 128 };                /* of one row of shared memory's banks */

/* An atomic addition in shared memory starts again when it meets another in its bank. If a level's sums fill
 * whole rows of banks, a thread's bank does not depend on its level, and a warp's additions never meet. */
int local_copies(int affordable, int thread_rows, int packs, int banks) {
    const int aligned = banks / std::gcd(banks, packs);
    return affordable >= thread_rows ? thread_rows
           : affordable >= aligned   ? affordable / aligned * aligned
                                     : affordable;
}

/* What a block can have for its sums, if as many are to share a multiprocessor as the registers allow. */
template <typename Pack>
int local_bytes(const gpu_engine *gpu, int blocks) {
    return gpu->shared_bytes / blocks - gpu->reserved_bytes - DECLARED_BYTES<Pack>;
}

/* Terms take the room for `room` levels in order of size. Gives how many they took. */
int place_terms(const sweep_matrix *matrix, int room, int *first) {
    int order[MAX_TERMS], levels = 0;
    std::iota(order, order + matrix->minor_count, 0);
    std::sort(order, order + matrix->minor_count,
              [&](int a, int b) { return matrix->minor[a].count < matrix->minor[b].count; });
    for (int i = 0; i < matrix->minor_count; i++) {
        const int term = order[i];
        const bool fits = matrix->minor[term].count <= room - levels;
        first[term] = fits ? levels : matrix->heavy.terms >> term & 1 ? HEAVY_LOCAL : NOT_LOCAL;
        levels += fits ? matrix->minor[term].count : 0;
    }
    return levels;
}

/* Room that the terms and the heavy hitters leave holds further copies of the terms. */
template <typename Pack>
sweep_layout lay_out(const sweep_matrix *matrix, int columns, int bytes) {
    const int packs = static_cast<int>(divide_up(columns, Pack::width)), thread_rows = BLOCK_THREADS / packs;
    const int slots = matrix->heavy.terms ? HEAVY_SLOTS * HEAVY_COPIES<Pack> : 0;
    const int level_bytes = packs * static_cast<int>(sizeof(Pack));
    const int room = std::min(bytes / level_bytes - slots, MOST_LOCAL_BYTES / level_bytes);
    assert(room >= 0);
    local_layout local = {};
    const int levels = place_terms(matrix, room, local.first);
    local.width =
        packs * local_copies(room / std::max(levels, 1), thread_rows, packs, BANK_BYTES / sizeof(Pack));
    local.heavy = levels * local.width;
    local.length = local.heavy + slots * packs;
    for (int i = 0; i < matrix->minor_count; i++)
        if (local.first[i] >= 0)
            local.first[i] *= local.width;
    return {static_cast<uint32_t>(divide_up(matrix->rows, int64_t{thread_rows} * THREAD_TILE)), packs,
            thread_rows, local};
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
    const bool weighted = has_multipliers(matrix);
    const int bytes =
        local_bytes<Pack>(as_gpu(self), weighted ? SWEEP_BLOCKS<Pack, true> : SWEEP_BLOCKS<Pack, false>);
    const sweep_layout layout = lay_out<Pack>(matrix, pass.block.count, bytes);
    pass.shape.tile_rows = layout.thread_rows * THREAD_TILE;
    clear_straddling(self, matrix, &pass);
    const int team_bits = team_bits_for(matrix);
    launch(self, straddle_kernel<typename Pack::real>,
           divide_up((int64_t{2} * layout.tiles * pass.block.count) << team_bits, BLOCK_THREADS),
           {BLOCK_THREADS}, *matrix, pass, int64_t{layout.tiles}, team_bits);
    const auto kernel = weighted ? sweep_kernel<Pack, restarts, true> : sweep_kernel<Pack, restarts, false>;
    const block_shape each = {BLOCK_THREADS, static_cast<size_t>(layout.local.length) * sizeof(Pack)};
    if (GRANTED_SHARED_BYTES < each.shared_bytes + DECLARED_BYTES<Pack>)
        succeeded(self, cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
    launch(self, kernel, smaller(layout.tiles, resident_blocks(self, kernel, each)), each, *matrix, pass,
           layout);
}

} // namespace

sweep_shape gpu_shape_sweep(const engine *self, const sweep_matrix *matrix, int columns) {
    sweep_shape shape = {};
    shape.stride = columns <= 2 ? columns : static_cast<int>(divide_up(columns, 4)) * 4;
    /* The L2 cache's rate of requests bounds a sweep in float, and a level that crosses a line makes two. */
    shape.float_stride = shape.stride == 12 ? 16 : shape.stride;
    shape.tile_rows = BLOCK_THREADS / columns * THREAD_TILE;
    const int64_t entries = larger(matrix->entries, 1);
    const int64_t cached = static_cast<const gpu_engine *>(self)->cache_bytes / CACHE_SHARE;
    const int64_t affordable = smaller(cached / (entries * shape.stride * int64_t{sizeof(double)}),
                                       matrix->rows / (entries * ROWS_PER_COPIED_SUM));
    shape.copies = static_cast<int>(smaller(larger(affordable, 1), MAX_COPIES));
    return shape;
}

void gpu_sweep(engine *self, const sweep_matrix *matrix, const sweep_pass *pass) {
    const bool packs = COMPILES_PACK_ATOMICS && as_gpu(self)->code_version >= PACK_ATOMICS_CODE &&
                       pass->shape.stride % four_floats::width == 0;
    if (pass->is_restart)
        launch_sweep<one_double, true>(self, matrix, *pass);
    else if (!pass->gathered.is_float)
        launch_sweep<one_double, false>(self, matrix, *pass);
    else if (packs)
        launch_sweep<four_floats, false>(self, matrix, *pass);
    else
        launch_sweep<one_float, false>(self, matrix, *pass);
}
