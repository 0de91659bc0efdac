/* Eight consecutive values in one thread's registers, moved 16 bytes at a time. */
#ifndef FEREG_KERNELS_STRIP_CUH
#define FEREG_KERNELS_STRIP_CUH

#include "gpu.cuh"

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

    /* Past the last row, an array holds anything. */
    __device__ void clear_from(int rows) {
        if (rows < STRIP)
            for (int row = 0; row < STRIP; row++)
                at[row] = row < rows ? at[row] : 0;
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
inline __device__ strip<Value> load_strip(const Value *first, int rows) {
    strip<Value> loaded;
    for (int piece = 0; piece < strip<Value>::PIECES; piece++)
        loaded.set_piece(piece, reinterpret_cast<const int4 *>(first)[piece]);
    loaded.clear_from(rows);
    return loaded;
}

template <typename Value>
inline __device__ void store_strip(Value *first, const strip<Value> &values) {
    for (int piece = 0; piece < strip<Value>::PIECES; piece++)
        reinterpret_cast<int4 *>(first)[piece] = values.piece(piece);
}

/* In an interleaved array, a tile holds every thread's first piece, then every thread's second, and so on, so
 * that a warp's accesses are contiguous. Each is used once per pass, and is kept out of the caches' way. */
template <typename Value>
inline __device__ int4 *interleaved_place(reals array, int64_t tile) {
    return static_cast<int4 *>(array.at) + tile * blockDim.x * strip<Value>::PIECES + threadIdx.x;
}

template <typename Value>
inline __device__ strip<Value> load_interleaved(reals array, int64_t tile) {
    const int4 *place = interleaved_place<Value>(array, tile);
    strip<Value> loaded;
    for (int piece = 0; piece < strip<Value>::PIECES; piece++, place += blockDim.x)
        loaded.set_piece(piece, __ldcs(place));
    return loaded;
}

/* Between them, a block's threads ask for every 32 bytes of the tile. */
template <typename Value>
inline __device__ void prefetch_interleaved(reals array, int64_t tile) {
    const int4 *own =
        static_cast<const int4 *>(array.at) + (tile * blockDim.x + threadIdx.x) * strip<Value>::PIECES;
    for (int piece = 0; piece < strip<Value>::PIECES; piece += 2)
        prefetch(own + piece);
}

template <typename Value>
inline __device__ void store_interleaved(reals array, int64_t tile, const strip<Value> &values) {
    int4 *place = interleaved_place<Value>(array, tile);
    for (int piece = 0; piece < strip<Value>::PIECES; piece++, place += blockDim.x)
        __stcs(place, values.piece(piece));
}

#endif
