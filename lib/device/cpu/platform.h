/* What steps need of the CPU. Loops end at a barrier, so relaxed order is enough. */
#ifndef FEREG_DEVICE_CPU_PLATFORM_H
#define FEREG_DEVICE_CPU_PLATFORM_H

#include "base/numbers.h"

#include <stdbool.h>
#include <stdint.h>

#define STEP_FUNCTION static inline __attribute__((always_inline))

/* How many neighbouring items interleave their rows. */
enum { STEP_LANES = 1 };

/* The sum over each run of `width` lanes, a power of two. All lanes must call it. */
static inline double sum_across(double value, __attribute__((unused)) int width) {
    return value;
}

/* A hint that this will be read soon. The second-level cache can wait for more lines at once than the
 * first. */
#define READ_SOON(address) __builtin_prefetch((address), 0, 2)

/* Access to a value that other threads may be writing. A read may be out of date. */
#define RACY_READ(address) __atomic_load_n((address), __ATOMIC_RELAXED)
#define RACY_WRITE(address, value) __atomic_store_n((address), (value), __ATOMIC_RELAXED)

static inline void atomic_add_double(double *sum, double value) {
    double seen, next;
    __atomic_load(sum, &seen, __ATOMIC_RELAXED);
    do
        next = seen + value;
    while (!__atomic_compare_exchange(sum, &seen, &next, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
}

/* These three give the value that was there. */
static inline uint64_t atomic_add_word(uint64_t *word, uint64_t value) {
    return __atomic_fetch_add(word, value, __ATOMIC_RELAXED);
}

static inline int32_t atomic_replace(int32_t *target, int32_t expected, int32_t value) {
    __atomic_compare_exchange_n(target, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return expected;
}

static inline uint64_t atomic_replace_word(uint64_t *target, uint64_t expected, uint64_t value) {
    __atomic_compare_exchange_n(target, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return expected;
}

/* A SPECIALISED function is copied into each caller, to be compiled for that caller's constants. Sanitizers
 * find the same faults in one copy as in many, which would take them minutes to compile. */
#if defined(SANITIZED) || !defined(__OPTIMIZE__)
#define VECTORISED
#define SPECIALISED static __attribute__((noinline))
#else
#define VECTORISED CLONED_FOR("avx2")
#define SPECIALISED ALWAYS_INLINE
#endif

#define ALWAYS_INLINE static inline __attribute__((always_inline))

#endif
