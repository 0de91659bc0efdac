/* A cell is loaded flush right, as the bytes that end it, so that every digit's place is known without a
 * loop. The bytes before the cell are cleared, and those before a decimal mark move one place on, over it.
 * Multiplications then join neighbouring digits into a whole number, which is divided by a power of ten.
 *
 * AVX-512 does that for eight cells at a time, and what it leaves is tried one cell at a time: numbers with
 * AVX2, and identifiers within one 64-bit word. */
#include "io/cells/plain.h"

#include "base/text/number.h"

#ifdef WITH_AVX512

WITH_AVX2 static inline __m256i load_lanes(const void *at) {
    return _mm256_loadu_si256(at);
}

/* ---- Eight cells at a time, with AVX-512 ----
 * Both conversions fill out[row] for those of the eight rows from `row` on that they can read, and give a bit
 * for each of them. They take no cell in quotes or before a carriage return, no number of over 22 bytes, and
 * no identifier of nine digits. */

enum { MOST_WORDS = 3, NO_MARK = 8 * MOST_WORDS };

/* A lane for each cell. words[0] is the eight bytes that end it, and words[1] those before. */
typedef struct {
    __m512i length, words[MOST_WORDS];
} eight_cells;

WITH_AVX512 static inline __m512i in_each_lane(uint64_t value) {
    return _mm512_set1_epi64((long long)value);
}

/* a - b, or 0 if that is negative. Both are below 2^16. */
WITH_AVX512 static inline __m512i excess_over(__m512i a, __m512i b) {
    return _mm512_subs_epu16(a, b);
}

WITH_AVX512 static inline __m512i join_halves(__m256i low, __m256i high) {
    return _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
}

/* Loads the 32 bytes that end each cell, and transposes them. AMD's gathers would take as long as all of the
 * conversion. */
WITH_AVX512 static inline eight_cells load_eight(const cell_grid *grid, int32_t row, int column) {
    const size_t width = (size_t)grid->width;
    const uint32_t *starts = grid->starts + (size_t)row * width + column;
    const char *windows = grid->text - 1 - sizeof(__m256i);
    __m512i twos[4];
    __m128i bounds[4];
    for (int i = 0; i < 4; i++, starts += 2 * width) {
        twos[i] = join_halves(load_lanes(windows + starts[1]), load_lanes(windows + starts[width + 1]));
        bounds[i] = _mm_unpacklo_epi64(_mm_loadl_epi64((const void *)starts),
                                       _mm_loadl_epi64((const void *)(starts + width)));
    }
    const __m512i pairs =
        join_halves(_mm256_setr_m128i(bounds[0], bounds[1]), _mm256_setr_m128i(bounds[2], bounds[3]));
    eight_cells cells = {.length = _mm512_srli_epi64(pairs, 32) - (pairs & in_each_lane(UINT32_MAX)) - 1};
    for (int word = 0; word < MOST_WORDS; word++) {
        const __m512i places = _mm512_setr_epi64(3, 7, 11, 15, 3, 7, 11, 15) - word;
        cells.words[word] = _mm512_mask_blend_epi64(0xf0, _mm512_permutex2var_epi64(twos[0], places, twos[1]),
                                                    _mm512_permutex2var_epi64(twos[2], places, twos[3]));
    }
    return cells;
}

/* A word's bytes less '0', with zeros for those before the cell. */
WITH_AVX512 static inline __m512i digits_of(const eight_cells *cells, int word) {
    const __m512i unused_bits =
        excess_over(in_each_lane(64ULL * (unsigned)(word + 1)), _mm512_slli_epi64(cells->length, 3));
    return (cells->words[word] ^ _mm512_set1_epi8('0')) &
           _mm512_sllv_epi64(in_each_lane(UINT64_MAX), unused_bits);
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
    const eight_cells cells = load_eight(grid, row, column);
    const __m512i digits = digits_of(&cells, 0), more_digits = cells.length - 1;
    const __m512i ids = join_eight_digits(digits);
    const __m512i least = _mm512_permutexvar_epi64(
        more_digits, _mm512_setr_epi64(0, 10, 100, 1000, 10000, 100000, 1000000, 10000000));
    _mm256_storeu_si256((void *)(out + row), _mm512_cvtepi64_epi32(ids));
    return are_all_digits(digits) & _mm512_cmplt_epu64_mask(more_digits, in_each_lane(8)) &
           _mm512_cmpge_epu64_mask(ids, least);
}

/* Shortens the cells that begin with a minus, and gives them. */
WITH_AVX512 static inline __mmask8 take_signs(eight_cells *cells) {
    const __m512i rest = cells->length - 1;
    __m512i first_word = cells->words[0];
    for (int word = 1; word < MOST_WORDS; word++)
        first_word = _mm512_mask_mov_epi64(first_word,
                                           _mm512_cmpge_epi64_mask(rest, in_each_lane(8ULL * (unsigned)word)),
                                           cells->words[word]);
    const __m512i first_byte = _mm512_rolv_epi64(first_word, _mm512_slli_epi64(cells->length, 3)) & 0xff;
    const __mmask8 is_negative = _mm512_cmpeq_epi64_mask(first_byte, in_each_lane('-'));
    cells->length = _mm512_mask_mov_epi64(cells->length, is_negative, rest);
    return is_negative;
}

/* The bytes after each cell's last mark, or NO_MARK. */
WITH_AVX512 static inline __m512i count_decimals(const __m512i *words, int count, char mark) {
    __m512i bits = in_each_lane(8ULL * NO_MARK - 64ULL * (unsigned)count);
    for (int i = count - 1; i >= 0; i--) {
        const __m512i marks =
            _mm512_movm_epi8(_mm512_cmpeq_epi8_mask(words[i], _mm512_set1_epi8((char)(mark ^ '0'))));
        const __m512i after = _mm512_lzcnt_epi64(marks);
        bits = _mm512_mask_add_epi64(after, _mm512_testn_epi64_mask(marks, marks), after, bits);
    }
    return _mm512_srli_epi64(bits, 3);
}

/* Moves the bytes before the mark one place on, over it. The word after the last is zero. */
WITH_AVX512 static inline void remove_marks(__m512i *words, int count, __m512i decimals) {
    for (int i = 0; i < count; i++) {
        const __m512i staying_bits =
            excess_over(_mm512_slli_epi64(decimals, 3), in_each_lane(64ULL * (unsigned)i));
        const __m512i moves = _mm512_srlv_epi64(in_each_lane(UINT64_MAX), staying_bits);
        words[i] ^= (words[i] ^ _mm512_shldi_epi64(words[i], words[i + 1], 8)) & moves;
    }
}

/* Exact up to 22 decimals, and 1 for NO_MARK. */
WITH_AVX512 static inline __m512d power_of_ten(__m512i decimals) {
    return _mm512_permutexvar_pd(decimals, _mm512_setr_pd(1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7)) *
           _mm512_permutexvar_pd(_mm512_srli_epi64(decimals, 3), _mm512_setr_pd(1, 1e8, 1e16, 1, 1, 1, 1, 1));
}

/* Beyond 2^53, as with the 17 digits that Python writes, `whole` was rounded before it was divided. What the
 * quotient lacks is remainder / power, and a fused multiply-add finds the remainder. That correction is taken
 * a little too small and a little too large: where both round to the same double, the exact quotient does. */
WITH_AVX512 static inline __mmask8 correct_quotients(__m512i whole, __m512d power, __m512d *quotients) {
    const __m512d rounded = _mm512_cvtepu64_pd(whole);
    const __m512d remainder = _mm512_fnmadd_pd(*quotients, power, rounded) +
                              _mm512_cvtepi64_pd(_mm512_sub_epi64(whole, _mm512_cvtpd_epu64(rounded)));
    const __m512d correction = remainder * _mm512_rcp14_pd(power);
    const __m512d other = _mm512_fmadd_pd(correction, _mm512_set1_pd(1 - 0x1p-13), *quotients);
    *quotients = _mm512_fmadd_pd(correction, _mm512_set1_pd(1 + 0x1p-13), *quotients);
    return _mm512_cmpeq_pd_mask(*quotients, other);
}

/* Divides the digits, as a whole number, by a power of ten. Gives the cells for which that is exactly
 * rounded. */
WITH_AVX512 static inline __mmask8 scale_digits(const __m512i *words, __m512d power, __m512d *values) {
    const __m512i lower =
        _mm512_mul_epu32(join_eight_digits(words[1]), in_each_lane(100000000)) + join_eight_digits(words[0]);
    const __mmask8 are_digits = are_all_digits(_mm512_max_epu8(words[0], words[1]));
    if (!(_mm512_test_epi64_mask(words[2], words[2]) |
          _mm512_cmpgt_epu64_mask(lower, in_each_lane(1ULL << 53)))) {
        *values = _mm512_cvtepu64_pd(lower) / power;
        return are_digits;
    }
    const __m512i upper = join_eight_digits(words[2]);
    const __m512i whole = _mm512_add_epi64(_mm512_mullo_epi64(upper, in_each_lane(10000000000000000)), lower);
    *values = _mm512_cvtepu64_pd(whole) / power;
    return are_digits & are_all_digits(words[2]) & _mm512_cmplt_epu64_mask(upper, in_each_lane(1000)) &
           correct_quotients(whole, power, values);
}

/* For cells without signs. `count` is a constant: MOST_WORDS, or as many words as hold every cell. */
WITH_AVX512 static inline __attribute__((always_inline)) __mmask8
convert_magnitudes(const eight_cells *cells, int count, char mark, __m512d *values) {
    __m512i words[MOST_WORDS + 1] = {0};
    for (int i = 0; i < count; i++)
        words[i] = digits_of(cells, i);
    const __m512i decimals = count_decimals(words, count, mark);
    remove_marks(words, count, decimals);
    /* A mark at the end does not count, so that one alone is no number. */
    const __m512i length = cells->length + _mm512_movm_epi64(_mm512_testn_epi64_mask(decimals, decimals));
    return scale_digits(words, power_of_ten(decimals), values) &
           _mm512_cmplt_epu64_mask(length - 1, in_each_lane(22));
}

WITH_AVX512 static inline __attribute__((always_inline)) unsigned
convert_eight_numbers(const cell_grid *grid, int32_t row, int column, char mark, double *out) {
    eight_cells cells = load_eight(grid, row, column);
    const __mmask8 is_negative = take_signs(&cells);
    __m512d values;
    const unsigned done = _mm512_cmpgt_epi64_mask(cells.length, in_each_lane(8))
                              ? convert_magnitudes(&cells, MOST_WORDS, mark, &values)
                              : convert_magnitudes(&cells, 1, mark, &values);
    _mm512_storeu_pd(out + row, _mm512_mask_xor_pd(values, is_negative, values, _mm512_set1_pd(-0.0)));
    return done;
}

#endif

/* ---- Numbers, one at a time and in runs ---- */

#ifdef WITH_AVX2

enum { LANES = 32 };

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

/* What precedes the mark is moved by loading it again, a lane further on. No branch depends on the sign or on
 * the number of digits. */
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

/* Cells that are left are tried one by one. Once all of eight are left, as in a column in quotes, the rest of
 * the run goes that way too. */
WITH_AVX512 static int convert_numbers_with_avx512(cell_run run, char mark, double *out, int32_t *left) {
    const cell_grid grid = *run.grid;
    int count = 0;
    for (unsigned done = 0xff; run.begin + 8 <= run.end && done != 0; run.begin += 8) {
        done = convert_eight_numbers(&grid, run.begin, run.column, mark, out);
        for (unsigned undone = done ^ 0xff; undone; undone &= undone - 1)
            left[count++] = run.begin + __builtin_ctz(undone);
    }
    const int tried = count;
    count = 0;
    for (int i = 0; i < tried; i++)
        if (!convert_number(inside_quotes(cell_at(&grid, left[i], run.column)), mark, &out[left[i]]))
            left[count++] = left[i];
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

/* ---- Identifiers, one at a time and in runs ---- */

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
