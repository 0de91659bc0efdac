/* Sets of rows as the bits of words, in which one operation deals with 64 rows. */
#ifndef FEREG_FRAME_ROW_BITS_H
#define FEREG_FRAME_ROW_BITS_H

#include "base/memory.h"
#include "base/numbers.h"
#include "frame/node.h"

enum { WORD_ROWS = 64, BATCH_WORDS = BATCH_ROWS / WORD_ROWS };

/* For whole batches, and one more that bits_from may touch. From a quarter of a huge page on it takes
 * a whole one, which the kernel provides in less time than so many small pages. */
static inline size_t bytes_for_bits(int64_t rows) {
    const size_t bytes = (size_t)(divide_up(rows, BATCH_ROWS) + 1) * BATCH_WORDS * sizeof(uint64_t);
    return bytes > HUGE_PAGE / 4 && bytes < HUGE_PAGE ? HUGE_PAGE : bytes;
}

/* The first `count` rows of a word, be that none or more than it has. */
static inline uint64_t first_bits(int64_t count) {
    return count < WORD_ROWS ? ((uint64_t)1 << larger(count, 0)) - 1 : UINT64_MAX;
}

/* The word that would begin with the row `first`. */
static inline uint64_t bits_from(const uint64_t *words, int64_t first) {
    const uint64_t *at = words + (uint64_t)first / WORD_ROWS, shift = (uint64_t)first % WORD_ROWS;
    return at[0] >> shift | at[1] << 1 << (WORD_ROWS - 1 - shift);
}

/* Adds the rows of a whole batch whose `value` meets a condition. With AVX2 this becomes vector code. */
#define MARK_ROWS(words, values, condition)                                                                  \
    do {                                                                                                     \
        for (int64_t word = 0; word < BATCH_WORDS; word++) {                                                 \
            uint64_t bits = 0;                                                                               \
            for (uint64_t bit = 0; bit < WORD_ROWS; bit++) {                                                 \
                const __typeof__(*(values)) value = ((values) + word * WORD_ROWS)[bit];                      \
                bits |= (uint64_t)(condition) << bit;                                                        \
            }                                                                                                \
            (words)[word] |= bits;                                                                           \
        }                                                                                                    \
    } while (0)

#endif
