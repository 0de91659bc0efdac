/* What one thread of the sweep holds in its registers. A *thread tile* is eight consecutive rows, which
 * are moved 16 bytes at a time. A *pack* is the neighbouring columns that the thread holds of a row or of
 * a level: one column, or four if they are floats and the chip can add four atomically in one instruction. */
#ifndef FEREG_KERNELS_THREAD_TILE_CUH
#define FEREG_KERNELS_THREAD_TILE_CUH

#include "gpu.cuh"

#include <string.h>
#include <type_traits>

/* ---- Packs ---- */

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

/* ---- Thread tiles ---- */

template <typename Value>
struct thread_tile {
    static constexpr int PIECES = THREAD_TILE * sizeof(Value) / sizeof(int4),
                         PER_PIECE = THREAD_TILE / PIECES;
    Value at[THREAD_TILE];

    __device__ Value &operator[](int row) {
        return at[row];
    }

    __device__ Value operator[](int row) const {
        return at[row];
    }

    __device__ void set_piece(int piece, int4 bits) {
        memcpy(at + piece * PER_PIECE, &bits, sizeof bits);
    }

    __device__ int4 piece(int index) const {
        int4 bits;
        memcpy(&bits, at + index * PER_PIECE, sizeof bits);
        return bits;
    }

    __device__ void clear_from(int rows) {
        if (rows < THREAD_TILE)
            for (int row = 0; row < THREAD_TILE; row++)
                at[row] = row < rows ? at[row] : Value{};
    }

    template <typename Other>
    __device__ thread_tile<Other> as() const {
        thread_tile<Other> converted;
        for (int row = 0; row < THREAD_TILE; row++)
            converted[row] = static_cast<Other>(at[row]);
        return converted;
    }
};

template <typename Value>
inline __device__ thread_tile<Value> load_thread_tile(const Value *first) {
    thread_tile<Value> loaded;
    for (int piece = 0; piece < thread_tile<Value>::PIECES; piece++)
        loaded.set_piece(piece, reinterpret_cast<const int4 *>(first)[piece]);
    return loaded;
}

template <typename Value>
inline __device__ void store_thread_tile(Value *first, const thread_tile<Value> &values) {
    for (int piece = 0; piece < thread_tile<Value>::PIECES; piece++)
        reinterpret_cast<int4 *>(first)[piece] = values.piece(piece);
}

/* The thread tile that a thread works on, and which of its packs of columns. */
struct thread_place {
    int thread, packs, pack_index; /* `packs` threads share a thread tile */
    int thread_row, thread_rows;   /* the thread tile's place in the tile, and their number */
    uint32_t tile, first_row;
    int rows; /* 0 if the thread has nothing to do */
};

/* `weighted`: some term has a multiplier. */
template <typename Real, bool weighted>
inline __device__ thread_tile<Real> load_multipliers(doubles of, const thread_place &place) {
    if (weighted && of.at)
        return load_thread_tile(of.at + place.first_row).template as<Real>();
    return {{1, 1, 1, 1, 1, 1, 1, 1}};
}

/* A level's place in a table, by one multiplication of 32-bit numbers. */
template <typename Entry>
inline __device__ Entry *entry_at(Entry *table, int32_t level, uint32_t stride_bytes) {
    using byte = std::conditional_t<std::is_const_v<Entry>, const char, char>;
    return reinterpret_cast<Entry *>(reinterpret_cast<byte *>(table) +
                                     uint64_t{static_cast<uint32_t>(level)} * stride_bytes);
}

template <typename Real>
inline __device__ uint32_t bytes_per_level(const sweep_pass &pass) {
    return static_cast<uint32_t>(stride_of(pass.shape, std::is_same_v<Real, float>)) * uint32_t{sizeof(Real)};
}

#endif
