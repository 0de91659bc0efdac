/* The labels and the order of an effect's levels, for saving them. */
#include "base/error.h"
#include "frame/sample.h"

#include <assert.h>
#include <stdio.h>

static const bound_term *factor_of_effect(const sample *rows, int effect) {
    assert(effect >= 0 && effect < rows->problem.effect_count);
    return &rows->state->bound->effects[effect].factor;
}

static int32_t code_in_row(const sample *rows, const node *levels, int32_t row) {
    return levels->codes[row_at(all_of(rows->state->list), row)];
}

size_t sample_level_label(const sample *rows, int effect, int32_t row, char *label, size_t capacity) {
    const bound_term *factor = factor_of_effect(rows, effect);
    size_t length = 0;
    for (int i = 0; i < factor->written->count; i++) {
        const node *levels = factor->parts[i].levels;
        const size_t used = length < capacity ? length : capacity;
        label_buffer room;
        length += (size_t)snprintf(label + used, capacity - used, "%s%s", i > 0 ? "^" : "",
                                   code_label(levels, code_in_row(rows, levels, row), &room));
    }
    return length;
}

fereg_status sample_rank_levels(const sample *rows, int effect, fereg_error *error) {
    const bound_term *factor = factor_of_effect(rows, effect);
    for (int i = 0; i < factor->written->count; i++)
        TRY(rank_codes(factor->parts[i].levels, error));
    return FEREG_OK;
}

int sample_compare_levels(const sample *rows, int effect, int32_t a, int32_t b) {
    const bound_term *factor = factor_of_effect(rows, effect);
    int order = 0;
    for (int i = 0; order == 0 && i < factor->written->count; i++) {
        const node *levels = factor->parts[i].levels;
        order = levels->ranks[code_in_row(rows, levels, a)] - levels->ranks[code_in_row(rows, levels, b)];
    }
    return order;
}
