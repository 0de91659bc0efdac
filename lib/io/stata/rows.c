/* Decodes the variables in use. Rows have a fixed width, so each task takes a long range of them, and threads
 * fill pages of their own. A task copies its range a piece at a time, so that the piece stays in the cache
 * from one variable to the next. */
#include "base/error.h"
#include "base/lettered_missing.h"
#include "base/numbers.h"
#include "io/stata/stata.h"
#include "io/typed/values.h"

#include <math.h>
#include <stdlib.h>

/* ---- Long strings (strL). A cell names the variable and the row in which its text first stood, and the
 * texts follow the rows under those names. ---- */

/* Start from {0}. */
typedef struct {
    buffer texts, entries;
    int variable_bytes; /* of a cell's eight; the rest are the row */
    bool is_big_endian;
} long_strings;

typedef struct {
    uint64_t row, variable; /* both count from 1 */
    size_t start, length;
} entry;

static int compare_entries(const void *a, const void *b) {
    const entry *first = a, *second = b;
    if (first->row != second->row)
        return first->row < second->row ? -1 : 1;
    return (first->variable > second->variable) - (first->variable < second->variable);
}

static entry named_by(const char *cell, int variable_bytes, bool is_big_endian) {
    return (entry){.row = unsigned_at(cell + variable_bytes, 8 - variable_bytes, is_big_endian),
                   .variable = unsigned_at(cell, variable_bytes, is_big_endian)};
}

/* Stata's formats 119 and 121 give the variable three bytes, but haven and ReadStat write two. A text's own
 * cell tells which. */
static int find_variable_bytes(const stata_file *file, const entry *own, stata_cursor *cursor) {
    if (file->version == 117 || file->version % 2 == 0)
        return file->version == 117 ? 4 : 2;
    if (own->row - 1 >= (uint64_t)file->row_count ||
        own->variable - 1 >= (uint64_t)file->columns.schema->column_count)
        return 3;
    cursor->position = file->rows_start + (int64_t)((own->row - 1) * file->row_bytes +
                                                    file->variables[own->variable - 1].offset);
    const span cell = take_bytes(cursor, 8);
    const entry with_two_bytes = is_sound(cursor) ? named_by(cell.at, 2, file->is_big_endian) : (entry){0};
    return compare_entries(&with_two_bytes, own) == 0 ? 2 : 3;
}

static void read_entry(const stata_file *file, stata_cursor *cursor, long_strings *strings) {
    enum { TERMINATED = 130 };
    entry found = {.variable = take_unsigned(cursor, 4), .start = strings->texts.size};
    found.row = take_unsigned(cursor, file->version == 117 ? 4 : 8);
    const bool is_terminated = take_unsigned(cursor, 1) == TERMINATED;
    const span text = take_bytes(cursor, take_unsigned(cursor, 4));
    found.length = is_terminated ? text_in(text.at, text.length).length : text.length;
    require_memory(cursor, buffer_append(&strings->texts, text.at, found.length) &&
                               buffer_append(&strings->entries, &found, sizeof found));
}

static fereg_status read_long_strings(const stata_file *file, long_strings *strings, fereg_error *error) {
    stata_cursor cursor = cursor_at(file, file->long_strings_start);
    while (take_tag(&cursor, "GSO"))
        read_entry(file, &cursor, strings);
    expect_tag(&cursor, "</strls>");
    entry *entries = (entry *)strings->entries.bytes;
    const size_t count = strings->entries.size / sizeof *entries;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++)
        is_sorted &= compare_entries(&entries[i - 1], &entries[i]) < 0;
    if (!is_sorted)
        qsort(entries, count, sizeof *entries, compare_entries);
    strings->is_big_endian = file->is_big_endian;
    strings->variable_bytes = find_variable_bytes(file, count > 0 ? entries : &(entry){0}, &cursor);
    return finish_cursor(&cursor, error);
}

static void long_strings_free(long_strings *strings) {
    buffer_free(&strings->texts);
    buffer_free(&strings->entries);
}

/* False if the file lacks the text that the cell names. */
static bool find_long_string(const long_strings *strings, const char *cell, span *text) {
    const entry name = named_by(cell, strings->variable_bytes, strings->is_big_endian);
    const size_t count = strings->entries.size / sizeof name;
    const entry *found =
        count > 0 ? bsearch(&name, strings->entries.bytes, count, sizeof name, compare_entries) : NULL;
    *text = found ? (span){strings->texts.bytes + found->start, found->length} : span_of("");
    return found || (name.row == 0 && name.variable == 0);
}

/* ---- Numbers. The largest values of each type stand for . and .a to .z. ---- */

static inline double number_at(const char *cell, stata_type type, bool is_big_endian) {
    const int size = type == STATA_BYTE ? 1 : type == STATA_INT ? 2 : type == STATA_DOUBLE ? 8 : 4;
    const union {
        uint64_t bits;
        int8_t byte;
        int16_t short_integer;
        int32_t long_integer;
        float single;
        double full;
    } as = {unsigned_at(cell, size, is_big_endian)};
    switch (type) {
    case STATA_BYTE:
        return as.byte <= 100 ? (double)as.byte : lettered_missing((uint64_t)(as.byte - 101));
    case STATA_INT:
        return as.short_integer <= 32740 ? (double)as.short_integer
                                         : lettered_missing((uint64_t)(as.short_integer - 32741));
    case STATA_LONG:
        return as.long_integer <= 2147483620 ? (double)as.long_integer
                                             : lettered_missing((uint64_t)(as.long_integer - 2147483621));
    case STATA_FLOAT:
        return as.single < 0x1p127F ? as.single : lettered_missing(as.bits >> 11 & 31);
    default:
        return as.full < 0x1p1023 ? as.full : lettered_missing(as.bits >> 40 & 31);
    }
}

static inline __attribute__((always_inline)) void
decode_as(stata_type type, const stata_file *file, const char *cell, int count, double *restrict out) {
    const size_t stride = file->row_bytes;
    const bool is_big_endian = file->is_big_endian;
    for (int i = 0; i < count; i++, cell += stride)
        out[i] = number_at(cell, type, is_big_endian);
}

/* A loop for each type. */
static void decode_numbers(stata_type type, const stata_file *file, const char *cell, int count,
                           double *out) {
    if (type == STATA_BYTE)
        decode_as(STATA_BYTE, file, cell, count, out);
    else if (type == STATA_INT)
        decode_as(STATA_INT, file, cell, count, out);
    else if (type == STATA_LONG)
        decode_as(STATA_LONG, file, cell, count, out);
    else if (type == STATA_FLOAT)
        decode_as(STATA_FLOAT, file, cell, count, out);
    else
        decode_as(STATA_DOUBLE, file, cell, count, out);
}

/* ---- Rows ---- */

enum { PIECE_BYTES = 256 << 10, LEAST_TASK_BYTES = 1 << 20, MOST_TASK_BYTES = 16 << 20 };

typedef struct {
    const stata_file *file;
    collector *rows;
    long_strings strings;
    int64_t task_rows;
} row_reader;

static fereg_status decode_run(const row_reader *reader, value_run run, const char *first_row,
                               text_run *texts, fereg_error *error) {
    const stata_variable *variable = &reader->file->variables[run.column->index];
    const char *cells = first_row + variable->offset;
    if (variable->type < STATA_ALIAS) {
        double numbers[RUN_VALUES];
        decode_numbers(variable->type, reader->file, cells, run.count, numbers);
        return put_numbers(run, numbers, NULL, error);
    }
    for (int i = 0; i < run.count; i++) {
        const char *cell = cells + (size_t)i * reader->file->row_bytes;
        span text;
        if (variable->type == STATA_STRING)
            add_text(texts, text_in(cell, variable->width));
        else if (find_long_string(&reader->strings, cell, &text))
            add_binary(texts, text);
        else
            return FAIL(error, FEREG_BAD_DATA,
                        "%s, column %s: the file is damaged; a long string is not in it",
                        collector_place(run.rows, run.first_row + i).text, run.column->schema->name);
    }
    return put_texts(run, texts, error);
}

static fereg_status decode_piece(const row_reader *reader, span piece, int64_t first_row, int thread,
                                 text_run *texts, fereg_error *error) {
    const size_t row_bytes = reader->file->row_bytes;
    const int count = (int)(piece.length / row_bytes);
    for (int64_t row = 0; row < count; row += RUN_VALUES) {
        for (int i = 0; i < reader->rows->column_count; i++) {
            const value_run all = {reader->rows, &reader->rows->columns[i], thread, (int32_t)first_row,
                                   count};
            TRY(decode_run(reader, run_within(all, row), piece.at + (size_t)row * row_bytes, texts, error));
        }
    }
    return FEREG_OK;
}

static fereg_status read_range(void *state, int64_t index, int thread, fereg_error *error) {
    const row_reader *reader = state;
    const stata_file *file = reader->file;
    const int64_t row_bytes = (int64_t)file->row_bytes, piece_rows = divide_up(PIECE_BYTES, row_bytes);
    const int64_t begin = index * reader->task_rows,
                  end = smaller(begin + reader->task_rows, file->row_count);
    buffer piece = {0};
    text_run texts = {0};
    fereg_status status = FEREG_OK;
    for (int64_t row = begin; status == FEREG_OK && row < end; row += piece_rows) {
        piece.size = 0;
        status = source_read(file->input, file->rows_start + row * row_bytes,
                             (size_t)(smaller(piece_rows, end - row) * row_bytes), &piece, error);
        if (status == FEREG_OK)
            status = decode_piece(reader, buffer_span(&piece), row, thread, &texts, error);
    }
    buffer_free(&piece);
    text_run_free(&texts);
    return status;
}

static fereg_status read_all(row_reader *reader, fereg_error *error) {
    const stata_file *file = reader->file;
    collector *rows = reader->rows;
    bool needs_long_strings = false;
    for (const column_builder *column = rows->columns; column < rows->columns + rows->column_count;
         column++) {
        if (file->variables[column->index].type == STATA_ALIAS)
            return FAIL(error, FEREG_BAD_DATA,
                        "%s, column %s: an alias has its values in another frame; copy them with frunalias",
                        rows->file, column->schema->name);
        needs_long_strings |= file->variables[column->index].type == STATA_LONG_STRING;
    }
    if (needs_long_strings)
        TRY(read_long_strings(file, &reader->strings, error));
    int32_t first_row = 0;
    TRY(collector_extend(rows, file->row_count, &first_row, error));
    const int64_t row_bytes = (int64_t)file->row_bytes;
    const int64_t share = divide_up(file->row_count * row_bytes, 2 * pool_threads(rows->context->pool));
    reader->task_rows = divide_up(larger(LEAST_TASK_BYTES, smaller(share, MOST_TASK_BYTES)), row_bytes);
    return run_tasks(rows->context, divide_up(file->row_count, reader->task_rows), true, read_range, reader,
                     error);
}

fereg_status read_stata_rows(void *state, collector *rows, fereg_error *error) {
    row_reader reader = {.file = state, .rows = rows};
    const fereg_status status = read_all(&reader, error);
    long_strings_free(&reader.strings);
    return status;
}
