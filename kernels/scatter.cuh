/* Adds D'z to a pass's sums: at once, or by way of shared memory for a term with few levels, and
 * for the crowded levels of other terms. */
#ifndef FEREG_KERNELS_SCATTER_CUH
#define FEREG_KERNELS_SCATTER_CUH

#include "strip.cuh"

enum { NOT_LOCAL = -1, CROWDS_LOCAL = -2 };

/* The sums in shared memory, counted in packs. */
struct local_layout {
    int length;
    int width;            /* of a level: whole copies of the columns */
    int first[MAX_TERMS]; /* or NOT_LOCAL, or CROWDS_LOCAL */
    int crowds; /* where the slots begin, each with CROWD_COPIES of the columns; `length` if there are none */
};

/* A pack gets one try at its sums, so fewer threads must meet there. */
template <typename Pack>
constexpr int CROWD_COPIES = Pack::width;

template <typename Pack, bool weighted>
struct scattering {
    using Real = typename Pack::real;
    const sweep_matrix &matrix;
    const sweep_pass &pass;
    const strip_place &place;
    const local_layout &layout;
    Pack *const local;
    const int32_t *const crowded; /* the matrix's entries, where threads can read different ones at once */
    const int local_column = place.thread % layout.width;
    const int copy_start =
        static_cast<int>(blockIdx.x % static_cast<unsigned>(pass.shape.copies)) * matrix.entries;

    __device__ Pack *global_sums(int32_t first_entry) const {
        return entry_at(static_cast<Pack *>(pass.scattered.at) + place.pack_index, copy_start + first_entry,
                        bytes_per_level<Real>(pass));
    }

    __device__ Pack *crowd_sums(int slot, int copy) const {
        return local + layout.crowds + (slot * CROWD_COPIES<Pack> + copy) * place.packs + place.pack_index;
    }

    /* Consecutive rows of one level make one addition. */
    template <typename Add>
    __device__ static void for_each_run(const strip<int32_t> &level, const strip<Real> &factor,
                                        const strip<Pack> &z, Add add) {
        Pack sum = {};
        for (int r = 0; r < STRIP; r++) {
            sum += z[r] * factor[r];
            if (r == STRIP - 1 || level[r + 1] != level[r]) {
                add(level[r], sum);
                sum = {};
            }
        }
    }

    __device__ void add(const strip<Pack> &z) const {
        const uint32_t stride = bytes_per_level<Real>(pass);
        const int width = layout.width;
        for (int index = 0; index < matrix.minor_count; index++) {
            const minor_term &term = matrix.minor[index];
            const strip<int32_t> levels = load_strip(term.level.at + place.first_row);
            const strip<Real> factor = load_multipliers<Real, weighted>(term.multiplier, place);
            Pack *const far = global_sums(term.first);
            const int first = layout.first[index] + local_column;
            if (layout.first[index] == NOT_LOCAL) {
                for_each_run(levels, factor, z, [&](int32_t level, Pack sum) {
                    add_to_global(entry_at(far, level, stride), sum);
                });
            } else if (layout.first[index] == CROWDS_LOCAL) {
                for_each_run(levels, factor, z, [&](int32_t level, Pack sum) {
                    const int slot = (term.first + level) & (CROWD_SLOTS - 1);
                    if (crowded[slot] != term.first + level ||
                        !try_adding_to_shared(crowd_sums(slot, place.lane % CROWD_COPIES<Pack>), sum))
                        add_to_global(entry_at(far, level, stride), sum);
                });
            } else if (width == place.lanes * place.packs) { /* a copy for each thread */
                for (int r = 0; r < STRIP; r++)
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
            for (int level = place.lane; first >= 0 && level < term.count; level += place.lanes) {
                Pack sum = {};
                for (int at = place.pack_index; at < layout.width; at += place.packs)
                    sum += local[first + level * layout.width + at];
                add_to_global(entry_at(global_sums(term.first), level, bytes_per_level<Real>(pass)), sum);
            }
        }
        for (int slot = place.lane; layout.crowds < layout.length && slot < CROWD_SLOTS; slot += place.lanes)
            for (int copy = 0; crowded[slot] >= 0 && copy < CROWD_COPIES<Pack>; copy++)
                add_to_global(global_sums(crowded[slot]), *crowd_sums(slot, copy));
    }
};

#endif
