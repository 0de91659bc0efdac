/* A factor's levels and one more, which takes the last code. So ifelse(is.na(g), Inf, g) keeps the labels of
 * g, and its dates stay dates. The inputs are the factor and the condition. */
#include "base/error.h"
#include "base/numbers.h"
#include "frame/kinds/kinds.h"

#include <math.h>
#include <string.h>

typedef struct {
    node base; /* its key is the bits of the number */
    double number;
} filled_factor;

static void fill_rows(void *state, int64_t begin, int64_t end, int thread) {
    const node *filled = state;
    int32_t *codes = (int32_t *)filled->codes;
    double conditions[BATCH_ROWS];
    (void)thread;
    for (int64_t row = begin; row < end; row++) {
        if (row % BATCH_ROWS == 0)
            read_numbers(filled->right, (row_range){NULL, row, smaller(BATCH_ROWS, end - row)}, conditions);
        const double condition = conditions[row % BATCH_ROWS];
        codes[row] = isnan(condition) ? -1 : condition != 0 ? filled->range - 1 : filled->left->codes[row];
    }
}

static fereg_status resolve_filled(frame *data, node *self, fereg_error *error) {
    self->range = self->left->range + 1;
    if (!allocate_codes(data, self))
        return FAIL_NO_MEMORY(error);
    parallel_for(data->context->pool, data->rows->rows, ROW_GRAIN, fill_rows, self);
    return FEREG_OK;
}

static value_type filled_type(const node *self) {
    return (value_type){.time = type_of(self->left).time};
}

static double number_of_level(const node *self, int32_t code) {
    return code < self->left->range ? code_number(self->left, code) : ((const filled_factor *)self)->number;
}

static const char *label_of_level(const node *self, int32_t code, label_buffer *room) {
    return code < self->left->range ? code_label(self->left, code, room)
                                    : number_label(number_of_level(self, code), room);
}

node *filled_levels(frame *data, node *levels, node *condition, double number, const char *name) {
    static const node_kind KIND = {sizeof(filled_factor), .type = filled_type, .resolve = resolve_filled,
                                   .level_number = number_of_level, .level_label = label_of_level};
    filled_factor wanted = {{&KIND, levels, condition, .name = name}, number};
    memcpy(&wanted.base.key, &number, sizeof number);
    return intern_node(data, &wanted.base);
}
