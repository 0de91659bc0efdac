/* A column of the file, as numbers or as levels. This is the only kind that knows how a table holds them. */
#include "frame/kinds/kinds.h"
#include "io/levels/levels.h"

#include <math.h>
#include <string.h>

typedef struct {
    node base; /* its key is the place in the header */
    const frame *data;
    const table_column *column; /* once resolved */
} stored_column;

static const table_column *column_of(const node *self) {
    return ((const stored_column *)self)->column;
}

static const table_column *attached_column(const node *self) {
    return &((const stored_column *)self)->data->rows->columns[self->key];
}

static value_type stored_type(const node *self) {
    const table_column *column = attached_column(self);
    return (value_type){time_scale_of(column),
                        column->number_fault,
                        column->is_float,
                        column->is_text,
                        column->is_logical,
                        is_ordered_factor(column),
                        .codes_round_numbers = column->codes_round_numbers};
}

static fereg_status resolve_stored(frame *data, node *self, fereg_error *error) {
    const table_column *column = ((stored_column *)self)->column = attached_column(self);
    const fereg_error *fault = is_factor(self) ? column->code_fault : column->number_fault;
    (void)data;
    if (fault) {
        *error = *fault;
        return error->status;
    }
    if (is_factor(self)) {
        self->codes = column->codes;
        self->range = column->code_range;
    }
    self->gaps =
        (is_factor(self) ? column->has_missing_code : column->has_non_finite) ? HAS_GAPS : HAS_NO_GAPS;
    return FEREG_OK;
}

static node *stored_node(frame *data, const node_kind *kind, int column) {
    const stored_column wanted = {{kind, .key = (uint64_t)column, .name = data->header->names[column]},
                                  .data = data};
    return intern_node(data, &wanted.base);
}

void ask_reader(frame *data, const node *stored, column_uses use) {
    data->uses[stored->key] |= use;
}

/* ---- Numbers ---- */

/* A whole batch is mostly followed by the next, which can come from memory while this one is worked on. */
static void copy_numbers(const node *self, row_range rows, double *out) {
    enum { CACHE_LINE_NUMBERS = 8 };
    const double *numbers = stored_array(self);
    if (!rows.list)
        memcpy(out, numbers + rows.first, (size_t)rows.count * sizeof *out);
    for (int64_t i = 0; !rows.list && rows.count == BATCH_ROWS && i < BATCH_ROWS; i += CACHE_LINE_NUMBERS)
        __builtin_prefetch(numbers + rows.first + BATCH_ROWS + i);
    for (int64_t i = 0; rows.list && i < rows.count; i++) {
        prefetch_listed(numbers, sizeof *numbers, rows, i);
        out[i] = row_at(rows, i) < 0 ? NAN : numbers[row_at(rows, i)];
    }
}

node *stored_numbers(frame *data, int column) {
    static const node_kind KIND = {sizeof(stored_column), FROM_FILE, .type = stored_type,
                                   .resolve = resolve_stored, .read_numbers = copy_numbers};
    return stored_node(data, &KIND, column);
}

const double *stored_array(const node *numbers) {
    return column_of(numbers)->numbers;
}

bool is_positive_column(const node *value) {
    return is_stored(value) && !is_factor(value) && column_of(value)->is_positive;
}

long_whole stored_digits(const node *numbers, int64_t row) {
    const table_column *column = column_of(numbers);
    return row >= 0 && column->long_wholes && is_long(column->numbers[row]) ? column->long_wholes[row] : 0;
}

/* ---- Levels ---- */

static double number_of_level(const node *self, int32_t code) {
    return level_number(column_of(self), code);
}

static const char *label_of_level(const node *self, int32_t code, label_buffer *room) {
    return level_label(column_of(self), code, room);
}

static fereg_status sort_as_in_file(const node *self, int32_t *codes, int32_t count, fereg_error *error) {
    return sort_levels(column_of(self), codes, count, error);
}

node *stored_levels(frame *data, int column) {
    static const node_kind KIND = {sizeof(stored_column),
                                   FROM_FILE,
                                   .type = stored_type,
                                   .resolve = resolve_stored,
                                   .level_number = number_of_level,
                                   .level_label = label_of_level,
                                   .sort_levels = sort_as_in_file};
    return stored_node(data, &KIND, column);
}

const char *stored_label(const node *levels, int32_t code, label_buffer *room) {
    return level_given_label(column_of(levels), code, room);
}

fereg_status compare_with_stored_level(const node *levels, const char *label, int32_t *signs,
                                       fereg_error *error) {
    return compare_with_level(column_of(levels), label, signs, error);
}
