#include "io/cells/plain.h"

#include "base/text/number.h"
#include "io/cells/plain_eights.h"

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
