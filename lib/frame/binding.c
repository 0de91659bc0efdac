#include "frame/binding.h"

#include "base/error.h"
#include "frame/panel.h"

#include <math.h>
#include <string.h>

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

/* The name itself if the file has that column, and else what it means otherwise. A constant such as Inf
 * yields only to a column of exactly its name. */
static const expression *meaning_of(const binding *work, const expression *name) {
    const table_header *header = work->data->header;
    if (!name || !name->otherwise)
        return name;
    int column = 0;
    fereg_error unused;
    const bool is_column =
        table_find_column(header, name->text, &column, &unused) == FEREG_OK &&
        (name->otherwise->op != OP_NUMBER || strcmp(header->names[column], name->text) == 0);
    return is_column ? name : name->otherwise;
}

/* A result carries these, so that a table can be labelled after the file has been closed. The room doubles
 * whenever the count reaches a power of two. */
static void list_column(binding *work, const char *name, int column) {
    bound_model *bound = work->bound;
    const table_header *header = work->data->header;
    const size_t count = bound->column_count;
    for (size_t i = 0; i < count; i++)
        if (strcmp(bound->columns[i].name, name) == 0)
            return;
    fereg_column *columns = (fereg_column *)bound->columns;
    if ((count & (count - 1)) == 0 && !(columns = binding_memory(work, 2 * (int)count + 1, sizeof *columns)))
        return;
    for (size_t i = 0; columns != bound->columns && i < count; i++)
        columns[i] = bound->columns[i];
    columns[bound->column_count++] = (fereg_column){name, header->types[column], header->labels[column]};
    bound->columns = columns;
}

/* `name` is a column; or it stands for a pair of identifiers, or for the levels of an expression. */
node *bind_column(binding *work, const expression *name, node_kind kind, column_uses use) {
    int column = 0;
    if (!name || work->has_failed)
        return NULL;
    const expression *meant = meaning_of(work, name);
    if (meant->op == OP_PAIR) {
        node *left = bind_column(work, meant->left, kind, use),
             *right = bind_column(work, meant->right, kind, use);
        return make_node(work, (node){NODE_PAIRS, .left = left, .right = right, .name = name->text});
    }
    if (meant != name && meant->op == OP_COLUMN)
        return bind_column(work, meant, kind, use);
    if (meant != name && !meant->is_constant)
        return make_node(work, (node){NODE_LEVELS, .left = bind_value(work, meant), .name = name->text});
    if (table_find_column(work->data->header, name->text, &column, work->error) != FEREG_OK) {
        point_at(work->error, name->spot);
        if (name->fault)
            *work->error = *name->fault;
        work->has_failed = true;
        return NULL;
    }
    list_column(work, name->text, column);
    work->data->uses[column] |= use;
    return make_node(work, (node){kind, OP_COLUMN, column, .name = work->data->header->names[column]});
}

node *bind_codes(binding *work, const expression *name) {
    return bind_column(work, name, NODE_LEVELS, USE_CODES);
}

bound_part bind_numbers_or_text(binding *work, const expression *name) {
    node *numbers = bind_column(work, name, NODE_OPERATION, USE_NUMBERS_OR_TEXT);
    return (bound_part){numbers, .levels = bind_column(work, name, NODE_LEVELS, USE_NUMBERS_OR_TEXT)};
}

/* Unless a step is given, errors take the times as consecutive, and Stata's lags step by 1. */
node *bind_panel(binding *work, bool for_lags) {
    period_rule rule = work->bound->parsed->options.time_step;
    if (rule.kind == TIME_STEP_AUTO && !for_lags)
        rule.kind = TIME_STEP_CONSECUTIVE;
    else if (rule.kind == TIME_STEP_AUTO && work->terms->spelling == SPELLING_STATA)
        rule = (period_rule){TIME_STEP_NUMBER, 1};
    node *units = bind_codes(work, work->terms->panel_unit);
    node *periods = make_node(work, periods_node(bind_codes(work, work->terms->panel_time), rule));
    node **panel = for_lags ? &work->bound->lag_panel : &work->bound->panel;
    return *panel = make_node(work, (node){NODE_PANEL, .left = units, .right = periods});
}

static bool is_plain_column(const expression *value) {
    return value && value->op == OP_COLUMN && !value->otherwise;
}

static node *bind_missing(binding *work, const expression *value) {
    const bound_part column = bind_numbers_or_text(work, value->left);
    node *either = make_node(work, (node){NODE_EITHER, .left = column.numbers, .right = column.levels});
    return make_node(work, (node){.op = value->op, .left = either});
}

static node *make_comparison(binding *work, node wanted) {
    node *comparison = make_node(work, wanted);
    if (comparison)
        ask_for_digits(work->data, comparison);
    return comparison;
}

static node *compare_columns(binding *work, const expression *value) {
    const bound_part a = bind_numbers_or_text(work, value->left),
                     b = bind_numbers_or_text(work, value->right);
    node *numbers = make_comparison(work, (node){.op = value->op, .left = a.numbers, .right = b.numbers});
    node *labels = make_node(work, (node){NODE_MATCH, value->op, .left = a.levels, .right = b.levels});
    return make_node(work, (node){NODE_EITHER, .left = numbers, .right = labels});
}

static node *bind_lookup(binding *work, operation op, const expression *column, value_list values) {
    return make_node(work, (node){NODE_LOOKUP, op, .values = values, .left = bind_codes(work, column)});
}

/* The column whose values these are, in this row or another; NULL if they are computed. */
static node *stored_column(node *value) {
    while (value && value->op == OP_LAG)
        value = value->left;
    return value && value->op == OP_COLUMN ? value : NULL;
}

/* The float nearest to 0.2 is above 0.2, so a constant is rounded as the column beside it was. */
static node *as_stored(binding *work, const expression *written, node *value, node *other_side) {
    node *column = written->is_constant ? stored_column(other_side) : NULL;
    const bool is_exact = written->op == OP_NUMBER && (float)written->number == written->number;
    return column && !is_exact ? make_node(work, (node){.op = OP_AS_FLOAT, .left = value, .right = column})
                               : value;
}

static node *bind_comparison(binding *work, const expression *value) {
    if (value->right->op == OP_TEXT)
        return bind_lookup(work, value->op, value->left, (value_list){1, (const expression **)&value->right});
    if (is_plain_column(value->left) && is_plain_column(value->right))
        return compare_columns(work, value);
    node *left = bind_value(work, value->left), *right = bind_value(work, value->right);
    return make_comparison(work, (node){.op = value->op,
                                        .left = as_stored(work, value->left, left, right),
                                        .right = as_stored(work, value->right, right, left)});
}

/* As in R, one text among the members makes texts of all. */
static node *bind_membership(binding *work, const expression *value) {
    bool has_text = false, has_missing = false;
    for (int i = 0; i < value->members.count; i++) {
        has_text |= value->members.values[i]->op == OP_TEXT;
        has_missing |= isnan(value->members.values[i]->number);
    }
    if (!has_text) {
        node *left = bind_value(work, value->left);
        return make_comparison(
            work, (node){.op = OP_IN, .values = value->members, .left = left, .right = stored_column(left)});
    }
    node *found = bind_lookup(work, OP_IN, value->left, value->members);
    node *if_missing = make_node(work, (node){.op = OP_NUMBER, .number = has_missing});
    return make_node(work, (node){.op = OP_OTHERWISE, .left = found, .right = if_missing});
}

/* How many times each row counts in scale() and poly(): not at all unless it passes the filter, and then as
 * often as a frequency weight repeats it. NULL if every row counts once. */
static node *bind_row_counts(binding *work) {
    node *counts = NULL, *filter = work->bound->filter;
    if (work->bound->parsed->options.weight_type == FREQUENCY_WEIGHTS && !work->is_in_counts) {
        work->is_in_counts = true; /* the weights may hold a scale() themselves */
        counts = bind_value(work, work->terms->weights);
        work->is_in_counts = false;
    }
    if (!filter)
        return counts;
    counts = counts ? counts : make_node(work, (node){.op = OP_NUMBER, .number = 1});
    return make_node(work, (node){.op = OP_WHEN, .left = filter, .right = counts});
}

static node *bind_meaning(binding *work, const expression *value) {
    if (value->op == OP_COLUMN)
        return bind_column(work, value, NODE_OPERATION, USE_NUMBERS);
    if ((value->op == OP_MISSING || value->op == OP_IS_NA) && is_plain_column(value->left))
        return bind_missing(work, value);
    if (is_comparison(value->op))
        return bind_comparison(work, value);
    if (value->op == OP_IN)
        return bind_membership(work, value);
    node *left = bind_value(work, value->left);
    node *right = value->op == OP_LAG     ? bind_panel(work, true)
                  : value->op == OP_SCALE ? bind_row_counts(work)
                                          : bind_value(work, value->right);
    return make_node(work, (node){.op = value->op,
                                  .number = value->number,
                                  .long_whole = long_whole_of(value),
                                  .left = left,
                                  .right = right});
}

node *bind_value(binding *work, const expression *value) {
    const expression *meant = meaning_of(work, value);
    if (!meant)
        return NULL;
    node *bound = meant == value ? bind_meaning(work, value) : bind_value(work, meant);
    if (bound && !bound->name)
        bound->name = value->text;
    return bound;
}
