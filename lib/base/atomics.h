/* The least and the greatest of the values that several threads find. */
#ifndef FEREG_BASE_ATOMICS_H
#define FEREG_BASE_ATOMICS_H

#include <stdatomic.h>
#include <stdint.h>

static inline void keep_least(_Atomic int32_t *least, int32_t value) {
    for (int32_t seen = *least; value < seen && !atomic_compare_exchange_weak(least, &seen, value);)
        continue;
}

static inline void keep_greatest(_Atomic int32_t *greatest, int32_t value) {
    for (int32_t seen = *greatest; value > seen && !atomic_compare_exchange_weak(greatest, &seen, value);)
        continue;
}

#endif
