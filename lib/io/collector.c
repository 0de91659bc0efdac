#include "io/collector.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/text/number.h"
#include "io/bounds.h"
#include "io/cells/vectors.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static bool open_column(column_builder *column, int threads) {
    const likely_type likely = column->schema->is_verbatim ? LIKELY_TEXT : column->schema->likely;
    const bool may_be_text = column->uses & USE_NUMBERS_OR_TEXT && likely != LIKELY_NUMERIC;
    column->has_numbers = column->uses & (USE_NUMBERS | USE_NUMBERS_OR_TEXT | USE_ALL_DIGITS);
    column->has_codes = column->uses & USE_CODES || may_be_text;
    column->codes_texts_only = !(column->uses & USE_CODES) && likely == LIKELY_EMPTY;
    column->statistics = calloc((size_t)threads, sizeof *column->statistics);
    for (int i = 0; column->statistics && i < threads; i++) {
        column->statistics[i].least_id = INT32_MAX;
        column->statistics[i].greatest_id = -1;
        for (int kind = 0; kind < CELL_KINDS; kind++)
            column->statistics[i].first_row_of[kind] = NO_ROW;
    }
    column->labels = column->has_codes ? dictionary_new(threads) : NULL;
    return column->statistics && (column->labels || !column->has_codes);
}

static bool find_numeric_marks(collector *rows) {
    const read_options *options = &rows->context->options->read;
    double value = 0;
    for (size_t i = 0; i < options->missing_marks.count; i++)
        if (parse_number(span_of(options->missing_marks.texts[i]), '.', &value) &&
            !buffer_append(&rows->numeric_marks, &value, sizeof value))
            return false;
    return true;
}

fereg_status collector_open(collector *rows, const file_schema *schema, const column_uses *uses,
                            fereg_error *error) {
    pthread_rwlockattr_t kind;
    pthread_rwlockattr_init(&kind);
    pthread_rwlockattr_setkind_np(&kind, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&rows->growth, &kind);
    rows->vectors = machine_vectors();
    rows->row_limit = MAX_ROWS;
    rows->expected_rows = schema->expected_rows;
    rows->columns = calloc((size_t)schema->column_count, sizeof *rows->columns);
    if (!rows->columns || !find_numeric_marks(rows))
        return FAIL_NO_MEMORY(error);
    for (int index = 0; index < schema->column_count; index++) {
        if (!uses[index])
            continue;
        column_builder *column = &rows->columns[rows->column_count++];
        *column = (column_builder){.index = index, .uses = uses[index], .schema = &schema->columns[index]};
        if (!open_column(column, pool_threads(rows->context->pool)))
            return FAIL_NO_MEMORY(error);
    }
    return FEREG_OK;
}

void collector_free(collector *rows) {
    for (int i = 0; i < rows->column_count; i++) {
        column_builder *column = &rows->columns[i];
        if (!column->borrows_numbers)
            rows_free(column->numbers, (size_t)column->number_capacity * sizeof *column->numbers);
        rows_free(column->codes, (size_t)column->code_capacity * sizeof *column->codes);
        rows_free(column->long_wholes, (size_t)column->whole_capacity * sizeof *column->long_wholes);
        dictionary_free(column->labels);
        free(column->statistics);
        free(column->entry_of_code);
        free(column->number_fault);
        free(column->code_fault);
    }
    free(rows->columns);
    buffer_free(&rows->numeric_marks);
    buffer_free(&rows->jumps);
}

/* Gives the array with that capacity. If that does not fit, gives it as it was, and clears *fits. */
static void *resized(void *array, size_t size, int64_t *capacity, int64_t wanted, bool *fits) {
    void *moved = rows_resize(array, (size_t)*capacity * size, (size_t)wanted * size);
    *fits &= moved != NULL;
    *capacity = moved ? wanted : *capacity;
    return moved ? moved : array;
}

static bool resize_column(column_builder *column, int64_t rows) {
    bool fits = true;
    if (column->has_numbers && !column->borrows_numbers)
        column->numbers = resized(column->numbers, sizeof(double), &column->number_capacity, rows, &fits);
    if (column->has_codes)
        column->codes = resized(column->codes, sizeof(int32_t), &column->code_capacity, rows, &fits);
    if (column->uses & USE_ALL_DIGITS)
        column->long_wholes =
            resized(column->long_wholes, sizeof(long_whole), &column->whole_capacity, rows, &fits);
    return fits;
}

/* The long whole numbers do not count, as their pages are seldom written. */
static int64_t bytes_per_row(const collector *rows) {
    size_t bytes = 0;
    for (int i = 0; i < rows->column_count; i++)
        bytes += (rows->columns[i].has_numbers && !rows->columns[i].borrows_numbers) * sizeof(double) +
                 rows->columns[i].has_codes * sizeof(int32_t);
    return (int64_t)bytes;
}

/* Pages count as used only once they are written, so the columns are checked together. */
static bool resize_columns(collector *rows, int64_t capacity) {
    const int64_t more = (capacity - rows->capacity) * bytes_per_row(rows);
    if (more > 0 && !fits_in_host_memory((size_t)more))
        return false;
    for (int i = 0; i < rows->column_count; i++)
        if (!resize_column(&rows->columns[i], capacity))
            return false;
    rows->capacity = capacity;
    return true;
}

/* All threads wait while the columns grow, and room that is never written costs no memory. */
static fereg_status grow(collector *rows, int64_t needed, fereg_error *error) {
    const int64_t expected = rows->expected_rows + rows->expected_rows / 32;
    const int64_t generous = needed <= expected ? expected : 2 * needed;
    pthread_rwlock_wrlock(&rows->growth);
    const bool grew = resize_columns(rows, smaller(generous, MAX_ROWS)) ||
                      resize_columns(rows, smaller(needed + needed / 16, MAX_ROWS));
    pthread_rwlock_unlock(&rows->growth);
    if (grew)
        return FEREG_OK;
    return FAIL(error, FEREG_NO_MEMORY,
                "out of memory after %" PRId64 " rows of %s: the columns in use take %" PRId64 " bytes a row",
                rows->rows, rows->file, bytes_per_row(rows));
}

static bool note_line(collector *rows, int64_t row, int64_t line) {
    const line_jump jump = {row, line};
    if (rows->jumps.size > 0) {
        const line_jump *last = (const line_jump *)(rows->jumps.bytes + rows->jumps.size) - 1;
        if (last->line - last->row == line - row)
            return true;
    }
    return buffer_append(&rows->jumps, &jump, sizeof jump);
}

static fereg_status fail_with_too_many_rows(const collector *rows, fereg_error *error) {
    return FAIL(error, FEREG_BAD_DATA, "%s has more than %d rows, which is the limit", rows->file, MAX_ROWS);
}

fereg_status collector_claim(collector *rows, const cell_grid *grid, int64_t first_line, int32_t *first_row,
                             fereg_error *error) {
    const int64_t needed = rows->rows + grid->rows;
    if (needed > MAX_ROWS)
        return fail_with_too_many_rows(rows, error);
    if (needed > rows->capacity)
        TRY(grow(rows, needed, error));
    for (int32_t row = 0; row < grid->rows && (row == 0 || grid->lines); row++)
        if (!note_line(rows, rows->rows + row, first_line + line_of_row(grid, row)))
            return FAIL_NO_MEMORY(error);
    *first_row = (int32_t)rows->rows;
    rows->rows = needed;
    return FEREG_OK;
}

fereg_status collector_extend(collector *rows, int64_t count, int32_t *first_row, fereg_error *error) {
    if (count > MAX_ROWS)
        return fail_with_too_many_rows(rows, error);
    return collector_claim(rows, &(cell_grid){.rows = (int32_t)count}, rows->rows + 1, first_row, error);
}

row_place collector_place(const collector *rows, int64_t row) {
    const line_jump *jump = (const line_jump *)(rows->jumps.bytes + rows->jumps.size) - 1;
    while (jump->row > row)
        jump--;
    row_place place;
    snprintf(place.text, sizeof place.text, "%.400s, %s %" PRId64, rows->file, rows->place_word,
             jump->line + row - jump->row);
    return place;
}

column_statistics merged_statistics(const collector *rows, const column_builder *column) {
    column_statistics all = column->statistics[0];
    for (int thread = 1; thread < pool_threads(rows->context->pool); thread++) {
        const column_statistics *one = &column->statistics[thread];
        all.texts += one->texts;
        all.gaps += one->gaps;
        all.truths += one->truths;
        all.positives += one->positives;
        all.sum += one->sum;
        all.least_id = (int32_t)smaller(all.least_id, one->least_id);
        all.greatest_id = (int32_t)larger(all.greatest_id, one->greatest_id);
        all.has_missing_code |= one->has_missing_code;
        all.has_unquoted_label |= one->has_unquoted_label;
        if (one->first_row_of[TEXT_CELL] < all.first_row_of[TEXT_CELL])
            all.first_text = one->first_text;
        for (int kind = 0; kind < CELL_KINDS; kind++)
            all.first_row_of[kind] = (int32_t)smaller(all.first_row_of[kind], one->first_row_of[kind]);
    }
    return all;
}

bool set_column_fault(const collector *rows, const column_builder *column, fereg_error **fault, int32_t row,
                      const char *format, ...) {
    if (*fault)
        return true;
    char cause[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    *fault = malloc(sizeof **fault);
    if (*fault)
        describe_error(*fault, FEREG_BAD_DATA, "%s, column %s: %s", collector_place(rows, row).text,
                       excerpt_of(span_of(column->schema->name)).text, cause);
    return *fault != NULL;
}

fereg_status fail_without_room_for_labels(const collector *rows, fereg_error *error) {
    return FAIL(error, FEREG_NO_MEMORY, "out of memory for the labels in %s", rows->file);
}
