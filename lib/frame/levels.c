/* The levels of a column or of an expression: which are in use, and what they are called. */
#include "base/error.h"
#include "base/number_text.h"
#include "base/numbers.h"
#include "frame/nodes.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

const char *code_label(const node *levels, int32_t code, label_buffer *room) {
    if (levels->kind == NODE_FILLED && code < levels->left->range)
        return code_label(levels->left, code, room);
    if (levels->source)
        return level_label(levels->source, code, room);
    const double number = code_number(levels, code);
    if (isinf(number))
        return number > 0 ? "Inf" : "-Inf";
    write_double(room->text, number);
    return room->text;
}

double code_number(const node *levels, int32_t code) {
    if (levels->kind == NODE_FILLED)
        return code < levels->left->range ? code_number(levels->left, code) : levels->number;
    if (levels->source)
        return level_number(levels->source, code);
    if (levels->level_values)
        return levels->level_values[code];
    return code == 0 ? -INFINITY : code == levels->range - 1 ? INFINITY : levels->first_value + code;
}

static fereg_status sort_codes(const node *levels, int32_t *rising, int32_t count, fereg_error *error) {
    return levels->source ? sort_levels(levels->source, rising, count, error) : FEREG_OK;
}

typedef struct {
    const int32_t *codes;
    row_range rows;
    const uint8_t *kept;
    _Atomic int32_t *is_used;
} use_search;

static void mark_used_codes(void *state, int64_t begin, int64_t end, int thread) {
    const use_search search = *(const use_search *)state;
    (void)thread;
    for (int64_t i = begin; i < end; i++) {
        const int32_t code = search.codes[row_at(search.rows, i)];
        if (code >= 0 && (!search.kept || search.kept[i]) && !search.is_used[code])
            search.is_used[code] = 1;
    }
}

fereg_status sorted_used_codes(frame *data, const node *levels, row_range rows, const uint8_t *kept,
                               int32_t **codes, int32_t *count, fereg_error *error) {
    int32_t *list = *codes = calloc((size_t)larger(levels->range, 1), sizeof *list);
    if (!list)
        return FAIL_NO_MEMORY(error);
    parallel_for(data->context->pool, rows.count, ROW_GRAIN, mark_used_codes,
                 &(use_search){levels->codes, rows, kept, (_Atomic int32_t *)list});
    *count = 0;
    for (int32_t code = 0; code < levels->range; code++)
        if (list[code])
            list[(*count)++] = code;
    return sort_codes(levels, list, *count, error);
}

fereg_status rank_codes(node *levels, fereg_error *error) {
    if (levels->ranks)
        return FEREG_OK;
    int32_t *sorted = malloc((size_t)levels->range * sizeof *sorted),
            *ranks = malloc((size_t)levels->range * sizeof *ranks);
    for (int32_t code = 0; sorted && code < levels->range; code++)
        sorted[code] = code;
    const fereg_status status =
        sorted && ranks ? sort_codes(levels, sorted, levels->range, error) : FAIL_NO_MEMORY(error);
    for (int32_t rank = 0; status == FEREG_OK && rank < levels->range; rank++)
        ranks[sorted[rank]] = rank;
    if (status == FEREG_OK)
        levels->ranks = ranks;
    else
        free(ranks);
    free(sorted);
    return status;
}
