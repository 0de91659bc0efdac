/* The back end's calls other than steps, each done by a single block, which must call it whole. They are for
 * a few thousand rows, where the wait for memory bounds everything. What they read may have been written in
 * the same launch, so none uses the read-only cache, as the sweep's own kernel does. */
#ifndef FEREG_KERNELS_ONE_BLOCK_CUH
#define FEREG_KERNELS_ONE_BLOCK_CUH

#include "straddle.cuh"

/* A thread's stretch of `count` items. */
struct thread_share {
    int64_t begin, end;

    __device__ explicit thread_share(int64_t count) {
        const int64_t length = divide_up(count, BLOCK_THREADS);
        begin = threadIdx.x * length;
        end = smaller(begin + length, count);
    }
};

struct block_sums {
    int32_t before, all; /* of the threads before this one, and of all */
};

inline __device__ block_sums sum_over_block(int32_t own) {
    __shared__ int32_t of_thread[BLOCK_THREADS], of_warp[BLOCK_THREADS / WARP];
    const unsigned warp = threadIdx.x / WARP;
    of_thread[threadIdx.x] = own;
    __syncthreads();
    block_sums sums = {};
    for (unsigned thread = warp * WARP; thread < threadIdx.x; thread++)
        sums.before += of_thread[thread];
    if (threadIdx.x % WARP == WARP - 1)
        of_warp[warp] = sums.before + own;
    __syncthreads();
    for (unsigned other = 0; other < BLOCK_THREADS / WARP; other++) {
        sums.before += other < warp ? of_warp[other] : 0;
        sums.all += of_warp[other];
    }
    return sums;
}

inline __device__ void exclusive_sum_in_block(ints values, int64_t count) {
    const thread_share share(count);
    int32_t sum = 0;
    for (int64_t at = share.begin; at < share.end; at++)
        sum += values.at[at];
    sum = sum_over_block(sum).before;
    for (int64_t at = share.begin; at < share.end; at++) {
        const int32_t value = values.at[at];
        values.at[at] = sum;
        sum += value;
    }
}

/* Moves the pairs to the spares: in their order, those whose key lacks the bit, and then the others. */
inline __device__ void split_in_block(const sort_buffers &pairs, int64_t count, int bit) {
    const thread_share share(count);
    int32_t ones = 0;
    for (int64_t at = share.begin; at < share.end; at++)
        ones += pairs.keys.at[at] >> bit & 1;
    const block_sums sums = sum_over_block(ones);
    int64_t next_zero = share.begin - sums.before, next_one = count - sums.all + sums.before;
    for (int64_t at = share.begin; at < share.end; at++) {
        const int64_t place = pairs.keys.at[at] >> bit & 1 ? next_one++ : next_zero++;
        pairs.spare_keys.at[place] = pairs.keys.at[at];
        pairs.spare_values.at[place] = pairs.values.at[at];
    }
}

/* A warp for each product. */
inline __device__ void gram_in_block(const gram_pass &pass) {
    const int warp = static_cast<int>(threadIdx.x) / WARP, lane = static_cast<int>(threadIdx.x) % WARP;
    for (int pair = warp; pair < pass.left.count * pass.right.count; pair += BLOCK_THREADS / WARP) {
        const int a = pair / pass.right.count, b = pair % pass.right.count;
        double sum = 0;
        for (int64_t row = lane; (b >= a || !pass.is_symmetric) && row < pass.rows; row += WARP) {
            const double factor = at_or_one(pass.factor, row);
            sum += factor * factor * real_at(pass.left.columns[a], row) * real_at(pass.right.columns[b], row);
        }
        sum = sum_across(sum, WARP);
        if (lane == 0)
            pass.products.at[int64_t{a} * pass.stride + b] += sum;
    }
}

template <typename Real>
inline __device__ void scatter_row(const sweep_matrix &matrix, const sweep_pass &pass, int column,
                                   int64_t row, double z) {
    for (int index = 0; index < matrix.minor_count; index++) {
        const minor_term &term = matrix.minor[index];
        atomic_add(entry_at(static_cast<Real *>(pass.scattered.at) + column, term.first + term.level.at[row],
                            bytes_per_level<Real>(pass)),
                   static_cast<Real>(z * at_or_one(term.multiplier, row)));
    }
}

/* Every group is summed as one that straddles tiles is: by a team of threads for each column. */
template <typename Real>
inline __device__ void sweep_in_block(const sweep_matrix &matrix, const sweep_pass &pass) {
    int team = 1;
    while (team < WARP && int64_t{2} * team * matrix.groups <= matrix.rows)
        team *= 2;
    const int thread = static_cast<int>(threadIdx.x), teams = BLOCK_THREADS / team;
    const int items = matrix.groups * pass.block.count;
    for (int item = thread / team; item < divide_up(items, teams) * teams; item += teams) {
        const int group = static_cast<int>(smaller(item, items - 1)) / pass.block.count;
        const int column = item % pass.block.count, begin = matrix.group_start.at[group] + thread % team;
        const int end = item < items ? matrix.group_start.at[group + 1] : begin;
        double means[MAX_TERMS], squares = 0;
        for (int term = 0; term < matrix.major_count; term++) {
            const major_term &major = matrix.major[term];
            const double own =
                sum_formed<Real>(matrix, pass, major.multiplier, column, begin, end - begin, team);
            means[term] = sum_across(own, team) * major.inverse_norm.at[group];
        }
        for (int row = begin; row < end; row += team) {
            double z = sum_formed<Real>(matrix, pass, doubles{}, column, row, 1, 1);
            for (int term = 0; term < matrix.major_count; term++)
                z -= means[term] * at_or_one(matrix.major[term].multiplier, row);
            if (pass.is_restart)
                set_real(pass.block.columns[column], row, z);
            scatter_row<Real>(matrix, pass, column, row, z);
            squares += z * z;
        }
        squares = sum_across(squares, team);
        if (thread % team == 0)
            atomic_add(&pass.squares.at[column], squares);
    }
}

#endif
