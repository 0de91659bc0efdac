/* Stata's missing values rise from . through .a to .z. Each is a NaN whose last bits count its letter. */
#ifndef FEREG_BASE_LETTERED_MISSING_H
#define FEREG_BASE_LETTERED_MISSING_H

#include <stdint.h>

static inline double lettered_missing(uint64_t letter) {
    const union {
        uint64_t bits;
        double value;
    } as = {0x7ff8000000000000 | letter};
    return as.value;
}

/* -1 for a number, 0 for a plain missing value, and 1 to 26 for .a to .z. */
static inline int letter_of_missing(double value) {
    const union {
        double value;
        uint64_t bits;
    } as = {value};
    return (as.bits >> 52 & 0x7ff) != 0x7ff ? -1 : (uint32_t)as.bits <= 26 ? (int)(uint32_t)as.bits : 0;
}

#endif
