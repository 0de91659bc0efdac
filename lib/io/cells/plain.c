#include "io/cells/plain.h"

#include "base/text/number.h"

#ifdef WITH_AVX512

/* Without optimisation, GCC's gathers are macros that pass an unsigned mask as a signed one. */
#ifndef __OPTIMIZE__
#pragma GCC diagnostic ignored "-Wsign-conversion"
#endif

/* ---- Eight cells at a time, with AVX-512 ----
 * Both conversions fill out[row] for those of the eight rows from `row` on that they can read, and give a bit
 * for each of them. They take less than plain.h describes: no quotes, and no more digits than one operation
 * can round. */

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

/* ---- Numbers ---- */

#ifdef WITH_AVX2

enum { LANES = 32 };

WITH_AVX2 static inline __m256i load_lanes(const void *at) {
    return _mm256_loadu_si256(at);
}

/* All ones in the last `count` lanes. */
WITH_AVX2 static inline __m256i last_lanes(unsigned count) {
    static const _Alignas(64) int64_t RAMP[] = {0, 0, 0, 0, -1, -1, -1, -1};
    return load_lanes((const char *)RAMP + count);
}

/* Neighbours join into values of 2, 4 and 8 digits. False if the whole may not fit in 64 bits. */
WITH_AVX2 static inline bool join_digits(__m256i digits, uint64_t *value) {
    __m256i twos = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
    __m256i fours = _mm256_madd_epi16(twos, _mm256_set1_epi32(1 << 16 | 100));
    __m256i eights = _mm256_madd_epi16(_mm256_packus_epi32(fours, fours), _mm256_set1_epi32(1 << 16 | 10000));
    uint64_t high = (uint64_t)_mm256_extract_epi64(eights, 0);
    uint64_t low = (uint64_t)_mm256_extract_epi64(eights, 2);
    high = high << 32 | high >> 32;
    *value = high * 10000000000000000 + (low & UINT32_MAX) * 100000000 + (low >> 32);
    return high < 1000;
}

/* The cell is loaded flush right, and what precedes the mark once more, a lane further on, over the mark. No
 * branch depends on the sign or on the number of digits. */
WITH_AVX2 static inline bool convert_number(span cell, char mark, double *value) {
    uint64_t negative = cell.at[0] == '-';
    size_t length = cell.length - negative;
    if (length - 1 >= LANES)
        return false;
    const char *window = cell.at + cell.length - LANES;
    __m256i bytes = load_lanes(window);
    __m256i digits = _mm256_sub_epi8(bytes, _mm256_set1_epi8('0'));
    __m256i are_digits = _mm256_cmpeq_epi8(_mm256_min_epu8(digits, _mm256_set1_epi8(9)), digits);
    uint32_t others = ~(uint32_t)_mm256_movemask_epi8(are_digits) & (UINT32_MAX << (LANES - length));
    uint32_t marks = (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(mark)));
    marks = mark == UNKNOWN_MARK ? 0 : marks;
    unsigned has_mark = others != 0;
    if ((others & ~marks) | (others & (others - 1)) | (length == has_mark))
        return false;
    unsigned after_mark = (LANES - 1 - _tzcnt_u32(others)) & -has_mark;
    __m256i moved = _mm256_sub_epi8(load_lanes(window - has_mark), _mm256_set1_epi8('0'));
    digits = _mm256_blendv_epi8(moved, digits, last_lanes(after_mark));
    uint64_t whole = 0;
    if (!join_digits(_mm256_and_si256(digits, last_lanes((unsigned)length - has_mark)), &whole))
        return false;
    __m128d sign = _mm_castsi128_pd(_mm_slli_epi64(_mm_cvtsi64_si128((long long)negative), 63));
    *value = _mm_cvtsd_f64(_mm_xor_pd(_mm_set1_pd(scale_decimal(whole, -(int)after_mark)), sign));
    return true;
}

WITH_AVX2 static int convert_numbers_with_avx2(cell_run run, char mark, double *out, int32_t *left) {
    const cell_grid grid = *run.grid;
    int count = 0;
    for (int32_t row = run.begin; row < run.end; row++)
        if (!convert_number(inside_quotes(cell_at(&grid, row, run.column)), mark, &out[row]))
            left[count++] = row;
    return count;
}

/* Cells that the eights leave are tried one by one, and once they leave most, so is the rest of the run. */
WITH_AVX512 static int convert_numbers_with_avx512(cell_run run, char mark, double *out, int32_t *left) {
    const cell_grid grid = *run.grid;
    int count = 0;
    for (unsigned done = 0xff; run.begin + 8 <= run.end && __builtin_popcount(done) > 4; run.begin += 8) {
        done = convert_eight_numbers(&grid, run.begin, run.column, mark, out);
        for (unsigned undone = done ^ 0xff; undone; undone &= undone - 1) {
            const int32_t row = run.begin + __builtin_ctz(undone);
            count += convert_numbers_with_avx2((cell_run){&grid, run.column, row, row + 1}, mark, out,
                                               left + count);
        }
    }
    return count + convert_numbers_with_avx2(run, mark, out, left + count);
}

#endif

int convert_plain_numbers(cell_run run, char mark, vector_level vectors, double *out, int32_t *left) {
#ifdef WITH_AVX2
    if (vectors == AVX512_VECTORS && mark != UNKNOWN_MARK)
        return convert_numbers_with_avx512(run, mark, out, left);
    if (vectors)
        return convert_numbers_with_avx2(run, mark, out, left);
#else
    (void)mark, (void)vectors, (void)out;
#endif
    for (int32_t row = run.begin; row < run.end; row++)
        left[row - run.begin] = row;
    return run.end - run.begin;
}

/* ---- Identifiers ---- */

/* The last eight digits are joined within one word; a ninth is added to them. */
static inline bool convert_id(span cell, int32_t *id) {
    unsigned first = (unsigned char)cell.at[0] - (unsigned)'0';
    if (cell.length - 1 >= 9 || first > 9 || ((first == 0) & (cell.length > 1)))
        return false;
    size_t unused = cell.length < 8 ? 8 - cell.length : 0;
    uint64_t digits =
        (load_word(cell.at + cell.length - 8) ^ in_each_byte('0')) & (UINT64_MAX << (8 * unused));
    if ((digits | (digits + in_each_byte(0x80 - 10))) & in_each_byte(0x80))
        return false;
    digits = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ff;
    digits = (digits * 100 + (digits >> 16)) & 0x0000ffff0000ffff;
    digits = (digits * 10000 + (digits >> 32)) & 0x00000000ffffffff;
    *id = (int32_t)(digits + (cell.length == 9 ? first * 100000000 : 0));
    return true;
}

static int convert_ids(cell_run run, int32_t *out, int32_t *left) {
    const cell_grid grid = *run.grid;
    int count = 0;
    for (int32_t row = run.begin; row < run.end; row++)
        if (!convert_id(inside_quotes(cell_at(&grid, row, run.column)), &out[row]))
            left[count++] = row;
    return count;
}

#ifdef WITH_AVX512
WITH_AVX512 static int convert_ids_with_avx512(cell_run run, int32_t *out, int32_t *left) {
    const cell_grid grid = *run.grid;
    while (run.begin + 8 <= run.end && convert_eight_ids(&grid, run.begin, run.column, out) == 0xff)
        run.begin += 8;
    return convert_ids(run, out, left);
}
#endif

int convert_plain_ids(cell_run run, vector_level vectors, int32_t *out, int32_t *left) {
#ifdef WITH_AVX512
    if (vectors == AVX512_VECTORS)
        return convert_ids_with_avx512(run, out, left);
#endif
    (void)vectors;
    return convert_ids(run, out, left);
}
