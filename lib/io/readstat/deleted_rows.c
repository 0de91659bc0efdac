/* When SAS deletes a row in place, as PROC SQL does, it only marks it. ReadStat 1.1.8 takes such a row for
 * data or, in a compressed file, gives up; later versions skip it. To be right with either, we find the marks
 * ourselves, and show ReadStat a file that has none.
 *
 * A file is a header and then pages of one size. A page has a header, pointers to its subheaders, plain rows,
 * unused bytes, a bitmap of the deleted ones among those rows, and the subheaders. (See the description of
 * the format by Shotwell and others, in R's package sas7bdat.)
 * - If a page's type says that its bitmap has marks, that flag is cleared, and the caller drops those rows.
 * - A compressed row is a subheader, and its pointer holds the mark. That becomes a pointer to be ignored,
 *   and the file's count of rows falls by one.
 * - The file's count of deleted rows becomes 0. */
#include "io/readstat/deleted_rows.h"

#include "base/error.h"
#include "base/numbers.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    PAGE_HAS_DELETED = 0x80,
    PAGE_DATA = 0x100,
    PAGE_MIXED = 0x200,
    PAGE_KIND = 0xf00,
    PAGE_INDEX = 0x9000
};
enum { POINTER_IGNORED = 1, POINTER_DELETED = 5 };
enum { ROW_BYTES_WORD = 5, ROW_COUNT_WORD = 6, DELETED_COUNT_WORD = 7 }; /* in the first subheader */
enum { LARGEST_PAGE = 1 << 24 };

typedef struct {
    int64_t offset;
    char byte;
} patch;

typedef struct {
    source *input;
    deleted_rows *deleted;
    bool is_big_endian, lacks_memory;
    size_t word; /* 4 or 8 bytes */

    buffer page; /* or as much of its start as is needed */
    int64_t page_start;

    int64_t counts_start; /* of the first subheader; 0 until that is found */
    uint64_t row_bytes, stated_rows, stated_deleted;
    int64_t plain_rows, deleted_compressed;
} page_scan;

/* ---- Fields ---- */

static fereg_status read_page(page_scan *scan, size_t size, fereg_error *error) {
    scan->page.size = 0;
    return source_read(scan->input, scan->page_start, size, &scan->page, error);
}

/* 0 beyond what has been read. */
static uint64_t field_at(const page_scan *scan, uint64_t offset, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size && offset < scan->page.size && size <= scan->page.size - offset; i++)
        value =
            value << 8 | (unsigned char)scan->page.bytes[offset + (scan->is_big_endian ? i : size - 1 - i)];
    return value;
}

static uint64_t word_at(const page_scan *scan, uint64_t start, size_t index) {
    return field_at(scan, start + index * scan->word, scan->word);
}

static void replace_field(page_scan *scan, int64_t offset, size_t size, uint64_t value) {
    for (size_t i = 0; i < size; i++) {
        const patch change = {offset + (int64_t)(scan->is_big_endian ? size - 1 - i : i),
                              (char)(value >> 8 * i)};
        scan->lacks_memory |= !buffer_append(&scan->deleted->patches, &change, sizeof change);
    }
}

/* ---- A page ---- */

/* A page's header is four words, the last of which counts the unused bytes; and then two bytes each for its
 * type, its rows and subheaders together, its subheaders, and padding. A pointer is three words: an offset, a
 * length, and one that begins with a byte for its kind. */
static size_t pointer_offset(const page_scan *scan, size_t index) {
    return 4 * scan->word + 8 + 3 * scan->word * index;
}

static void find_counts(page_scan *scan) {
    const uint64_t start = word_at(scan, pointer_offset(scan, 0), 0), SIGNATURE = 0xf7f7f7f7;
    if (field_at(scan, start, 4) != SIGNATURE && word_at(scan, start, 0) != SIGNATURE)
        return;
    scan->counts_start = scan->page_start + (int64_t)start;
    scan->row_bytes = word_at(scan, start, ROW_BYTES_WORD);
    scan->stated_rows = word_at(scan, start, ROW_COUNT_WORD);
    scan->stated_deleted = word_at(scan, start, DELETED_COUNT_WORD);
}

static void scan_pointers(page_scan *scan, size_t count) {
    if (count > 0 && scan->counts_start == 0)
        find_counts(scan);
    for (size_t i = 0; i < count; i++) {
        const size_t pointer = pointer_offset(scan, i), kind = pointer + 2 * scan->word;
        if (field_at(scan, kind, 1) == POINTER_DELETED) {
            replace_field(scan, scan->page_start + (int64_t)kind, 1, POINTER_IGNORED);
            scan->deleted_compressed++;
        }
    }
}

/* The rows begin at a multiple of 8 bytes. The first row has the highest bit. */
static void scan_bitmap(page_scan *scan, size_t pointers, size_t rows) {
    const uint64_t bitmap =
        (pointer_offset(scan, pointers) + 7) / 8 * 8 + rows * scan->row_bytes + word_at(scan, 0, 3);
    for (size_t i = 0; i < rows; i++) {
        const int64_t row = scan->plain_rows + (int64_t)i;
        if (field_at(scan, bitmap + i / 8, 1) & 0x80U >> i % 8)
            scan->lacks_memory |= !buffer_append(&scan->deleted->rows, &row, sizeof row);
    }
}

static fereg_status scan_page(page_scan *scan, size_t page_bytes, fereg_error *error) {
    TRY(read_page(scan, pointer_offset(scan, 0), error));
    const size_t type_offset = 4 * scan->word;
    const uint64_t type = field_at(scan, type_offset, 2), kind = type & PAGE_KIND;
    if (kind != PAGE_DATA && type & PAGE_INDEX)
        return FEREG_OK;
    const size_t blocks = field_at(scan, type_offset + 2, 2),
                 pointers = kind == PAGE_DATA ? 0 : field_at(scan, type_offset + 4, 2),
                 rows =
                     (kind == PAGE_DATA || kind == PAGE_MIXED) && blocks > pointers ? blocks - pointers : 0;
    if (pointers > 0 || type & PAGE_HAS_DELETED)
        TRY(read_page(scan, page_bytes, error));
    scan_pointers(scan, pointers);
    if (type & PAGE_HAS_DELETED) {
        scan_bitmap(scan, pointers, rows);
        replace_field(scan, scan->page_start + (int64_t)type_offset, 2, type - PAGE_HAS_DELETED);
    }
    scan->plain_rows += (int64_t)rows;
    return FEREG_OK;
}

/* ---- The file ---- */

static fereg_status correct_counts(page_scan *scan, fereg_error *error) {
    const uint64_t found = scan->deleted->rows.size / sizeof(int64_t) + (uint64_t)scan->deleted_compressed;
    if (found < scan->stated_deleted)
        return FAIL(error, FEREG_BAD_DATA,
                    "%s says that SAS has deleted %" PRIu64 " of its rows, but marks only %" PRIu64
                    "; it is cut short, or else copy it in SAS with a DATA step, which leaves them out",
                    source_name(scan->input), scan->stated_deleted, found);
    if (found > 0 && scan->counts_start > 0) {
        const int64_t word = (int64_t)scan->word;
        replace_field(scan, scan->counts_start + ROW_COUNT_WORD * word, scan->word,
                      scan->stated_rows - (uint64_t)scan->deleted_compressed);
        replace_field(scan, scan->counts_start + DELETED_COUNT_WORD * word, scan->word, 0);
    }
    return scan->lacks_memory ? FAIL_NO_MEMORY(error) : FEREG_OK;
}

static fereg_status scan_file(page_scan *scan, fereg_error *error) {
    enum { WORD_FLAG = 32, PADDING_FLAG = 35, BYTE_ORDER_FLAG = 37, SIZES = 196, HEADER_START_BYTES = 256 };
    TRY(read_page(scan, HEADER_START_BYTES, error));
    scan->word = field_at(scan, WORD_FLAG, 1) == '3' ? 8 : 4;
    scan->is_big_endian = field_at(scan, BYTE_ORDER_FLAG, 1) == 0;
    const size_t sizes = SIZES + (field_at(scan, PADDING_FLAG, 1) == '3' ? 4 : 0);
    const int64_t page_bytes = (int64_t)field_at(scan, sizes + 4, 4);
    uint64_t pages = page_bytes > 0 && page_bytes <= LARGEST_PAGE ? word_at(scan, sizes + 8, 0) : 0;
    for (scan->page_start = (int64_t)field_at(scan, sizes, 4);
         pages > 0 && scan->page_start + page_bytes <= source_size(scan->input);
         pages--, scan->page_start += page_bytes)
        TRY(scan_page(scan, (size_t)page_bytes, error));
    return correct_counts(scan, error);
}

static int compare_patches(const void *first, const void *second) {
    const patch *a = first, *b = second;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

fereg_status find_deleted_rows(source *input, deleted_rows *deleted, fereg_error *error) {
    page_scan scan = {.input = input, .deleted = deleted};
    const fereg_status status = scan_file(&scan, error);
    buffer_free(&scan.page);
    if (deleted->patches.size > 0)
        qsort(deleted->patches.bytes, deleted->patches.size / sizeof(patch), sizeof(patch), compare_patches);
    return status;
}

void deleted_rows_free(deleted_rows *deleted) {
    buffer_free(&deleted->rows);
    buffer_free(&deleted->patches);
}

void hide_deletions(const deleted_rows *deleted, int64_t offset, buffer *bytes) {
    const patch *patches = (const patch *)deleted->patches.bytes;
    const size_t count = deleted->patches.size / sizeof *patches;
    size_t next = 0;
    for (size_t end = count; next < end;) {
        const size_t middle = (next + end) / 2;
        if (patches[middle].offset < offset)
            next = middle + 1;
        else
            end = middle;
    }
    for (; next < count && patches[next].offset - offset < (int64_t)bytes->size; next++)
        bytes->bytes[patches[next].offset - offset] = patches[next].byte;
}
