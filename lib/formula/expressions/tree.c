/* Makes the leaves and branches of an expression, within the limits that keep its readers' stacks small. */
#include "formula/expressions/tree.h"

#include "base/numbers.h"
#include "base/text/number_text.h"

#include <string.h>

expression *clone_expression(parser *in, const expression *original) {
    return memcpy(kept_memory(in, 1, sizeof *original), original, sizeof *original);
}

expression *new_leaf(parser *in, operation op, const char *text, int offset) {
    return clone_expression(in, &(expression){.op = op,
                                              .text = KEPT_TEXT(in, "%s", text),
                                              .spot = {in->text, offset},
                                              .depth = 1,
                                              .size = 1,
                                              .is_constant = op != OP_COLUMN});
}

const expression *column_named(parser *in, const char *name, int offset) {
    if (!*name)
        fail_at(in, offset, "a column's name is missing here");
    return new_leaf(in, OP_COLUMN, name, offset);
}

const expression *number_leaf(parser *in, double number, int offset) {
    char text[NUMBER_TEXT_SIZE];
    write_double(text, number);
    expression *leaf = new_leaf(in, OP_NUMBER, text, offset);
    leaf->number = number;
    return leaf;
}

const expression *numeric(parser *in, const expression *value) {
    if (value->op == OP_TEXT)
        fail_at(in, value->spot.offset,
                "text can only be compared with a column; a name goes in `backticks`");
    return value;
}

static bool gives_truth(operation op, const expression *left) {
    return op == OP_LAG ? left->is_logical
                        : is_comparison(op) || op == OP_AND || op == OP_OR || op == OP_NOT || op == OP_IN ||
                              op == OP_MISSING || op == OP_IS_NA;
}

expression *new_operation(parser *in, operation op, int offset, const expression *left,
                          const expression *right) {
    if (right && !(is_comparison(op) && left->op == OP_COLUMN))
        numeric(in, right);
    const expression made = {.op = op,
                             .left = numeric(in, left),
                             .right = right,
                             .spot = {in->text, offset},
                             .depth = 1 + (int)larger(left->depth, right ? right->depth : 0),
                             .size = 1 + left->size + (right ? right->size : 0),
                             .is_constant =
                                 op != OP_STATISTIC && left->is_constant && (!right || right->is_constant),
                             .is_logical = gives_truth(op, left)};
    if (made.depth > MAX_NESTING || made.size > MAX_EXPRESSION_SIZE)
        fail_at(in, offset, "the expression is over %d operations deep or has over %d, which are the limits",
                MAX_NESTING, MAX_EXPRESSION_SIZE);
    return clone_expression(in, &made);
}

const expression *shifted(parser *in, const token *function, const expression *value, int periods) {
    if (!in->has_panel && !defer_panel(in))
        fail_at(in, function->offset, "%s() needs --panel ID,TIME", function->text);
    expression *lag = new_operation(in, OP_LAG, function->offset, value, NULL);
    lag->number = *function->text == 'f' ? -periods : periods;
    return *function->text == 'd' ? new_operation(in, OP_SUBTRACT, function->offset, value, lag) : lag;
}

/* R's T and F are read only here, as elsewhere they may be the columns t and f. */
static const expression *as_comparand(parser *in, const expression *value) {
    if (value->op != OP_COLUMN || in->spelling == SPELLING_STATA ||
        (strcmp(value->text, "T") != 0 && strcmp(value->text, "F") != 0))
        return value;
    expression *name = clone_expression(in, value);
    name->otherwise = number_leaf(in, *value->text == 'T', value->spot.offset);
    return name;
}

const expression *new_comparison(parser *in, operation op, int offset, const expression *left,
                                 const expression *right) {
    static const operation MIRRORED[OP_COUNT] = {
        [OP_EQUAL] = OP_EQUAL,      [OP_UNEQUAL] = OP_UNEQUAL, [OP_LESS] = OP_GREATER,
        [OP_AT_MOST] = OP_AT_LEAST, [OP_GREATER] = OP_LESS,    [OP_AT_LEAST] = OP_AT_MOST};
    if (left->op == OP_COLUMN)
        return new_operation(in, op, offset, left, is_equality(op) ? as_comparand(in, right) : right);
    return right->op == OP_COLUMN ? new_comparison(in, MIRRORED[op], offset, right, left)
                                  : new_operation(in, op, offset, left, right);
}

bool same_values(value_list a, value_list b) {
    bool same = a.count == b.count;
    for (int i = 0; same && i < a.count; i++)
        same = a.values[i]->op == b.values[i]->op && strcmp(a.values[i]->text, b.values[i]->text) == 0;
    return same;
}
