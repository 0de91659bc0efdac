/* A model's sample under another assignment. A column of the file is dealt in a copy of the table, and so
 * keeps all that its type and its labels mean. One that is computed becomes a node of a kind of its own. */
#include "base/error.h"
#include "frame/dealing/dealing.h"
#include "frame/kinds/kinds.h"
#include "frame/sample.h"

#include <math.h>
#include <string.h>

typedef struct {
    const unit_list *units;
    const int32_t *values;
    dealt_sample *made;
} dealing;

/* A copy of an array with a cell for each row of the table, in which each member has a cell of its new value.
 * NULL if `cells` is, or when memory runs out. */
static inline void *dealt_cells(const dealing *work, const void *cells, size_t size) {
    const unit_list *units = work->units;
    const size_t rows = (size_t)work->made->dealt_table.rows;
    char *copy = cells ? region_alloc(&work->made->memory, rows, size) : NULL;
    if (!copy)
        return NULL;
    memcpy(copy, cells, rows * size);
    for (int64_t i = 0; i < units->members->count; i++) {
        const size_t from = (size_t)units->row_with_value[work->values[units->of_member[i]]];
        memcpy(copy + (size_t)row_at(all_of(units->members), i) * size, (const char *)cells + from * size,
               size);
    }
    return copy;
}

/* False when memory runs out, as for the next. */
static bool deal_stored(const dealing *work) {
    table *dealt = &work->made->dealt_table;
    const size_t count = (size_t)dealt->header->column_count;
    const table_column *given = &dealt->columns[work->units->column->key];
    table_column *columns = region_alloc(&work->made->memory, count, sizeof *columns);
    if (!columns)
        return false;
    dealt->columns = memcpy(columns, dealt->columns, count * sizeof *columns);
    table_column *column = &columns[work->units->column->key];
    column->codes = dealt_cells(work, given->codes, sizeof *given->codes);
    column->numbers = dealt_cells(work, given->numbers, sizeof *given->numbers);
    column->long_wholes = dealt_cells(work, given->long_wholes, sizeof *given->long_wholes);
    return column->codes && !column->numbers == !given->numbers &&
           !column->long_wholes == !given->long_wholes;
}

/* ---- A computed column ----
 *
 * The left input of each node is the one that it stands for, in the model's frame. */

static value_type dealt_type(const node *self) {
    return type_of(self->left);
}

static double number_of_level(const node *self, int32_t code) {
    return code_number(self->left, code);
}

static const char *label_of_level(const node *self, int32_t code, label_buffer *room) {
    return code_label(self->left, code, room);
}

/* The right input is the dealt levels. */
static void read_dealt_numbers(const node *self, row_range rows, double *out) {
    int32_t codes[BATCH_ROWS];
    read_codes(self->right, rows, codes);
    for (int64_t i = 0; i < rows.count; i++)
        out[i] = codes[i] < 0 ? NAN : code_number(self->right, codes[i]);
}

node *numbers_behind(const node *column) {
    return is_stored(column) || isnan(code_number(column, 0)) ? NULL : column->left;
}

/* All that was bound to the node then reads the new one. */
static void replace_node(node *value, const node_kind *kind, node *left, node *right) {
    value->kind = kind;
    value->left = left;
    value->right = right;
    value->is_resolved = true;
}

static bool deal_computed(const dealing *work, const bound_model *bound) {
    static const node_kind LEVELS = {sizeof(node), FROM_OTHER_ROWS, .type = dealt_type,
                                     .level_number = number_of_level, .level_label = label_of_level};
    static const node_kind NUMBERS = {sizeof(node), FROM_OTHER_ROWS, .type = dealt_type,
                                      .read_numbers = read_dealt_numbers};
    node *given = work->units->column;
    int place = 0;
    while (work->units->rows->state->bound->method_columns[place] != given)
        place++;
    node *levels = bound->method_columns[place];
    if (numbers_behind(given))
        replace_node(levels->left, &NUMBERS, numbers_behind(given), levels);
    replace_node(levels, &LEVELS, given, NULL);
    levels->range = given->range;
    const int32_t *dealt = dealt_cells(work, given->codes, sizeof *dealt);
    int32_t *codes = dealt ? allocate_codes(work->made->data, levels) : NULL;
    return codes && memcpy(codes, dealt, (size_t)work->made->dealt_table.rows * sizeof *codes);
}

/* ---- The sample ---- */

fereg_status deal_sample(const unit_list *units, const int32_t *values, dealt_sample *made,
                         fereg_error *error) {
    const sample_state *given = units->rows->state;
    const dealing work = {units, values, made};
    *made = (dealt_sample){.context = {.pool = units->data->context->pool, .options = &made->options},
                           .options.stop = units->data->context->options->stop, /* and it gives no notes */
                           .dealt_table = *units->data->rows};
    made->data = frame_new(units->data->header, &made->context);
    if (!made->data)
        return FAIL_NO_MEMORY(error);
    const bound_model *bound = NULL;
    TRY(frame_bind(made->data, given->bound->parsed, &bound, error));
    frame_attach(made->data, &made->dealt_table);
    if (!(is_stored(units->column) ? deal_stored(&work) : deal_computed(&work, bound)))
        return FAIL_NO_MEMORY(error);
    bound_model *held = (bound_model *)bound;
    held->filter = given->bound->filter;
    held->outcome = given->bound->outcome;
    held->offset = given->bound->offset;
    return sample_new(made->data, bound, given->levels, given->level, &made->rows, error);
}

void free_dealt_sample(dealt_sample *made) {
    regressors_free(made->listed);
    sample_free(made->rows);
    frame_free(made->data);
    region_free(made->memory);
}
