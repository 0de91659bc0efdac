/* Takes a major term out of a tile: z -= multiplier * (its group's sum of multiplier * z) * inverse norm.
 *
 * A strip's `lead` is its sum before its first head. The strip in which a group begins adds up the leads that
 * follow, and the group's other strips read that total. */
#ifndef FEREG_KERNELS_PROJECT_CUH
#define FEREG_KERNELS_PROJECT_CUH

#include "strip.cuh"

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
    const strip_place &place;
    const strip_groups groups;
    const int term;

    /* Bit r of `rows` stands for row r. */
    __device__ static Pack sum_rows(unsigned rows, const strip<Pack> &z, const strip<Real> &factor) {
        Pack sum = {};
        for (int r = 0; r < STRIP; r++)
            if (rows >> r & 1)
                sum += z[r] * factor[r];
        return sum;
    }

    __device__ static void remove(unsigned rows, Pack total, Real inverse_norm, strip<Pack> &z,
                                  const strip<Real> &factor) {
        const Pack coefficient = total * -inverse_norm;
        for (int r = 0; r < STRIP; r++)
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

    /* Of the group that begins at the strip's last head, given its sum within the strip. */
    __device__ Pack last_total(Pack tail, const Pack *lead) const {
        if (place.lane + static_cast<int>(groups.ahead) >= place.lanes)
            return straddling_total(place.tile);
        lead += place.thread;
#pragma unroll 2
        for (int away = groups.ahead; away > 0; away--)
            tail += *(lead += place.packs);
        return tail;
    }

    /* Of the group that began before the strip. */
    __device__ Pack first_total(const Pack *total) const {
        if (static_cast<int>(groups.back) <= place.lane)
            return total[place.thread - static_cast<int>(groups.back) * place.packs];
        return straddling_total(static_cast<uint32_t>(matrix.group_start.at[groups.group]) /
                                static_cast<uint32_t>(pass.shape.tile_rows));
    }

    /* The whole block must call it. */
    __device__ void apply(strip<Pack> &z, group_sums<Pack> &shared) const {
        const strip<Real> factor = load_multipliers<Real, weighted>(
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

        /* Groups that begin and end within the strip. */
        inverse_norm += ~heads & 1;
        for (unsigned from = heads, to; (to = from & (from - 1)) != 0; from = to) {
            const unsigned between = before_first(to) & ~before_first(from);
            remove(between, sum_rows(between, z, factor), static_cast<Real>(__ldg(inverse_norm++)), z,
                   factor);
        }
    }
};

#endif
