/* Which variables a node's value in a row is a function of. A variable is a column, whether it is read as
 * numbers or as levels, or else a lag: that is another row's value, which may be held fixed while the column
 * moves. */
#include "frame/nodes.h"

#include <assert.h>

static bool is_variable(const node *value) {
    return value->op == OP_COLUMN || value->op == OP_LAG;
}

const node *node_operand(const node *resolved, int index) {
    assert(resolved->is_resolved);
    if (resolved->kind == NODE_EITHER)
        return index == 0 ? resolved->chosen : NULL;
    if (is_variable(resolved) || index > 1)
        return NULL;
    const bool is_unary = resolved->kind == NODE_OPERATION && resolved->op < OP_ADD;
    return index == 0 ? resolved->left : is_unary ? NULL : resolved->right;
}

static variable_use use_in_node(const node *value, const node *variable) {
    if (value == variable ||
        (value->op == OP_COLUMN && variable->op == OP_COLUMN && value->column == variable->column))
        return READS_VARIABLE;
    const node *operands[] = {node_operand(value, 0), node_operand(value, 1), NULL};
    return is_variable(value) ? READS_OTHERS : use_of_variable(operands, variable);
}

variable_use use_of_variable(const node *const *inputs, const node *variable) {
    unsigned use = READS_NOTHING;
    for (; *inputs; inputs++)
        use |= use_in_node(*inputs, variable);
    return (variable_use)use;
}

static const node *first_variable(const node *const *inputs) {
    const node *found = NULL;
    for (; *inputs && !found; inputs++) {
        const node *operands[] = {node_operand(*inputs, 0), node_operand(*inputs, 1), NULL};
        found = is_variable(*inputs) ? *inputs : first_variable(operands);
    }
    return found;
}

const node *only_variable(const node *const *inputs) {
    const node *first = first_variable(inputs);
    return first && use_of_variable(inputs, first) == READS_VARIABLE ? first : NULL;
}
