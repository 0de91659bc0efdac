/* Eight consecutive values in one thread's registers, moved 16 bytes at a time. */
#ifndef FEREG_KERNELS_STRIP_CUH
#define FEREG_KERNELS_STRIP_CUH

#include "gpu.cuh"
#include "pack.cuh"

#include <string.h>

template <typename Value>
struct strip {
    static constexpr int PIECES = STRIP * sizeof(Value) / sizeof(int4), PER_PIECE = STRIP / PIECES;
    Value at[STRIP];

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
        if (rows < STRIP)
            for (int row = 0; row < STRIP; row++)
                at[row] = row < rows ? at[row] : Value{};
    }

    template <typename Other>
    __device__ strip<Other> as() const {
        strip<Other> converted;
        for (int row = 0; row < STRIP; row++)
            converted[row] = static_cast<Other>(at[row]);
        return converted;
    }
};

template <typename Value>
inline __device__ strip<Value> load_strip(const Value *first) {
    strip<Value> loaded;
    for (int piece = 0; piece < strip<Value>::PIECES; piece++)
        loaded.set_piece(piece, reinterpret_cast<const int4 *>(first)[piece]);
    return loaded;
}

template <typename Value>
inline __device__ void store_strip(Value *first, const strip<Value> &values) {
    for (int piece = 0; piece < strip<Value>::PIECES; piece++)
        reinterpret_cast<int4 *>(first)[piece] = values.piece(piece);
}

/* The strip of rows that a thread works on, and which of its packs of columns. */
struct strip_place {
    int thread, packs, pack_index; /* `packs` threads share a strip */
    int lane, lanes;               /* of the tile's strips */
    uint32_t tile, first_row;
    int rows; /* 0 if the thread has nothing to do */
};

/* `weighted`: some term has a multiplier. */
template <typename Real, bool weighted>
inline __device__ strip<Real> load_multipliers(doubles of, const strip_place &place) {
    if (weighted && of.at)
        return load_strip(of.at + place.first_row).template as<Real>();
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
