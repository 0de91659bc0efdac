/* Finds the models' columns in the header, and so which of them must be read. */
#include "base/error.h"
#include "base/vcov.h"
#include "frame/binding.h"
#include "frame/selection.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

frame *frame_new(const table_header *header, const run_context *context) {
    frame *data = calloc(1, sizeof *data);
    if (!data)
        return NULL;
    data->header = header;
    data->context = context;
    data->uses = region_alloc(&data->memory, (size_t)header->column_count, sizeof *data->uses);
    if (data->uses)
        return data;
    free(data);
    return NULL;
}

void frame_free(frame *data) {
    if (!data)
        return;
    forget_selections(data);
    free_nodes(data);
    region_free(data->memory);
    free(data);
}

const column_uses *frame_uses(const frame *data) {
    return data->uses;
}

void frame_attach(frame *data, const table *rows) {
    assert(rows->rows > 0);
    data->rows = rows;
}

/* The columns that a term gives depend on whether it reads a logical column, so the reader must tell. */
static void ask_if_logical(frame *data, const node *value) {
    if (!value || value->kind != NODE_OPERATION)
        return;
    if (value->op == OP_COLUMN)
        data->uses[value->column] |= USE_NUMBERS_OR_TEXT;
    ask_if_logical(data, value->left);
    if (value->op >= OP_ADD)
        ask_if_logical(data, value->right);
}

/* A number, or a name such as Inf that means one unless a column has it. */
static bool may_be_number(const expression *value) {
    return value->op == OP_NUMBER || (value->otherwise && value->otherwise->op == OP_NUMBER);
}

/* ifelse() of a column and a number, as in ifelse(is.na(g), Inf, g), keeps the column's levels, so that dates
 * stay dates. NULL for any other expression. */
static node *bind_filled_column(binding *work, const term_part *part) {
    const expression *value = part->value;
    if (value->op != OP_ADD || value->left->op != OP_WHEN || value->right->op != OP_WHEN)
        return NULL;
    const bool begins_with_number = may_be_number(value->left->right);
    const expression *filling = begins_with_number ? value->left : value->right,
                     *column = (begins_with_number ? value->right : value->left)->right;
    if (column->op != OP_COLUMN || column->otherwise || !may_be_number(filling->right))
        return NULL;
    const node *number = bind_value(work, filling->right);
    if (!number || number->op != OP_NUMBER)
        return NULL;
    node *levels = bind_codes(work, column), *condition = bind_value(work, filling->left);
    return make_node(work, (node){NODE_FILLED, .number = number->number, .left = levels, .right = condition,
                                  .name = part->name});
}

static bound_part bind_variable(binding *work, const term_part *part) {
    node *filled = part->kind == PART_COHORTS ? bind_filled_column(work, part) : NULL;
    if (filled)
        return (bound_part){.levels = filled};
    if (part->value->op == OP_COLUMN)
        return part->kind == PART_VALUE ? bind_numbers_or_text(work, part->value)
                                        : (bound_part){.levels = bind_codes(work, part->value)};
    node *value = bind_value(work, part->value);
    if (part->kind != PART_VALUE)
        return (bound_part){.levels =
                                make_node(work, (node){NODE_LEVELS, .left = value, .name = part->name})};
    ask_if_logical(work->data, value);
    return (bound_part){.numbers = value};
}

static bound_part bind_part(binding *work, const term_part *part) {
    bound_part bound = bind_variable(work, part);
    bound_part *second = part->second ? binding_memory(work, 1, sizeof *second) : NULL;
    if (second)
        *second = bind_variable(work, part->second);
    bound.second = second;
    return bound;
}

static bound_term bind_term(binding *work, const term *written) {
    const bound_term bound = {written, binding_memory(work, written->count, sizeof(bound_part))};
    for (int i = 0; bound.parts && i < written->count; i++)
        bound.parts[i] = bind_part(work, written->parts[i]);
    return bound;
}

static bound_terms bind_terms(binding *work, term_list written) {
    const bound_terms bound = {written.count, binding_memory(work, written.count, sizeof(bound_term))};
    for (int i = 0; bound.terms && i < written.count; i++)
        bound.terms[i] = bind_term(work, &written.terms[i]);
    return bound;
}

static node *bind_product(binding *work, const term *written) {
    node *product = bind_value(work, written->parts[0]->value);
    for (int i = 1; i < written->count; i++)
        product = make_node(
            work,
            (node){.op = OP_MULTIPLY, .left = product, .right = bind_value(work, written->parts[i]->value)});
    return product;
}

static bound_effect bind_effect(binding *work, const effect_term *written) {
    const bound_term factor = bind_term(work, &written->factor);
    node **slopes = binding_memory(work, written->slopes.count, sizeof(node *));
    for (int i = 0; slopes && i < written->slopes.count; i++)
        slopes[i] = bind_product(work, &written->slopes.terms[i]);
    return (bound_effect){factor, slopes};
}

/* A panel that nothing uses is not read, but its names must be right. */
static void check_panel_names(binding *work) {
    bind_column(work, work->terms->panel_unit, NODE_LEVELS, 0);
    bind_column(work, work->terms->panel_time, NODE_LEVELS, 0);
}

static fereg_status bind_model(frame *data, const model *parsed, const bound_model **bound,
                               fereg_error *error) {
    if (parsed->unparsed_options)
        TRY(complete_model(parsed, (name_list){data->header->column_count, data->header->names},
                           &data->memory, &parsed, error));
    const model_terms *terms = parsed->terms;
    binding work = {.data = data, .terms = terms, .error = error};
    bound_model *made = work.bound = binding_memory(&work, 1, sizeof *made);
    if (!made)
        return error->status;
    made->parsed = parsed;
    made->filter = bind_value(&work, terms->filter); /* first, as scale() depends on it */
    made->outcome = bind_value(&work, terms->outcome.value);
    made->offset = bind_value(&work, terms->offset);
    if (made->offset && parsed->options.family == FEREG_GAUSSIAN)
        made->outcome =
            make_node(&work, (node){.op = OP_SUBTRACT, .left = made->outcome, .right = made->offset});
    made->regressors[EXOGENOUS] = bind_terms(&work, terms->exogenous);
    made->regressors[ENDOGENOUS] = bind_terms(&work, terms->endogenous);
    made->regressors[INSTRUMENTS] = bind_terms(&work, terms->instruments);
    made->effects = binding_memory(&work, terms->effect_count, sizeof *made->effects);
    for (int i = 0; made->effects && i < terms->effect_count; i++)
        made->effects[i] = bind_effect(&work, &terms->effects[i]);
    made->clusters = bind_terms(&work, terms->clusters);
    made->weights = bind_value(&work, terms->weights);
    made->method_columns = binding_memory(&work, terms->method_column_count, sizeof(node *));
    for (int i = 0; made->method_columns && i < terms->method_column_count; i++)
        made->method_columns[i] = (terms->method_columns[i].as_levels ? bind_codes : bind_value)(
            &work, terms->method_columns[i].name);
    made->by = bind_codes(&work, terms->by);
    check_panel_names(&work);
    if (is_over_time(parsed->options.vcov))
        bind_panel(&work, false);
    *bound = made;
    return work.has_failed ? error->status : FEREG_OK;
}

fereg_status frame_bind(frame *data, const model *parsed, const bound_model **bound, fereg_error *error) {
    const size_t bytes = (size_t)data->header->column_count * sizeof *data->uses;
    column_uses *before = malloc(bytes);
    if (!before)
        return FAIL_NO_MEMORY(error);
    memcpy(before, data->uses, bytes);
    const fereg_status status = bind_model(data, parsed, bound, error);
    if (status != FEREG_OK)
        memcpy(data->uses, before, bytes);
    free(before);
    return status;
}

const model *model_of(const bound_model *bound) {
    return bound->parsed;
}
