/* The kernels of a sweep (see solve/sweep.h): gather, project, update and scatter in one pass over the rows.
 *
 * A thread holds one column of one strip. Neighbouring threads have the same strip, so a row's gathers and
 * atomic additions fall in one cache line. Reading and writing u bounds the speed, unless an effect with many
 * levels is in random order: then the L2 cache's rate of atomic additions does. */
#ifndef FEREG_KERNELS_SWEEP_CUH
#define FEREG_KERNELS_SWEEP_CUH

#include "strip.cuh"

enum { MAX_LANES = 128, LOCAL_BYTES = 39 << 10 };

/* A term with few levels sums in shared memory: `width` sums per level, for whole copies of the columns. */
struct local_sums {
    int first, width; /* no width: the term scatters to global memory */
};

struct sweep_layout {
    int64_t tiles;
    int lanes;         /* strips in a tile */
    bool prefetches_u; /* it pays unless large level vectors need the L2 cache */
    int local_length;
    local_sums local[MAX_TERMS];
};

/* A level's place in a table, by one multiplication of 32-bit numbers. */
template <typename Real>
inline __device__ Real *entry_at(Real *table, int32_t level, int stride) {
    const uint32_t bytes = static_cast<uint32_t>(stride) * uint32_t{sizeof(Real)};
    using byte = std::conditional_t<std::is_const_v<Real>, const char, char>;
    return reinterpret_cast<Real *>(reinterpret_cast<byte *>(table) +
                                    uint64_t{static_cast<uint32_t>(level)} * bytes);
}

/* `weighted`: some term has a multiplier. */
template <typename Real, bool restarts, bool weighted>
struct tile_worker {
    const sweep_matrix &matrix;
    const sweep_pass &pass;
    const sweep_layout &layout;
    const int thread, columns, column, lane;
    int64_t first_row = 0;
    int rows = 0; /* of this thread's strip; 0 if it has nothing to do */
    strip<Real> z;

    __device__ tile_worker(const sweep_matrix &of, const sweep_pass &in, const sweep_layout &by)
        : matrix(of), pass(in), layout(by), thread(static_cast<int>(threadIdx.x)), columns(in.block.count),
          column(thread % columns), lane(thread / columns) {}

    __device__ strip<Real> multipliers(doubles of) const {
        if (weighted && of.at)
            return load_strip(of.at + first_row, rows).template as<Real>();
        return {{1, 1, 1, 1, 1, 1, 1, 1}};
    }

    /* The gather waits for these, so they are asked for a tile ahead. */
    __device__ void prefetch_strip(int64_t row) const {
        if (row >= matrix.rows)
            return;
        prefetch(static_cast<const strip_groups *>(matrix.strips.at) + row / STRIP);
#pragma unroll 1
        for (int index = 0; index < matrix.minor_count; index++) {
            prefetch(matrix.minor[index].level.at + row);
            if (weighted && matrix.minor[index].multiplier.at)
                prefetch(matrix.minor[index].multiplier.at + row);
        }
    }

    __device__ void load_column() {
        const reals values = pass.block.columns[column];
        z = values.is_float
                ? load_strip(static_cast<float *>(values.at) + first_row, rows).template as<Real>()
                : load_strip(static_cast<double *>(values.at) + first_row, rows).template as<Real>();
    }

    __device__ void gather() {
        for (int index = 0; index < matrix.minor_count; index++) {
            const minor_term &term = matrix.minor[index];
            const Real *table = static_cast<const Real *>(pass.gathered.at) +
                                int64_t{term.first} * pass.shape.stride + column;
            const strip<int32_t> level = load_strip(term.level.at + first_row, rows);
            const strip<Real> factor = multipliers(term.multiplier);
            for (int r = 0; r < STRIP; r++)
                z[r] +=
                    (restarts ? -factor[r] : factor[r]) * __ldg(entry_at(table, level[r], pass.shape.stride));
        }
        z.clear_from(rows);
    }

    /* Each row's share of its group's coefficient on a term. */
    __device__ strip<Real> shares(const major_term &term, strip_groups groups) const {
        const double *inverse_norm = term.inverse_norm.at + groups.group;
        strip<Real> share = multipliers(term.multiplier);
        Real scale = static_cast<Real>(__ldg(inverse_norm));
        for (int r = 0; r < STRIP; r++) {
            if (r > 0 && groups.heads >> r & 1)
                scale = static_cast<Real>(__ldg(++inverse_norm));
            share[r] *= z[r] * scale;
        }
        return share;
    }

    __device__ Real straddling_coefficient(int term, int32_t group) const {
        const int64_t home = matrix.group_start.at[group] / pass.shape.tile_rows;
        return static_cast<Real>(pass.straddle.at[straddle_index(&matrix, &pass, home, term) + column] *
                                 matrix.major[term].inverse_norm.at[group]);
    }

    /* Turns the shares into their groups' totals. A strip's `lead` is its sum before its first head, and its
     * `tail` the sum from its last head on; without a head, both are the whole sum. */
    __device__ void total_groups(int term, strip_groups groups, const Real *lead, const Real *tail,
                                 strip<Real> &share) const {
        const bool began_outside = groups.back > lane, ends_outside = lane + groups.ahead >= layout.lanes;
        Real running = 0;
        for (int away = began_outside ? 0 : groups.back; away > 0; away--)
            running += tail[thread - away * columns];
        for (int r = 0; r < STRIP; r++)
            share[r] = running = (groups.heads >> r & 1 ? 0 : running) + share[r];
        for (int away = ends_outside ? 0 : groups.ahead; away > 0; away--)
            running += lead[thread + away * columns];
        if (ends_outside)
            running = straddling_coefficient(term, groups.group + __popc(groups.heads >> 1));
        share[STRIP - 1] = running;
        for (int r = STRIP - 2; r >= 0; r--)
            share[r] = groups.heads >> (r + 1) & 1 ? share[r] : share[r + 1];
        if (!began_outside)
            return;
        const Real first = straddling_coefficient(term, groups.group);
        for (int r = 0; r < STRIP; r++)
            share[r] = groups.heads & ((2 << r) - 1) ? share[r] : first;
    }

    /* The whole block must call it. */
    __device__ void project(int term, strip_groups groups, Real *lead, Real *tail) {
        strip<Real> share = {};
        if (rows > 0) {
            share = shares(matrix.major[term], groups);
            Real before = 0, after = 0;
            for (int r = 0; r < STRIP; r++) {
                before += groups.heads & ((2 << r) - 1) ? 0 : share[r];
                after += groups.heads >> (r + 1) ? 0 : share[r];
            }
            lead[thread] = before;
            tail[thread] = after;
        }
        __syncthreads();
        if (rows == 0)
            return;
        total_groups(term, groups, lead, tail, share);
        const strip<Real> factor = multipliers(matrix.major[term].multiplier);
        for (int r = 0; r < STRIP; r++)
            z[r] -= factor[r] * share[r];
        z.clear_from(rows);
    }

    __device__ void store_restart(int64_t tile) const {
        const reals values = pass.block.columns[column];
        if (values.is_float)
            store_strip(static_cast<float *>(values.at) + first_row, z.template as<float>());
        else
            store_strip(static_cast<double *>(values.at) + first_row, z.template as<double>());
        if (pass.u.at && pass.u.is_float)
            store_interleaved(pass.u, tile, z.template as<float>());
        else if (pass.u.at)
            store_interleaved(pass.u, tile, z.template as<double>());
    }

    /* Consecutive rows of one level make one addition. */
    template <typename Add>
    __device__ void for_each_run(const minor_term &term, Add add) const {
        const strip<int32_t> level = load_strip(term.level.at + first_row, rows);
        const strip<Real> factor = multipliers(term.multiplier);
        Real sum = 0;
        for (int r = 0; r < STRIP; r++) {
            sum += factor[r] * z[r];
            if (r == STRIP - 1 || level[r + 1] != level[r]) {
                add(level[r], sum);
                sum = 0;
            }
        }
    }

    __device__ Real *global_sums(const minor_term &term) const {
        const int64_t copy = blockIdx.x % static_cast<unsigned>(pass.shape.copies);
        return static_cast<Real *>(pass.scattered.at) +
               (copy * matrix.entries + term.first) * pass.shape.stride;
    }

    __device__ void scatter(Real *local) const {
        for (int index = 0; index < matrix.minor_count; index++) {
            const minor_term &term = matrix.minor[index];
            const int width = layout.local[index].width;
            if (width == 0) {
                Real *sums = global_sums(term) + column;
                const int stride = pass.shape.stride;
                for_each_run(
                    term, [=](int32_t level, Real sum) { atomic_add(entry_at(sums, level, stride), sum); });
            } else if (width == layout.lanes * columns) {
                Real *own = local + layout.local[index].first + thread;
                for_each_run(term, [=](int32_t level, Real sum) { own[level * width] += sum; });
            } else {
                Real *sums = local + layout.local[index].first + thread % width;
                for_each_run(term, [=](int32_t level, Real sum) { atomic_add(sums + level * width, sum); });
            }
        }
    }

    __device__ void flush_local(const Real *local) const {
        for (int index = 0; index < matrix.minor_count; index++) {
            const minor_term &term = matrix.minor[index];
            const local_sums place = layout.local[index];
            for (int level = lane; place.width > 0 && level < term.count; level += layout.lanes) {
                Real sum = 0;
                for (int at = column; at < place.width; at += columns)
                    sum += local[place.first + level * place.width + at];
                atomic_add(global_sums(term) + int64_t{level} * pass.shape.stride + column, sum);
            }
        }
    }

    __device__ double squares() const {
        Real sum = 0;
        for (int r = 0; r < STRIP; r++)
            sum += z[r] * z[r];
        return sum;
    }
};

/* `Real` is the type of the arithmetic, and `Stored` that of u in an iteration. */
template <typename Real, typename Stored, bool restarts, bool weighted>
__global__ void __launch_bounds__(BLOCK_THREADS, sizeof(Real) == sizeof(float) ? 4 : 3)
    sweep_kernel(const __grid_constant__ sweep_matrix matrix, const __grid_constant__ sweep_pass pass,
                 const __grid_constant__ sweep_layout layout) {
    alignas(double) __shared__ Real local[LOCAL_BYTES / sizeof(Real)];
    __shared__ Real lead[2][BLOCK_THREADS], tail[2][BLOCK_THREADS]; /* in turns, which saves a barrier */

    tile_worker<Real, restarts, weighted> worker(matrix, pass, layout);
    const Real keep_u = restarts ? 0 : static_cast<Real>(pass.keep_u.at[worker.column]);
    const bool works = worker.lane < layout.lanes && !isnan(keep_u);
    for (int at = worker.thread; at < layout.local_length; at += static_cast<int>(blockDim.x))
        local[at] = 0;

    double squares = 0;
    int turn = 0;
    for (int64_t tile = blockIdx.x; tile < layout.tiles; tile += gridDim.x) {
        worker.first_row = (tile * layout.lanes + worker.lane) * STRIP;
        worker.rows = works ? static_cast<int>(smaller(larger(matrix.rows - worker.first_row, 0), STRIP)) : 0;
        worker.z = {};
        strip_groups groups = {};
        strip<Stored> u = {};
        if (worker.rows > 0) {
            groups = static_cast<const strip_groups *>(matrix.strips.at)[worker.first_row / STRIP];
            if (restarts)
                worker.load_column();
            else
                u = load_interleaved<Stored>(pass.u, tile);
            worker.prefetch_strip(worker.first_row + int64_t{gridDim.x} * pass.shape.tile_rows);
            if (!restarts && layout.prefetches_u && tile + gridDim.x < layout.tiles)
                prefetch_interleaved<Stored>(pass.u, tile + gridDim.x);
            if (pass.gathered.at)
                worker.gather();
        }
        for (int term = 0; term < matrix.major_count; term++, turn ^= 1)
            worker.project(term, groups, lead[turn], tail[turn]);
        if (worker.rows == 0)
            continue;
        if (restarts) {
            worker.store_restart(tile);
        } else {
            for (int r = 0; r < STRIP; r++)
                worker.z[r] += keep_u * u[r];
            store_interleaved(pass.u, tile, worker.z.template as<Stored>());
        }
        squares += worker.squares();
        worker.scatter(local);
    }

    __syncthreads();
    if (works)
        worker.flush_local(local);
    __syncthreads();
    auto *block_squares = reinterpret_cast<double *>(local);
    block_squares[worker.thread] = squares;
    __syncthreads();
    if (worker.lane > 0)
        return;
    for (int lane = 1; lane < layout.lanes; lane++)
        squares += block_squares[lane * worker.columns + worker.column];
    atomic_add(&pass.squares.at[worker.column], squares);
}

/* The sum of factor * (what M is applied to), over every `step`th of `count` rows from `first` on. */
template <typename Real>
inline __device__ double sum_formed(const sweep_matrix &matrix, const sweep_pass &pass, doubles factor,
                                    int column, int64_t first, int count, int step) {
    double gathered = 0, own = 0;
    for (int index = 0; pass.gathered.at && index < matrix.minor_count; index++) {
        const minor_term &term = matrix.minor[index];
        const Real *table =
            static_cast<const Real *>(pass.gathered.at) + int64_t{term.first} * pass.shape.stride + column;
        const int32_t *level = term.level.at + first;
        if (factor.at || term.multiplier.at) {
            for (int i = 0; i < count; i += step)
                gathered += at_or_one(factor, first + i) * at_or_one(term.multiplier, first + i) *
                            *entry_at(table, level[i], pass.shape.stride);
        } else {
#pragma unroll 4
            for (int i = 0; i < count; i += step)
                gathered += *entry_at(table, level[i], pass.shape.stride);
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
