#include "design/binding.h"

#include "base/error.h"

static void *checked(binding *work, void *made) {
    if (!made && !work->has_failed)
        describe_error(work->error, FEREG_NO_MEMORY, "out of memory");
    work->has_failed |= !made;
    return work->has_failed ? NULL : made;
}

void *binding_memory(binding *work, int count, size_t size) {
    return checked(work, region_alloc(&work->data->memory, (size_t)count, size));
}

node *make_node(binding *work, node wanted) {
    return work->has_failed ? NULL : checked(work, intern_node(work->data, wanted));
}

node *bind_column(binding *work, const expression *name, node_kind kind, column_uses use) {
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

node *bind_codes(binding *work, const expression *name) {
    return bind_column(work, name, NODE_LEVELS, USE_CODES);
}

bound_part bind_numbers_or_text(binding *work, const expression *name) {
    node *numbers = bind_column(work, name, NODE_OPERATION, USE_NUMBERS_OR_TEXT);
    return (bound_part){numbers, bind_column(work, name, NODE_LEVELS, USE_NUMBERS_OR_TEXT)};
}

node *bind_panel(binding *work) {
    node *units = bind_codes(work, work->terms->panel_unit);
    node *periods = make_node(work, (node){NODE_PERIODS, .left = bind_codes(work, work->terms->panel_time)});
    return work->bound->panel = make_node(work, (node){NODE_PANEL, .left = units, .right = periods});
}

node *bind_value(binding *work, const expression *value) {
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
