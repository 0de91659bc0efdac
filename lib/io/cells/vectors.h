/* Which vector instructions the readers may use. Each use has a portable twin that gives the same result. */
#ifndef FEREG_IO_CELLS_VECTORS_H
#define FEREG_IO_CELLS_VECTORS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#define WITH_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define WITH_AVX512                                                                                          \
    __attribute__((target("avx2,bmi,bmi2,popcnt,avx512f,avx512bw,avx512cd,avx512dq,avx512vbmi2")))
#endif

typedef enum { NO_VECTORS, AVX2_VECTORS, AVX512_VECTORS } vector_level;

/* Every processor with VBMI2 has the other parts of AVX-512 that are used. */
static inline vector_level machine_vectors(void) {
#ifdef WITH_AVX2
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
        return __builtin_cpu_supports("avx512vbmi2") ? AVX512_VECTORS : AVX2_VECTORS;
#endif
    return NO_VECTORS;
}

/* Eight bytes, the first in the lowest bits. */
static inline uint64_t load_word(const char *at) {
    uint64_t word = 0;
    memcpy(&word, at, sizeof word);
    return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? __builtin_bswap64(word) : word;
}

static inline uint64_t in_each_byte(unsigned char byte) {
    return 0x0101010101010101ULL * byte;
}

#endif
