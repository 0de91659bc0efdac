/* The fast conversions with AVX-512, eight cells at a time. Each fills out[row] for the eight rows from `row`
 * on that it can read, and gives a bit for each of those. They take less than plain.h describes: no quotes,
 * and no more digits than one operation can round. */
#ifndef FEREG_IO_CELLS_PLAIN_EIGHTS_H
#define FEREG_IO_CELLS_PLAIN_EIGHTS_H

#include "io/cells/plain.h"

#ifdef WITH_AVX512

/* A lane for each cell: its offset in the grid's text, and the offset just past it. */
typedef struct {
    __m512i begin, end;
} eight_cells;

WITH_AVX512 static inline __m512i in_each_lane(uint64_t value) {
    return _mm512_set1_epi64((long long)value);
}

WITH_AVX512 static inline eight_cells find_eight(const cell_grid *grid, int32_t row, int column) {
    const __m256i places =
        _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), _mm256_set1_epi32(grid->width));
    const __m512i pairs =
        _mm512_i32gather_epi64(places, grid->starts + (size_t)row * (size_t)grid->width + column, 4);
    return (eight_cells){pairs & in_each_lane(UINT32_MAX), _mm512_srli_epi64(pairs, 32) - 1};
}

/* The eight bytes that end `back` before each cell's end, less '0'. Those before the cell become zero. */
WITH_AVX512 static inline __m512i load_digits(const cell_grid *grid, eight_cells cells, int back) {
    const __m512i first = cells.end - (back + 8);
    const __m512i unused_bits =
        _mm512_slli_epi64(_mm512_max_epi64(cells.begin - first, _mm512_setzero_si512()), 3);
    const __m512i digits = _mm512_i64gather_epi64(first, grid->text, 1) ^ _mm512_set1_epi8('0');
    return digits & _mm512_sllv_epi64(in_each_lane(UINT64_MAX), unused_bits);
}

WITH_AVX512 static inline __mmask8 are_all_digits(__m512i digits) {
    const __m512i excess = _mm512_subs_epu8(digits, _mm512_set1_epi8(9));
    return _mm512_testn_epi64_mask(excess, excess);
}

WITH_AVX512 static inline __m512i join_eight_digits(__m512i digits) {
    const __m512i twos = _mm512_maddubs_epi16(digits, _mm512_set1_epi16(1 << 8 | 10));
    const __m512i fours = _mm512_madd_epi16(twos, _mm512_set1_epi32(1 << 16 | 100));
    return _mm512_mul_epu32(fours, in_each_lane(10000)) + _mm512_srli_epi64(fours, 32);
}

WITH_AVX512 static inline unsigned convert_eight_ids(const cell_grid *grid, int32_t row, int column,
                                                     int32_t *out) {
    const eight_cells cells = find_eight(grid, row, column);
    const __m512i digits = load_digits(grid, cells, 0), more_digits = cells.end - cells.begin - 1;
    const __m512i ids = join_eight_digits(digits);
    const __m512i least = _mm512_permutexvar_epi64(
        more_digits, _mm512_setr_epi64(0, 10, 100, 1000, 10000, 100000, 1000000, 10000000));
    _mm256_storeu_si256((void *)(out + row), _mm512_cvtepi64_epi32(ids));
    return are_all_digits(digits) & _mm512_cmplt_epu64_mask(more_digits, in_each_lane(8)) &
           _mm512_cmpge_epu64_mask(ids, least);
}

enum { NUMBER_WORDS = 3 };

/* Moves the bytes before each cell's last mark one place on, over it. words[0] ends the cell. Gives the
 * number of digits after the mark. */
WITH_AVX512 static inline __m512i remove_marks(__m512i *words, char mark, __mmask8 *has_mark) {
    const __m512i zero = _mm512_setzero_si512(), ones = _mm512_set1_epi8(1);
    __m512i stayed = zero;
    *has_mark = 0;
    for (int i = 0; i < NUMBER_WORDS; i++) {
        const __m512i marks =
            _mm512_movm_epi8(_mm512_cmpeq_epi8_mask(words[i], _mm512_set1_epi8((char)(mark ^ '0'))));
        const __m512i up_to_mark = _mm512_srlv_epi64(in_each_lane(UINT64_MAX), _mm512_lzcnt_epi64(marks));
        const __m512i moves = _mm512_mask_mov_epi64(up_to_mark, *has_mark, in_each_lane(UINT64_MAX));
        const __m512i moved = _mm512_slli_epi64(words[i], 8) |
                              (i + 1 < NUMBER_WORDS ? _mm512_srli_epi64(words[i + 1], 56) : zero);
        words[i] = (moved & moves) | (words[i] & ~moves);
        stayed += ones & ~moves;
        *has_mark |= _mm512_test_epi64_mask(marks, marks);
    }
    return _mm512_maskz_mov_epi64(*has_mark, _mm512_sad_epu8(stayed, zero));
}

WITH_AVX512 static inline unsigned convert_eight_numbers(const cell_grid *grid, int32_t row, int column,
                                                         char mark, double *out) {
    eight_cells cells = find_eight(grid, row, column);
    const __m512i first_bytes = _mm512_i64gather_epi64(cells.begin, grid->text, 1) & 0xff;
    const __mmask8 is_negative = _mm512_cmpeq_epi64_mask(first_bytes, in_each_lane('-'));
    cells.begin -= _mm512_movm_epi64(is_negative);
    __m512i words[NUMBER_WORDS] = {load_digits(grid, cells, 0), load_digits(grid, cells, 8),
                                   load_digits(grid, cells, 16)};
    __mmask8 has_mark = 0;
    const __m512i decimals = remove_marks(words, mark, &has_mark);
    const __m512i whole =
        _mm512_mul_epu32(join_eight_digits(words[1]), in_each_lane(100000000)) + join_eight_digits(words[0]);

    /* With at most 22 digits, the power of ten is exact. */
    const __m512d low = _mm512_permutexvar_pd(decimals, _mm512_setr_pd(1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7));
    const __m512d high =
        _mm512_permutexvar_pd(_mm512_srli_epi64(decimals, 3), _mm512_setr_pd(1, 1e8, 1e16, 1, 1, 1, 1, 1));
    const __m512d values = _mm512_cvtepi64_pd(whole) / (low * high);
    _mm512_storeu_pd(out + row, _mm512_mask_xor_pd(values, is_negative, values, _mm512_set1_pd(-0.0)));
    const __m512i digit_count = cells.end - cells.begin + _mm512_movm_epi64(has_mark);
    return are_all_digits(_mm512_max_epu8(words[0], words[1])) & _mm512_testn_epi64_mask(words[2], words[2]) &
           _mm512_cmplt_epu64_mask(digit_count - 1, in_each_lane(22)) &
           _mm512_cmple_epu64_mask(whole, in_each_lane(1ULL << 53));
}

#endif
#endif
