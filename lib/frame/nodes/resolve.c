/* Ties nodes to the rows that were read, when a model first needs them. */
#include "base/error.h"
#include "base/numbers.h"
#include "frame/nodes.h"

#include <assert.h>
#include <math.h>
#include <stdatomic.h>

static fereg_status resolve_column(const frame *data, node *value, fereg_error *error) {
    const table_column *column = value->source = &data->rows->columns[value->column];
    const fereg_error *fault = value->kind == NODE_LEVELS ? column->code_fault : column->number_fault;
    if (fault) {
        *error = *fault;
        return error->status;
    }
    if (value->kind == NODE_LEVELS) {
        value->codes = column->codes;
        value->range = column->code_range;
    }
    value->gaps = (value->kind == NODE_LEVELS ? column->has_missing_code : column->has_non_finite)
                      ? HAS_GAPS
                      : HAS_NO_GAPS;
    return FEREG_OK;
}

static fereg_status resolve_own_part(frame *data, node *value, fereg_error *error) {
    switch (value->kind) {
    case NODE_LEVELS:
        return value->left ? code_expression(data, value, error) : resolve_column(data, value, error);
    case NODE_FILLED:
        return fill_levels(data, value, error);
    case NODE_LOOKUP:
        return answer_lookup(data, value, error);
    case NODE_MATCH:
        return match_labels(data, value, error);
    case NODE_PAIRS:
        return code_pairs(data, value, error);
    case NODE_PERIODS:
        return number_periods(data, value, error);
    case NODE_PANEL:
        return index_panel(data, value, error);
    default:
        if (value->op == OP_SCALE)
            return find_polynomial(data, value, error);
        if (value->op == OP_IN)
            return sort_members(data, value, error);
        return value->op == OP_COLUMN ? resolve_column(data, value, error) : FEREG_OK;
    }
}

/* TRUE and FALSE are taken as numbers, which do not depend on how they are spelled. So are texts that are all
 * numbers, where their order is asked for. */
static bool reads_only_text(const frame *data, const node *value) {
    if (value->kind == NODE_MATCH)
        return reads_only_text(data, value->left) && reads_only_text(data, value->right) &&
               (is_equality(value->op) || (data->rows->columns[value->left->column].number_fault &&
                                           data->rows->columns[value->right->column].number_fault));
    const table_column *column = &data->rows->columns[value->column];
    return column->is_text && !column->is_logical;
}

fereg_status resolve_node(frame *data, node *value, fereg_error *error) {
    if (!value || value->is_resolved)
        return FEREG_OK;
    assert(data->rows);
    if (value->fault) {
        *error = *value->fault;
        return error->status;
    }
    if (value->kind == NODE_EITHER) {
        value->chosen = reads_only_text(data, value->right) ? value->right : value->left;
        TRY(resolve_node(data, value->chosen, error));
    } else {
        TRY(resolve_node(data, value->left, error));
        TRY(resolve_node(data, value->right, error));
    }
    const fereg_status status = resolve_own_part(data, value, error);
    value->is_resolved = status == FEREG_OK;
    if (status == FEREG_BAD_DATA && (value->fault = region_alloc(&data->memory, 1, sizeof *error)))
        *value->fault = *error;
    return status;
}

typedef struct {
    const node *value;
    atomic_bool is_found;
} gap_search;

static void look_for_gap(void *state, int64_t begin, int64_t end, int thread) {
    gap_search *search = state;
    double values[BATCH_ROWS];
    (void)thread;
    for (int64_t first = begin; first < end && !search->is_found; first += BATCH_ROWS) {
        const int64_t count = smaller(BATCH_ROWS, end - first);
        bool is_found = false;
        evaluate(search->value, (row_range){NULL, first, count}, values);
        for (int64_t i = 0; i < count; i++)
            is_found |= !isfinite(values[i]);
        if (is_found)
            search->is_found = true;
    }
}

bool has_gaps(frame *data, node *resolved) {
    if (resolved->gaps == GAPS_UNKNOWN) {
        gap_search search = {.value = resolved};
        parallel_for(data->context->pool, data->rows->rows, ROW_GRAIN, look_for_gap, &search);
        resolved->gaps = search.is_found ? HAS_GAPS : HAS_NO_GAPS;
    }
    return resolved->gaps == HAS_GAPS;
}
