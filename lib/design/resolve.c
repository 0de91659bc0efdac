/* Ties nodes to the rows that were read, when a model first needs them. */
#include "base/error.h"
#include "base/numbers.h"
#include "design/nodes.h"
#include "text/dates.h"
#include "text/unicode.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

static bool holds(operation comparison, int order) {
    switch (comparison) {
    case OP_EQUAL:
        return order == 0;
    case OP_UNEQUAL:
        return order != 0;
    case OP_LESS:
        return order < 0;
    case OP_AT_MOST:
        return order <= 0;
    case OP_GREATER:
        return order > 0;
    default:
        return order >= 0;
    }
}

/* Whether the label's place in the alphabet is not its place on the line or in time. */
static bool has_other_order(const node *levels, int32_t code, const char *label) {
    date parsed;
    return !isnan(code_number(levels, code)) || (parse_date(span_of(label), true, &parsed) &&
                                                 (strspn(label, "0123456789") < 4 || strlen(label) < 10));
}

static fereg_status answer_lookup(design *data, node *lookup, fereg_error *error) {
    const node *levels = lookup->left;
    char *wanted = region_alloc(&data->memory, 3 * strlen(lookup->text) + 1, 1);
    if (!lookup->by_code)
        lookup->by_code = malloc((size_t)larger(levels->range, 1) * sizeof *lookup->by_code);
    if (!wanted || !lookup->by_code)
        return FAIL_NO_MEMORY(error);
    write_clean_text(wanted, span_of(lookup->text));
    const bool orders = lookup->op != OP_EQUAL && lookup->op != OP_UNEQUAL;
    bool is_found = orders;
    for (int32_t code = 0; code < levels->range; code++) {
        label_buffer room;
        const char *label = code_label(levels, code, &room);
        if (orders && has_other_order(levels, code, label))
            return FAIL(
                error, FEREG_BAD_DATA,
                "%s cannot be ordered against a text: write a number without quotes, and dates as 2020-03-31",
                levels->name);
        const int order = strcmp(label, wanted);
        lookup->by_code[code] = holds(lookup->op, order);
        is_found |= order == 0;
    }
    if (!is_found)
        report_note(data->context, FEREG_WARNING, "no row has %s \"%s\"%s", levels->name, wanted,
                    *wanted ? "" : "; an empty cell is found by missing()");
    return FEREG_OK;
}

static fereg_status resolve_column(const design *data, node *value, fereg_error *error) {
    const table_column *column = value->source = &data->rows->columns[value->column];
    if (value->kind == NODE_LEVELS) {
        value->codes = column->codes;
        value->range = column->code_range;
    } else if (column->number_fault) {
        *error = *column->number_fault;
        return error->status;
    }
    value->gaps = (value->kind == NODE_LEVELS ? column->has_missing_code : column->has_non_finite)
                      ? HAS_GAPS
                      : HAS_NO_GAPS;
    return FEREG_OK;
}

static fereg_status resolve_own_part(design *data, node *value, fereg_error *error) {
    switch (value->kind) {
    case NODE_LEVELS:
        return value->left ? code_expression(data, value, error) : resolve_column(data, value, error);
    case NODE_LOOKUP:
        return answer_lookup(data, value, error);
    case NODE_PERIODS:
        return number_periods(data, value, error);
    case NODE_PANEL:
        return index_panel(data, value, error);
    default:
        return value->op == OP_COLUMN ? resolve_column(data, value, error) : FEREG_OK;
    }
}

fereg_status resolve_node(design *data, node *value, fereg_error *error) {
    if (!value || value->is_resolved)
        return FEREG_OK;
    if (value->fault) {
        *error = *value->fault;
        return error->status;
    }
    if (value->op == OP_MISSING && value->right) {
        TRY(resolve_node(data, data->rows->columns[value->left->column].is_text ? value->right : value->left,
                         error));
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

bool has_gaps(design *data, node *resolved) {
    if (resolved->gaps == GAPS_UNKNOWN) {
        gap_search search = {.value = resolved};
        parallel_for(data->context->pool, data->rows->rows, ROW_GRAIN, look_for_gap, &search);
        resolved->gaps = search.is_found ? HAS_GAPS : HAS_NO_GAPS;
    }
    return resolved->gaps == HAS_GAPS;
}
