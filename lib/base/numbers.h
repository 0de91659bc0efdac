/* Small arithmetic that every layer needs. */
#ifndef FEREG_BASE_NUMBERS_H
#define FEREG_BASE_NUMBERS_H

#include <stdint.h>

/* Marks a function that the host and the GPU both compile. */
#ifdef __CUDACC__
#define PORTABLE static inline __host__ __device__
#else
#define PORTABLE static inline
#endif

/* Also compiles a function for an extension of x86, such as "avx2". The version is chosen as the program
 * starts, which is too soon for ThreadSanitizer. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define CLONED_FOR(extension) __attribute__((target_clones(extension, "default")))
#else
#define CLONED_FOR(extension)
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

PORTABLE int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

PORTABLE int64_t larger(int64_t a, int64_t b) {
    return a > b ? a : b;
}

PORTABLE int64_t divide_up(int64_t total, int64_t part) {
    return (total + part - 1) / part;
}

/* A bijection whose output bits each depend on all input bits: the finaliser of SplitMix64. */
PORTABLE uint64_t mix_bits(uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ULL;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebULL;
    return bits ^ (bits >> 31);
}

/* In rising order. None may be NaN. */
void sort_numbers(double *numbers, int64_t count);

/* The middle step of a counting sort. Each share of the rows has a count for each key, and those become the
 * places where its rows of that key begin. Gives the total. With one share, it is a running total. */
int32_t counts_to_places(int32_t *counts, int64_t shares, int64_t keys);

#endif
