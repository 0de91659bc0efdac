/* Decodes the variables in use. Each task takes a long stretch of rows, so that threads fill pages of their
 * own, and copies it a piece at a time, so that the piece stays in the cache from variable to variable. */
#include "base/error.h"
#include "base/numbers.h"
#include "io/stata/long_strings.h"
#include "io/typed/tasks.h"
#include "io/typed/values.h"

#include <math.h>

enum { PIECE_BYTES = 256 << 10, LEAST_TASK_BYTES = 1 << 20, MOST_TASK_BYTES = 16 << 20 };

typedef struct {
    const stata_file *file;
    collector *rows;
    long_strings strings;
    int64_t task_rows;
} row_reader;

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
        return as.byte <= 100 ? (double)as.byte : NAN;
    case STATA_INT:
        return as.short_integer <= 32740 ? (double)as.short_integer : NAN;
    case STATA_LONG:
        return as.long_integer <= 2147483620 ? (double)as.long_integer : NAN;
    case STATA_FLOAT:
        return as.single < 0x1p127F ? as.single : NAN;
    default:
        return as.full < 0x1p1023 ? as.full : NAN;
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
                        collector_place(run.rows, run.first_row + i).text, run.column->outline->name);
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

static fereg_status read_stretch(void *state, int64_t index, int thread, fereg_error *error) {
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
                        rows->file, column->outline->name);
        needs_long_strings |= file->variables[column->index].type == STATA_LONG_STRING;
    }
    if (needs_long_strings)
        TRY(read_long_strings(file, &reader->strings, error));
    int32_t first_row = 0;
    TRY(collector_extend(rows, file->row_count, &first_row, error));
    const int64_t row_bytes = (int64_t)file->row_bytes;
    const int64_t share = divide_up(file->row_count * row_bytes, 2 * pool_threads(rows->context->pool));
    reader->task_rows = divide_up(larger(LEAST_TASK_BYTES, smaller(share, MOST_TASK_BYTES)), row_bytes);
    return run_tasks(rows->context, divide_up(file->row_count, reader->task_rows), true, read_stretch, reader,
                     error);
}

fereg_status read_stata_rows(void *state, collector *rows, fereg_error *error) {
    row_reader reader = {.file = state, .rows = rows};
    const fereg_status status = read_all(&reader, error);
    long_strings_free(&reader.strings);
    return status;
}
