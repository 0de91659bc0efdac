/* The kernels of a sweep, which gather, project and scatter in one pass over the rows. device/sweep.h has
 * the maths.
 *
 * A block takes one tile of rows at a time. Its threads form a grid: each thread row has one thread tile
 * of eight rows, and each thread in it has one pack of columns. Neighbouring threads therefore have the
 * same rows, so that a row's gathers and atomic additions fall in one cache line. An iteration reads
 * nothing of a row but its levels, and its speed is bound by the rate at which the L2 cache serves those
 * gathers and additions. */
#ifndef FEREG_KERNELS_SWEEP_CUH
#define FEREG_KERNELS_SWEEP_CUH

#include "thread_tile.cuh"

/* ---- Projecting ----
 *
 * A major term leaves a tile as z -= multiplier * (its group's sum of multiplier * z) * inverse norm. The
 * sums are a segmented reduction, in which a *head* is a row that begins a group. A thread tile's `lead`
 * is its sum before its first head. The thread in whose rows a group begins adds up the leads that follow,
 * and the group's other threads read that total. */

/* The bits below the lowest that is set; all if none is. */
inline __device__ unsigned before_first(unsigned bits) {
    return ~bits & (bits - 1);
}

/* The highest bit that is set, and those above it. */
inline __device__ unsigned from_last(unsigned bits) {
    return ~0U << (31 - __clz(static_cast<int>(bits | 1)));
}

template <typename Pack>
struct group_sums {
    Pack lead[BLOCK_THREADS], total[BLOCK_THREADS];
};

template <typename Pack, bool weighted>
struct projection {
    using Real = typename Pack::real;
    const sweep_matrix &matrix;
    const sweep_pass &pass;
    const thread_place &place;
    const thread_tile_groups groups;
    const int term;

    /* Bit r of `rows` stands for row r. */
    __device__ static Pack sum_rows(unsigned rows, const thread_tile<Pack> &z,
                                    const thread_tile<Real> &factor) {
        Pack sum = {};
        for (int r = 0; r < THREAD_TILE; r++)
            if (rows >> r & 1)
                sum += z[r] * factor[r];
        return sum;
    }

    __device__ static void remove(unsigned rows, Pack total, Real inverse_norm, thread_tile<Pack> &z,
                                  const thread_tile<Real> &factor) {
        const Pack coefficient = total * -inverse_norm;
        for (int r = 0; r < THREAD_TILE; r++)
            if (rows >> r & 1)
                z[r] += coefficient * factor[r];
    }

    __device__ Pack straddling_total(int64_t home) const {
        const double *sums =
            pass.straddle.at + straddle_index(&matrix, &pass, home, term) + place.pack_index * Pack::width;
        Pack total;
        for (int w = 0; w < Pack::width; w++)
            total.at[w] = static_cast<Real>(sums[w]);
        return total;
    }

    /* The total of the group that begins at the thread tile's last head, given its sum within the thread
     * tile. */
    __device__ Pack last_total(Pack tail, const Pack *lead) const {
        if (place.thread_row + static_cast<int>(groups.ahead) >= place.thread_rows)
            return straddling_total(place.tile);
        lead += place.thread;
#pragma unroll 2
        for (int away = groups.ahead; away > 0; away--)
            tail += *(lead += place.packs);
        return tail;
    }

    /* The total of the group that began before the thread tile. */
    __device__ Pack first_total(const Pack *total) const {
        if (static_cast<int>(groups.back) <= place.thread_row)
            return total[place.thread - static_cast<int>(groups.back) * place.packs];
        return straddling_total(static_cast<uint32_t>(matrix.group_start.at[groups.group]) /
                                static_cast<uint32_t>(pass.shape.tile_rows));
    }

    /* The whole block must call it. */
    __device__ void apply(thread_tile<Pack> &z, group_sums<Pack> &shared) const {
        const thread_tile<Real> factor = load_multipliers<Real, weighted>(
            place.rows > 0 ? matrix.major[term].multiplier : doubles{}, place);
        const double *inverse_norm = matrix.major[term].inverse_norm.at + groups.group;
        const auto first_scale = static_cast<Real>(__ldg(inverse_norm));
        const auto last_scale = static_cast<Real>(__ldg(inverse_norm + __popc(groups.heads >> 1)));
        const unsigned heads = groups.heads, rows = (1U << place.rows) - 1;
        const unsigned lead_rows = rows & before_first(heads), tail_rows = rows & from_last(heads);

        shared.lead[place.thread] = sum_rows(lead_rows, z, factor);
        __syncthreads();
        if (heads) {
            const Pack total = last_total(sum_rows(tail_rows, z, factor), shared.lead);
            shared.total[place.thread] = total;
            remove(tail_rows, total, last_scale, z, factor);
        }
        __syncthreads();
        if (lead_rows)
            remove(lead_rows, first_total(shared.total), first_scale, z, factor);

        /* Groups that begin and end within the thread tile. */
        inverse_norm += ~heads & 1;
        for (unsigned from = heads, to; (to = from & (from - 1)) != 0; from = to) {
            const unsigned between = before_first(to) & ~before_first(from);
            remove(between, sum_rows(between, z, factor), static_cast<Real>(__ldg(inverse_norm++)), z,
                   factor);
        }
    }
};

/* ---- Scattering ----
 *
 * D'z is added to the pass's sums by atomic additions, and additions to one address must take turns. So a
 * term with few levels, and the heavy hitters of other terms, are first summed in the block's shared
 * memory. All else goes straight to global memory, where blocks are spread over several copies of the
 * sums. */

enum { NOT_LOCAL = -1, HEAVY_LOCAL = -2 };

/* The sums in shared memory, counted in packs. */
struct local_layout {
    int length;
    int width;            /* of a level: whole copies of the columns */
    int first[MAX_TERMS]; /* or NOT_LOCAL, or HEAVY_LOCAL */
    int heavy; /* where the slots begin, each with HEAVY_COPIES of the columns; `length` if there are none */
};

/* A pack gets one try at its sums, so fewer threads must meet there. */
template <typename Pack>
constexpr int HEAVY_COPIES = Pack::width;

template <typename Pack, bool weighted>
struct scattering {
    using Real = typename Pack::real;
    const sweep_matrix &matrix;
    const sweep_pass &pass;
    const thread_place &place;
    const local_layout &layout;
    Pack *const local;
    const int32_t *const heavy_entries; /* a copy in which threads can read different ones at once */
    const int local_column = place.thread % layout.width;
    const int copy_start =
        static_cast<int>(blockIdx.x % static_cast<unsigned>(pass.shape.copies)) * matrix.entries;

    __device__ Pack *global_sums(int32_t first_entry) const {
        return entry_at(static_cast<Pack *>(pass.scattered.at) + place.pack_index, copy_start + first_entry,
                        bytes_per_level<Real>(pass));
    }

    __device__ Pack *heavy_sums(int slot, int copy) const {
        return local + layout.heavy + (slot * HEAVY_COPIES<Pack> + copy) * place.packs + place.pack_index;
    }

    /* Consecutive rows of one level make one addition. */
    template <typename Add>
    __device__ static void for_each_run(const thread_tile<int32_t> &level, const thread_tile<Real> &factor,
                                        const thread_tile<Pack> &z, Add add) {
        Pack sum = {};
        for (int r = 0; r < THREAD_TILE; r++) {
            sum += z[r] * factor[r];
            if (r == THREAD_TILE - 1 || level[r + 1] != level[r]) {
                add(level[r], sum);
                sum = {};
            }
        }
    }

    __device__ void add(const thread_tile<Pack> &z) const {
        const uint32_t stride = bytes_per_level<Real>(pass);
        const int width = layout.width;
        for (int index = 0; index < matrix.minor_count; index++) {
            const minor_term &term = matrix.minor[index];
            const thread_tile<int32_t> levels = load_thread_tile(term.level.at + place.first_row);
            const thread_tile<Real> factor = load_multipliers<Real, weighted>(term.multiplier, place);
            Pack *const far = global_sums(term.first);
            const int first = layout.first[index] + local_column;
            if (layout.first[index] == NOT_LOCAL) {
                for_each_run(levels, factor, z, [&](int32_t level, Pack sum) {
                    add_to_global(entry_at(far, level, stride), sum);
                });
            } else if (layout.first[index] == HEAVY_LOCAL) {
                for_each_run(levels, factor, z, [&](int32_t level, Pack sum) {
                    const int slot = (term.first + level) & (HEAVY_SLOTS - 1);
                    if (heavy_entries[slot] != term.first + level ||
                        !try_adding_to_shared(heavy_sums(slot, place.thread_row % HEAVY_COPIES<Pack>), sum))
                        add_to_global(entry_at(far, level, stride), sum);
                });
            } else if (width == place.thread_rows * place.packs) { /* a copy for each thread */
                for (int r = 0; r < THREAD_TILE; r++)
                    local[first + levels[r] * width] += z[r] * factor[r];
            } else {
                for_each_run(levels, factor, z, [&](int32_t level, Pack sum) {
                    if (!try_adding_to_shared(local + first + level * width, sum))
                        add_to_global(entry_at(far, level, stride), sum);
                });
            }
        }
    }

    __device__ void flush() const {
        for (int index = 0; index < matrix.minor_count; index++) {
            const minor_term &term = matrix.minor[index];
            const int first = layout.first[index];
            for (int level = place.thread_row; first >= 0 && level < term.count; level += place.thread_rows) {
                Pack sum = {};
                for (int at = place.pack_index; at < layout.width; at += place.packs)
                    sum += local[first + level * layout.width + at];
                add_to_global(entry_at(global_sums(term.first), level, bytes_per_level<Real>(pass)), sum);
            }
        }
        for (int slot = place.thread_row; layout.heavy < layout.length && slot < HEAVY_SLOTS;
             slot += place.thread_rows)
            for (int copy = 0; heavy_entries[slot] >= 0 && copy < HEAVY_COPIES<Pack>; copy++)
                add_to_global(global_sums(heavy_entries[slot]), *heavy_sums(slot, copy));
    }
};

/* ---- The sweep ---- */

struct sweep_layout {
    uint32_t tiles;
    int packs;       /* of a row */
    int thread_rows; /* thread tiles in a tile */
    local_layout local;
};

inline __device__ thread_tile<one_double> load_column(reals values, int64_t row) {
    const thread_tile<double> loaded =
        values.is_float ? load_thread_tile(static_cast<float *>(values.at) + row).as<double>()
                        : load_thread_tile(static_cast<double *>(values.at) + row);
    thread_tile<one_double> z;
    for (int r = 0; r < THREAD_TILE; r++)
        z[r] = {loaded[r]};
    return z;
}

inline __device__ void store_column(reals values, int64_t row, const thread_tile<one_double> &z) {
    thread_tile<double> stored;
    for (int r = 0; r < THREAD_TILE; r++)
        stored[r] = z[r].at[0];
    if (values.is_float)
        store_thread_tile(static_cast<float *>(values.at) + row, stored.as<float>());
    else
        store_thread_tile(static_cast<double *>(values.at) + row, stored);
}

template <typename Pack, bool subtracts, bool weighted>
inline __device__ void gather(const sweep_matrix &matrix, const sweep_pass &pass, const thread_place &place,
                              thread_tile<Pack> &z) {
    using Real = typename Pack::real;
    const uint32_t stride = bytes_per_level<Real>(pass);
    for (int index = 0; index < matrix.minor_count; index++) {
        const minor_term &term = matrix.minor[index];
        const Pack *table =
            entry_at(static_cast<const Pack *>(pass.gathered.at) + place.pack_index, term.first, stride);
        const thread_tile<int32_t> level = load_thread_tile(term.level.at + place.first_row);
        const thread_tile<Real> factor = load_multipliers<Real, weighted>(term.multiplier, place);
        for (int r = 0; r < THREAD_TILE; r++)
            z[r] += load_pack(entry_at(table, level[r], stride)) * (subtracts ? -factor[r] : factor[r]);
    }
}

/* The whole block must call it. */
template <typename Pack>
inline __device__ void add_squares(const sweep_pass &pass, const thread_place &place, Pack own,
                                   Pack *shared) {
    shared[place.thread] = own;
    __syncthreads();
    if (place.thread >= pass.block.count)
        return;
    double sum = 0;
    for (int thread_row = 0; thread_row < place.thread_rows; thread_row++)
        sum += shared[thread_row * place.packs + place.thread / Pack::width].at[place.thread % Pack::width];
    atomic_add(&pass.squares.at[place.thread], sum);
}

/* As many blocks share a multiprocessor as can with few or no registers spilt. */
template <typename Pack, bool weighted>
constexpr int SWEEP_BLOCKS = (Pack::width > 1 ? 3 : 4) -
                             (weighted && sizeof(typename Pack::real) == sizeof(double));

/* What the kernel declares of shared memory. */
template <typename Pack>
constexpr int DECLARED_BYTES = sizeof(group_sums<Pack>) + HEAVY_SLOTS * sizeof(int32_t);

/* The projection's barriers also order the setting up of shared memory before the first scatter. */
template <typename Pack, bool restarts, bool weighted>
__global__ void __launch_bounds__(BLOCK_THREADS, SWEEP_BLOCKS<Pack, weighted>)
    sweep_kernel(const __grid_constant__ sweep_matrix matrix, const __grid_constant__ sweep_pass pass,
                 const __grid_constant__ sweep_layout layout) {
    Pack *const local = static_cast<Pack *>(launched_shared_memory());
    __shared__ int32_t heavy_entries[HEAVY_SLOTS];
    __shared__ group_sums<Pack> group_shared;

    const int thread = static_cast<int>(threadIdx.x);
    thread_place place = {
        thread, layout.packs, thread % layout.packs, thread / layout.packs, layout.thread_rows, 0, 0, 0};
    const scattering<Pack, weighted> scatter = {matrix, pass, place, layout.local, local, heavy_entries};
    const bool works = place.thread_row < place.thread_rows;
    for (int at = thread; at < layout.local.length; at += static_cast<int>(blockDim.x))
        local[at] = {};
    if (thread < HEAVY_SLOTS)
        heavy_entries[thread] = matrix.heavy.entry[thread];

    Pack squares = {};
    for (place.tile = blockIdx.x; place.tile < layout.tiles; place.tile += gridDim.x) {
        place.first_row = (place.tile * static_cast<uint32_t>(place.thread_rows) +
                           static_cast<uint32_t>(place.thread_row)) *
                          THREAD_TILE;
        place.rows =
            works ? static_cast<int>(smaller(larger(matrix.rows - place.first_row, 0), THREAD_TILE)) : 0;
        thread_tile<Pack> z = {};
        thread_tile_groups groups = {};
        if (place.rows > 0) {
            groups = static_cast<const thread_tile_groups *>(
                matrix.thread_tiles.at)[place.first_row / THREAD_TILE];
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
            for (int r = 0; r < THREAD_TILE; r++)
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

/* ---- Groups that straddle tiles ----
 *
 * This kernel runs before the sweep. It reads few rows, so the wait for three dependent loads bounds it,
 * unless groups are longer than tiles: then it gathers every row. */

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

/* A team of 2^team_bits threads takes one column at one side of a tile. */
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
