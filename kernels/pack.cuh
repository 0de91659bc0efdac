/* The neighbouring columns that one thread holds of a row or a level: one, or four floats. */
#ifndef FEREG_KERNELS_PACK_CUH
#define FEREG_KERNELS_PACK_CUH

#include "atomics.cuh"

#include <string.h>
#include <type_traits>

template <typename Real, int WIDTH>
struct alignas(WIDTH * sizeof(Real)) pack {
    using real = Real;
    static constexpr int width = WIDTH;
    Real at[WIDTH];

    __device__ pack &operator+=(pack other) {
        for (int w = 0; w < WIDTH; w++)
            at[w] += other.at[w];
        return *this;
    }

    __device__ pack operator*(Real factor) const {
        pack product;
        for (int w = 0; w < WIDTH; w++)
            product.at[w] = at[w] * factor;
        return product;
    }
};

/* Pairs of doubles measure no faster: they have no atomic addition of their own. */
using one_double = pack<double, 1>;
using one_float = pack<float, 1>;
using four_floats = pack<float, 4>;

/* Through the read-only cache, in one instruction. */
template <typename Pack>
inline __device__ Pack load_pack(const Pack *from) {
    using bits = std::conditional_t<Pack::width == 1, typename Pack::real, int4>;
    const bits whole = __ldg(reinterpret_cast<const bits *>(from));
    Pack loaded;
    memcpy(&loaded, &whole, sizeof loaded);
    return loaded;
}

/* Four floats are added or swapped in one instruction from compute capability 9.0 on, and CUDA 12.3. Without
 * that, a thread holds one. */
enum { PACK_ATOMICS_CODE = 90 };
#if CUDART_VERSION >= 12030
constexpr bool COMPILES_PACK_ATOMICS = true;
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
#define HAS_PACK_ATOMICS
#endif
#else
constexpr bool COMPILES_PACK_ATOMICS = false;
#endif

template <typename Pack>
inline __device__ void add_each(Pack *sum, Pack value) {
    for (int w = 0; w < Pack::width; w++)
        atomic_add(&sum->at[w], value.at[w]);
}

template <typename Pack>
inline __device__ void add_to_global(Pack *sum, Pack value) {
    add_each(sum, value);
}

#ifdef HAS_PACK_ATOMICS
template <>
inline __device__ void add_to_global(four_floats *sum, four_floats value) {
    atomicAdd(reinterpret_cast<float4 *>(sum), float4{value.at[0], value.at[1], value.at[2], value.at[3]});
}
#endif

template <typename Pack>
inline __device__ bool have_same_bits(Pack a, Pack b) {
    int4 left, right;
    memcpy(&left, &a, sizeof left);
    memcpy(&right, &b, sizeof right);
    return ((left.x ^ right.x) | (left.y ^ right.y) | (left.z ^ right.z) | (left.w ^ right.w)) == 0;
}

/* Shared memory has no addition of reals, only compare-and-swap. Four floats get one try, because a whole
 * warp would wait for the second. */
template <typename Pack>
inline __device__ bool try_adding_to_shared(Pack *sum, Pack value) {
#ifdef HAS_PACK_ATOMICS
    if constexpr (Pack::width > 1) {
        const Pack expected = *sum;
        return have_same_bits(atomicCAS(sum, expected, value += expected), expected);
    }
#endif
    add_each(sum, value);
    return true;
}

#endif
