/* The kernel that precedes a sweep, and sums the groups that straddle its tiles. It reads few rows, so the
 * wait for three dependent loads bounds it, unless groups are longer than tiles: then it gathers every row.
 */
#ifndef FEREG_KERNELS_STRADDLE_CUH
#define FEREG_KERNELS_STRADDLE_CUH

#include "strip.cuh"

/* The sum of factor * (what M is applied to), over every `step`th of `count` rows from `first` on. */
template <typename Real>
inline __device__ double sum_formed(const sweep_matrix &matrix, const sweep_pass &pass, doubles factor,
                                    int column, int64_t first, int count, int step) {
    double gathered = 0, own = 0;
    for (int index = 0; pass.gathered.at && index < matrix.minor_count; index++) {
        const minor_term &term = matrix.minor[index];
        const Real *table = entry_at(static_cast<const Real *>(pass.gathered.at) + column, term.first,
                                     bytes_per_level<Real>(pass));
        const int32_t *level = term.level.at + first;
        if (factor.at || term.multiplier.at) {
            for (int i = 0; i < count; i += step)
                gathered += at_or_one(factor, first + i) * at_or_one(term.multiplier, first + i) *
                            *entry_at(table, level[i], bytes_per_level<Real>(pass));
        } else {
#pragma unroll 4
            for (int i = 0; i < count; i += step)
                gathered += *entry_at(table, level[i], bytes_per_level<Real>(pass));
        }
    }
    for (int i = 0; pass.is_restart && i < count; i += step)
        own += at_or_one(factor, first + i) * real_at(pass.block.columns[column], first + i);
    return pass.is_restart ? own - gathered : gathered;
}

/* Sums the groups that straddle tiles. A team of 2^team_bits threads takes one column at one side of a tile.
 */
template <typename Real>
__global__ void __launch_bounds__(BLOCK_THREADS)
    straddle_kernel(const __grid_constant__ sweep_matrix matrix, const __grid_constant__ sweep_pass pass,
                    int64_t tiles, int team_bits) {
    const int team = 1 << team_bits, member = static_cast<int>(threadIdx.x) & (team - 1);
    const auto item = static_cast<uint32_t>(global_thread() >> team_bits);
    const auto columns = static_cast<uint32_t>(pass.block.count);
    const int column = static_cast<int>(item % columns), side = static_cast<int>(item / columns % 2);
    const int64_t tile = item / columns / 2;
    straddling_rows rows = {};
    if (tile < tiles)
        rows = find_straddling(&matrix, pass.shape.tile_rows, tile, side);
    for (int term = 0; term < matrix.major_count; term++) {
        const int count = static_cast<int>(larger(rows.end - rows.begin - member, 0));
        const double sum = sum_across(sum_formed<Real>(matrix, pass, matrix.major[term].multiplier, column,
                                                       rows.begin + member, count, team),
                                      team);
        if (member == 0 && rows.begin < rows.end)
            atomic_add(&pass.straddle.at[straddle_index(&matrix, &pass, rows.home, term) + column], sum);
    }
}

#endif
