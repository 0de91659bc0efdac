/* Finds the models' columns in the header, and so which of them must be read. */
#include "base/error.h"
#include "base/vcov.h"
#include "design/bound.h"
#include "design/selection.h"

#include <stdlib.h>

design *design_new(const table_header *header, const run_context *context) {
    design *data = calloc(1, sizeof *data);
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

void design_free(design *data) {
    if (!data)
        return;
    forget_selections(data);
    free_nodes(data);
    region_free(data->memory);
    free(data);
}

const column_uses *design_uses(const design *data) {
    return data->uses;
}

void design_attach(design *data, const table *rows) {
    data->rows = rows;
}

/* After the first failure, every function here gives NULL. */
typedef struct {
    design *data;
    const model_terms *terms;
    bound_model *bound;
    fereg_error *error;
    bool has_failed;
} binding;

static void *checked(binding *work, void *made) {
    if (!made && !work->has_failed)
        describe_error(work->error, FEREG_NO_MEMORY, "out of memory");
    work->has_failed |= !made;
    return work->has_failed ? NULL : made;
}

static void *allocate(binding *work, int count, size_t size) {
    return checked(work, region_alloc(&work->data->memory, (size_t)count, size));
}

static node *make_node(binding *work, node wanted) {
    return work->has_failed ? NULL : checked(work, intern_node(work->data, wanted));
}

static node *bind_column(binding *work, const expression *name, node_kind kind, column_uses use) {
    int column = 0;
    if (!name || work->has_failed)
        return NULL;
    if (table_find_column(work->data->header, name->text, &column, work->error) != FEREG_OK) {
        point_at(work->error, name->spot);
        work->has_failed = true;
        return NULL;
    }
    work->data->uses[column] |= use;
    return make_node(work, (node){kind, OP_COLUMN, column, .name = work->data->header->names[column]});
}

static node *bind_codes(binding *work, const expression *name) {
    return bind_column(work, name, NODE_LEVELS, USE_CODES);
}

static bound_part bind_numbers_or_text(binding *work, const expression *name) {
    node *numbers = bind_column(work, name, NODE_OPERATION, USE_NUMBERS_OR_TEXT);
    return (bound_part){numbers, bind_column(work, name, NODE_LEVELS, USE_NUMBERS_OR_TEXT)};
}

static node *bind_panel(binding *work) {
    node *units = bind_codes(work, work->terms->panel_unit);
    node *periods = make_node(work, (node){NODE_PERIODS, .left = bind_codes(work, work->terms->panel_time)});
    return work->bound->panel = make_node(work, (node){NODE_PANEL, .left = units, .right = periods});
}

static node *bind_value(binding *work, const expression *value) {
    if (!value)
        return NULL;
    if (value->op == OP_COLUMN)
        return bind_column(work, value, NODE_OPERATION, USE_NUMBERS);
    if (value->op == OP_MISSING && value->left->op == OP_COLUMN) {
        const bound_part column = bind_numbers_or_text(work, value->left);
        return make_node(work, (node){.op = OP_MISSING, .left = column.numbers, .right = column.levels});
    }
    if (value->right && value->right->op == OP_TEXT)
        return make_node(work, (node){NODE_LOOKUP, value->op, .text = value->right->text,
                                      .left = bind_codes(work, value->left)});
    node *left = bind_value(work, value->left);
    node *right = value->op == OP_LAG ? bind_panel(work) : bind_value(work, value->right);
    return make_node(work, (node){.op = value->op, .number = value->number, .left = left, .right = right});
}

static bound_part bind_part(binding *work, const term_part *part) {
    const bool is_column = part->value->op == OP_COLUMN;
    if (part->kind == PART_VALUE)
        return is_column ? bind_numbers_or_text(work, part->value)
                         : (bound_part){.numbers = bind_value(work, part->value)};
    if (is_column)
        return (bound_part){.levels = bind_codes(work, part->value)};
    return (bound_part){.levels = make_node(work, (node){NODE_LEVELS, .left = bind_value(work, part->value),
                                                         .name = part->name})};
}

static bound_term bind_term(binding *work, const term *written) {
    const bound_term bound = {written, allocate(work, written->count, sizeof(bound_part))};
    for (int i = 0; bound.parts && i < written->count; i++)
        bound.parts[i] = bind_part(work, written->parts[i]);
    return bound;
}

static bound_terms bind_terms(binding *work, term_list written) {
    const bound_terms bound = {written.count, allocate(work, written.count, sizeof(bound_term))};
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
    node **slopes = allocate(work, written->slopes.count, sizeof(node *));
    for (int i = 0; slopes && i < written->slopes.count; i++)
        slopes[i] = bind_product(work, &written->slopes.terms[i]);
    return (bound_effect){factor, slopes};
}

/* A panel that nothing uses is not read, but its names must be right. */
static void check_panel_names(binding *work) {
    bind_column(work, work->terms->panel_unit, NODE_LEVELS, 0);
    bind_column(work, work->terms->panel_time, NODE_LEVELS, 0);
}

fereg_status design_bind(design *data, const model *parsed, const bound_model **bound, fereg_error *error) {
    const model_terms *terms = parsed->terms;
    binding work = {.data = data, .terms = terms, .error = error};
    bound_model *made = work.bound = allocate(&work, 1, sizeof *made);
    if (!made)
        return error->status;
    made->parsed = parsed;
    made->outcome = bind_value(&work, terms->outcome.value);
    made->regressors[EXOGENOUS] = bind_terms(&work, terms->exogenous);
    made->regressors[ENDOGENOUS] = bind_terms(&work, terms->endogenous);
    made->regressors[INSTRUMENTS] = bind_terms(&work, terms->instruments);
    made->effects = allocate(&work, terms->effect_count, sizeof *made->effects);
    for (int i = 0; made->effects && i < terms->effect_count; i++)
        made->effects[i] = bind_effect(&work, &terms->effects[i]);
    made->clusters = bind_terms(&work, terms->clusters);
    made->weights = bind_value(&work, terms->weights);
    made->filter = bind_value(&work, terms->filter);
    made->by = bind_codes(&work, terms->by);
    check_panel_names(&work);
    if (is_over_time(parsed->options.vcov))
        bind_panel(&work);
    *bound = made;
    return work.has_failed ? error->status : FEREG_OK;
}
