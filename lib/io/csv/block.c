/* There are two ways to split text into cells. Nearly every block has only plain records, whose cells the
 * scanner finds in place, 64 bytes at a time, with AVX2 or AVX-512 if the processor has them. It makes one
 * bit for each byte that is a delimiter, a newline or a quote. The running parity of the quotes' bits marks
 * the bytes within quotes, and the other delimiters and newlines end cells. That is the method of Langdale
 * and Lemire, "Parsing gigabytes of JSON per second", VLDB Journal 28 (2019). Any other block goes to
 * libcsv. */
#include "io/csv/block.h"

#include "base/numbers.h"

#include <assert.h>

/* ---- Plain records ---- */

enum { STRIDE = 64 };

typedef uint64_t (*byte_finder)(const char *at, char wanted);

typedef uint32_t *(*start_lister)(uint32_t *out, uint64_t ends, uint32_t offset);

typedef struct {
    uint32_t *next_start;
    int64_t newlines; /* outside quotes */
    bool has_quoted_newline, is_odd;
    uint64_t nuls;
} scan_result;

static inline uint64_t find_portably(const char *at, char wanted) {
    uint64_t found = 0;
    for (int first = 0; first < STRIDE; first += 8) {
        const uint64_t differences = load_word(at + first) ^ in_each_byte((unsigned char)wanted);
        const uint64_t zeros = ~(((differences & in_each_byte(0x7f)) + in_each_byte(0x7f)) | differences);
        found |= ((zeros & in_each_byte(0x80)) * 0x0002040810204081ULL) >> 56 << first;
    }
    return found;
}

/* Each bit becomes the parity of those up to it: 1 from an opening quote to just before the closing one. */
static inline uint64_t running_parity(uint64_t bits) {
    for (int shift = 1; shift < STRIDE; shift *= 2)
        bits ^= bits << shift;
    return bits;
}

/* Writing eight at a time, wanted or not, spares a branch that would be mispredicted. */
static inline __attribute__((always_inline)) uint32_t *list_starts(uint32_t *out, uint64_t ends,
                                                                   uint32_t offset) {
    uint32_t *const last = out + __builtin_popcountll(ends);
    do {
        for (int i = 0; i < 8; i++, ends &= ends - 1)
            *out++ = offset + (uint32_t)__builtin_ctzll(ends | 1ULL << 63) + 1;
    } while (out < last);
    return last;
}

static inline __attribute__((always_inline)) scan_result
scan(span text, const csv_dialect *dialect, uint32_t *starts, byte_finder find, start_lister list) {
    const char delimiter = dialect->delimiter, newline = dialect->newline;
    scan_result result = {.next_start = starts};
    uint64_t in_quotes = 0; /* all ones or none, from the bytes before */
    for (size_t offset = 0; offset < text.length; offset += STRIDE) {
        const char *at = text.at + offset;
        const uint64_t wanted =
            text.length - offset < STRIDE ? (1ULL << (text.length - offset)) - 1 : UINT64_MAX;
        uint64_t newlines = find(at, newline) & wanted, ends = (find(at, delimiter) & wanted) | newlines;
        const uint64_t quotes = find(at, '"') & wanted;
        result.nuls |= find(at, '\0') & wanted;
        uint64_t other_ends = find(at, newline == '\n' ? '\r' : '\n') & wanted;
        if (quotes | in_quotes) {
            const uint64_t inside = running_parity(quotes) ^ in_quotes, borders = ends | quotes;
            const uint64_t may_open =
                borders << 1 | (offset == 0 || at[-1] == delimiter || at[-1] == newline || at[-1] == '"');
            const uint64_t may_close =
                find(at + 1, delimiter) | find(at + 1, newline) | find(at + 1, '"') | find(at + 1, '\r');
            result.is_odd |= ((quotes & inside & ~may_open) | (quotes & ~inside & ~may_close)) != 0;
            result.has_quoted_newline |= (newlines & inside) != 0;
            in_quotes = 0 - (inside >> 63);
            newlines &= ~inside;
            ends &= ~inside;
            other_ends &= ~inside;
        }
        if (other_ends) /* only the CR of a CRLF is plain */
            result.is_odd |= newline != '\n' || (other_ends & ~find(at + 1, '\n')) != 0;
        result.newlines += __builtin_popcountll(newlines);
        result.next_start = list(result.next_start, ends, (uint32_t)offset);
    }
    return result;
}

#ifdef WITH_AVX2
WITH_AVX2 static inline uint64_t find_with_avx2(const char *at, char wanted) {
    const __m256i each = _mm256_set1_epi8(wanted), *bytes = (const void *)at;
    const uint32_t low = (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_loadu_si256(bytes), each));
    const uint32_t high =
        (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_loadu_si256(bytes + 1), each));
    return (uint64_t)high << 32 | low;
}

WITH_AVX2 static scan_result scan_with_avx2(span text, const csv_dialect *dialect, uint32_t *starts) {
    return scan(text, dialect, starts, find_with_avx2, list_starts);
}

WITH_AVX512 static inline uint64_t find_with_avx512(const char *at, char wanted) {
    return _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(at), _mm512_set1_epi8(wanted));
}

WITH_AVX512 static inline uint32_t *list_with_avx512(uint32_t *out, uint64_t ends, uint32_t offset) {
    const __m512i places =
        _mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7) * 0x0808080808080808 + 0x0807060504030201;
    const int count = __builtin_popcountll(ends);
    if (count > 16)
        return list_starts(out, ends, offset);
    const __m512i starts =
        _mm512_cvtepu8_epi32(_mm512_castsi512_si128(_mm512_maskz_compress_epi8(ends, places)));
    _mm512_storeu_si512(out, _mm512_add_epi32(starts, _mm512_set1_epi32((int)offset)));
    return out + count;
}

WITH_AVX512 static scan_result scan_with_avx512(span text, const csv_dialect *dialect, uint32_t *starts) {
    return scan(text, dialect, starts, find_with_avx512, list_with_avx512);
}
#endif

static scan_result scan_text(span text, const csv_dialect *dialect, uint32_t *starts, vector_level vectors) {
#ifdef WITH_AVX2
    if (vectors == AVX512_VECTORS)
        return scan_with_avx512(text, dialect, starts);
    if (vectors)
        return scan_with_avx2(text, dialect, starts);
#endif
    (void)vectors;
    return scan(text, dialect, starts, find_portably, list_starts);
}

static bool begins_with_content(char first, char delimiter) {
    return (signed char)first > '"' && first != delimiter;
}

/* True of every blank record, and of few others. */
static bool may_be_blank(const char *at, const char *end, char delimiter) {
    while (at < end && (*at == delimiter || *at == '"' || (unsigned char)*at <= ' ' || *at == '\xc2' ||
                        *at == '\xa0')) /* or a no-break space */
        at++;
    return at == end;
}

static bool count_lines(csv_block *block, const csv_dialect *dialect) {
    cell_grid *grid = &block->grid;
    if (!buffer_reserve(&block->row_lines, (size_t)grid->rows * sizeof(int32_t)))
        return false;
    int32_t *lines = (int32_t *)block->row_lines.bytes;
    const char *at = grid->text;
    block->lines = 0;
    for (int32_t row = 0; row < grid->rows; row++) {
        lines[row] = block->lines;
        for (const char *end = grid->text + grid->starts[(row + 1L) * grid->width]; at < end; at++)
            block->lines += *at == dialect->newline;
    }
    grid->lines = lines;
    return true;
}

bool scan_block(csv_block *block, span text, const csv_dialect *dialect, vector_level vectors) {
    if (!buffer_reserve(&block->scanned_starts, (text.length + 1 + STRIDE) * sizeof(uint32_t)))
        return false;
    uint32_t *starts = (uint32_t *)block->scanned_starts.bytes;
    starts[0] = 0;
    const scan_result result = scan_text(text, dialect, starts + 1, vectors);
    const int64_t width = dialect->width, cells = result.newlines * width;
    if (result.is_odd || result.nuls || cells > result.next_start - starts - 1)
        return false;
    for (const uint32_t *start = starts; start < starts + cells; start += width)
        if (text.at[start[width] - 1] != dialect->newline ||
            (!begins_with_content(text.at[start[0]], dialect->delimiter) &&
             may_be_blank(text.at + start[0], text.at + start[width], dialect->delimiter)) ||
            (dialect->filled_columns < width && !may_be_blank(text.at + start[dialect->filled_columns],
                                                              text.at + start[width], dialect->delimiter)))
            return false;
    block->grid = (cell_grid){
        .text = text.at, .starts = starts, .width = dialect->width, .rows = (int32_t)result.newlines};
    block->consumed = starts[cells];
    block->lines = block->grid.rows;
    block->fault = BLOCK_SOUND;
    return !result.has_quoted_newline || count_lines(block, dialect);
}

/* ---- Any records ---- */

static block_fault keep_record(csv_block *block, const record *found, const csv_dialect *dialect) {
    const size_t width = (size_t)dialect->width;
    if (found->reach == 0) {
        truncate_cells(&block->cells, found->first);
        return BLOCK_SOUND;
    }
    if (found->reach > (size_t)smaller(dialect->width, dialect->filled_columns) ||
        found->count < (size_t)dialect->named_columns) {
        block->ragged_cells = found->count;
        return BLOCK_RAGGED;
    }
    while (block->cells.count < found->first + width)
        if (!append_cell(&block->cells, span_of(""), false))
            return BLOCK_NO_MEMORY;
    truncate_cells(&block->cells, found->first + width);
    return buffer_append(&block->row_lines, &found->line, sizeof found->line) ? BLOCK_SOUND : BLOCK_NO_MEMORY;
}

void parse_block(csv_block *block, span text, const csv_dialect *dialect) {
    record_reader reader;
    record_reader_open(&reader, text, dialect->delimiter);
    truncate_cells(&block->cells, 0);
    block->row_lines.size = 0;
    record found;
    record_outcome outcome;
    do {
        outcome = read_record(&reader, &block->cells, &found);
        block->fault = outcome == RECORD_READ          ? keep_record(block, &found, dialect)
                       : outcome == RECORD_STRAY_QUOTE ? BLOCK_STRAY_QUOTE
                       : outcome == RECORD_NO_MEMORY   ? BLOCK_NO_MEMORY
                                                       : BLOCK_SOUND;
    } while (outcome == RECORD_READ && block->fault == BLOCK_SOUND);
    record_reader_close(&reader);
    block->consumed = (size_t)(found.start - text.at);
    block->lines = found.line;
    block->grid = (cell_grid){.text = block->cells.text.bytes,
                              .starts = (const uint32_t *)block->cells.starts.bytes,
                              .width = dialect->width,
                              .rows = (int32_t)(block->row_lines.size / sizeof(int32_t)),
                              .lines = (const int32_t *)block->row_lines.bytes};
}

void split_block(csv_block *block, span text, const csv_dialect *dialect) {
    assert(dialect->width > 0 && text.length < UINT32_MAX);
    const bool is_plain = scan_block(block, text, dialect, machine_vectors());
    if (!is_plain)
        parse_block(block, text, dialect);
    block->has_nul = !is_plain && has_nul(text);
}

void csv_block_free(csv_block *block) {
    cell_list_free(&block->cells);
    buffer_free(&block->scanned_starts);
    buffer_free(&block->row_lines);
}
