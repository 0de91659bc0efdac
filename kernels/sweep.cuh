/* The kernel of a sweep (see device/sweep.h): gather, project and scatter in one pass over the rows.
 *
 * A thread holds one pack of columns of one strip. Neighbouring threads have the same strip, so a row's
 * gathers and atomic additions fall in one cache line. An iteration reads only the rows' levels, so those
 * gathers and additions bound its speed. */
#ifndef FEREG_KERNELS_SWEEP_CUH
#define FEREG_KERNELS_SWEEP_CUH

#include "project.cuh"
#include "scatter.cuh"

struct sweep_layout {
    uint32_t tiles;
    int packs; /* of a row */
    int lanes; /* strips in a tile */
    local_layout local;
};

inline __device__ strip<one_double> load_column(reals values, int64_t row) {
    const strip<double> loaded = values.is_float
                                     ? load_strip(static_cast<float *>(values.at) + row).as<double>()
                                     : load_strip(static_cast<double *>(values.at) + row);
    strip<one_double> z;
    for (int r = 0; r < STRIP; r++)
        z[r] = {loaded[r]};
    return z;
}

inline __device__ void store_column(reals values, int64_t row, const strip<one_double> &z) {
    strip<double> stored;
    for (int r = 0; r < STRIP; r++)
        stored[r] = z[r].at[0];
    if (values.is_float)
        store_strip(static_cast<float *>(values.at) + row, stored.as<float>());
    else
        store_strip(static_cast<double *>(values.at) + row, stored);
}

template <typename Pack, bool subtracts, bool weighted>
inline __device__ void gather(const sweep_matrix &matrix, const sweep_pass &pass, const strip_place &place,
                              strip<Pack> &z) {
    using Real = typename Pack::real;
    const uint32_t stride = bytes_per_level<Real>(pass);
    for (int index = 0; index < matrix.minor_count; index++) {
        const minor_term &term = matrix.minor[index];
        const Pack *table =
            entry_at(static_cast<const Pack *>(pass.gathered.at) + place.pack_index, term.first, stride);
        const strip<int32_t> level = load_strip(term.level.at + place.first_row);
        const strip<Real> factor = load_multipliers<Real, weighted>(term.multiplier, place);
        for (int r = 0; r < STRIP; r++)
            z[r] += load_pack(entry_at(table, level[r], stride)) * (subtracts ? -factor[r] : factor[r]);
    }
}

/* The whole block must call it. */
template <typename Pack>
inline __device__ void add_squares(const sweep_pass &pass, const strip_place &place, Pack own, Pack *shared) {
    shared[place.thread] = own;
    __syncthreads();
    if (place.thread >= pass.block.count)
        return;
    double sum = 0;
    for (int lane = 0; lane < place.lanes; lane++)
        sum += shared[lane * place.packs + place.thread / Pack::width].at[place.thread % Pack::width];
    atomic_add(&pass.squares.at[place.thread], sum);
}

/* As many blocks share a multiprocessor as can with few or no registers spilt. */
template <typename Pack, bool weighted>
constexpr int SWEEP_BLOCKS = (Pack::width > 1 ? 3 : 4) -
                             (weighted && sizeof(typename Pack::real) == sizeof(double));

/* What the kernel declares of shared memory. */
template <typename Pack>
constexpr int DECLARED_BYTES = sizeof(group_sums<Pack>) + CROWD_SLOTS * sizeof(int32_t);

/* The projection's barriers also order the setting up of shared memory before the first scatter. */
template <typename Pack, bool restarts, bool weighted>
__global__ void __launch_bounds__(BLOCK_THREADS, SWEEP_BLOCKS<Pack, weighted>)
    sweep_kernel(const __grid_constant__ sweep_matrix matrix, const __grid_constant__ sweep_pass pass,
                 const __grid_constant__ sweep_layout layout) {
    Pack *const local = static_cast<Pack *>(launched_shared_memory());
    __shared__ int32_t crowded[CROWD_SLOTS];
    __shared__ group_sums<Pack> group_shared;

    const int thread = static_cast<int>(threadIdx.x);
    strip_place place = {
        thread, layout.packs, thread % layout.packs, thread / layout.packs, layout.lanes, 0, 0, 0};
    const scattering<Pack, weighted> scatter = {matrix, pass, place, layout.local, local, crowded};
    const bool works = place.lane < place.lanes;
    for (int at = thread; at < layout.local.length; at += static_cast<int>(blockDim.x))
        local[at] = {};
    if (thread < CROWD_SLOTS)
        crowded[thread] = matrix.crowds.entry[thread];

    Pack squares = {};
    for (place.tile = blockIdx.x; place.tile < layout.tiles; place.tile += gridDim.x) {
        place.first_row =
            (place.tile * static_cast<uint32_t>(place.lanes) + static_cast<uint32_t>(place.lane)) * STRIP;
        place.rows = works ? static_cast<int>(smaller(larger(matrix.rows - place.first_row, 0), STRIP)) : 0;
        strip<Pack> z = {};
        strip_groups groups = {};
        if (place.rows > 0) {
            groups = static_cast<const strip_groups *>(matrix.strips.at)[place.first_row / STRIP];
            if constexpr (restarts)
                z = load_column(pass.block.columns[place.pack_index], place.first_row);
            if (!restarts || pass.gathered.at)
                gather<Pack, restarts, weighted>(matrix, pass, place, z);
            z.clear_from(place.rows);
        }
        for (int term = 0; term < matrix.major_count; term++)
            projection<Pack, weighted>{matrix, pass, place, groups, term}.apply(z, group_shared);
        if (place.rows == 0)
            continue;
        if constexpr (restarts)
            store_column(pass.block.columns[place.pack_index], place.first_row, z);
        for (int w = 0; w < Pack::width; w++) {
            typename Pack::real sum = 0;
            for (int r = 0; r < STRIP; r++)
                sum += z[r].at[w] * z[r].at[w];
            squares.at[w] += sum;
        }
        scatter.add(z);
    }

    __syncthreads();
    if (works)
        scatter.flush();
    add_squares(pass, place, squares, group_shared.lead);
}

#endif
