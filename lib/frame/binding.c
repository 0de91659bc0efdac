#include "frame/binding.h"

#include "base/error.h"
#include "base/vcov.h"
#include "frame/kinds/kinds.h"

#include <math.h>
#include <string.h>

/* After the first failure, every function here gives NULL. So does each that is given a NULL expression. */
typedef struct {
    frame *data;
    const model_terms *terms;
    bound_model *bound;
    const definition *definitions; /* that the expression at hand may name */
    node *filter;                  /* of the rows that its statistics see, or NULL for all */
    fereg_error *error;
    bool has_failed, ignores_weights;
} binding;

static void *checked(binding *work, void *made) {
    if (!made && !work->has_failed)
        describe_error(work->error, FEREG_NO_MEMORY, "out of memory");
    work->has_failed |= !made;
    return work->has_failed ? NULL : made;
}

static void *binding_memory(binding *work, int count, size_t size) {
    return checked(work, region_alloc(&work->data->memory, (size_t)count, size));
}

static node *bind_value(binding *work, const expression *value);

/* ---- Names ---- */

/* The name itself if the file has that column, and else what it means otherwise. A constant such as Inf
 * yields only to a column of exactly its name. */
static const expression *meaning_of(const binding *work, const expression *name) {
    const table_header *header = work->data->header;
    if (!name->otherwise)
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

static const definition *definition_of(const binding *work, const expression *name) {
    const definition *found = name->op == OP_COLUMN ? work->definitions : NULL;
    while (found && strcmp(found->name, name->text) != 0)
        found = found->earlier;
    return found;
}

static bound_part bind_stored(binding *work, const expression *name, column_uses use) {
    int column = 0;
    if (table_find_column(work->data->header, name->text, &column, work->error) != FEREG_OK) {
        point_at(work->error, name->spot);
        if (name->fault)
            *work->error = *name->fault;
        work->has_failed = true;
        return (bound_part){0};
    }
    list_column(work, name->text, column);
    work->data->uses[column] |= use;
    node *numbers =
        use & (USE_NUMBERS | USE_NUMBERS_OR_TEXT) ? checked(work, stored_numbers(work->data, column)) : NULL;
    return (bound_part){
        numbers, .levels = use == USE_NUMBERS ? NULL : checked(work, stored_levels(work->data, column))};
}

/* A column that is computed under a name. */
static bound_part bind_computed(binding *work, const expression *value, const char *name, column_uses use) {
    node *numbers = bind_value(work, value);
    node *levels = use == USE_NUMBERS ? NULL : checked(work, whole_number_levels(work->data, numbers, name));
    return (bound_part){use == USE_CODES ? NULL : numbers, .levels = levels};
}

static bound_part bind_name(binding *work, const expression *name, column_uses use);

/* A definition sees only those before it. Its scale() counts each row once, whatever the model's filter and
 * weights. */
static bound_part bind_defined(binding *work, const definition *defined, column_uses use) {
    binding inner = *work;
    inner.definitions = defined->earlier;
    inner.filter = NULL;
    inner.ignores_weights = true;
    const expression *value = meaning_of(work, defined->value);
    const bound_part bound = value->op == OP_COLUMN ? bind_name(&inner, value, use)
                                                    : bind_computed(&inner, value, defined->name, use);
    work->has_failed = inner.has_failed;
    return bound;
}

/* The nodes of a name that `use` asks for. The name is a column, defined or in the file; or it stands for a
 * pair of identifiers, or for the levels of an expression. */
static bound_part bind_name(binding *work, const expression *name, column_uses use) {
    if (!name || work->has_failed)
        return (bound_part){0};
    if (definition_of(work, name))
        return bind_defined(work, definition_of(work, name), use);
    const expression *meant = meaning_of(work, name);
    if (meant->op == OP_PAIR) {
        node *left = bind_name(work, meant->left, use).levels,
             *right = bind_name(work, meant->right, use).levels;
        return (bound_part){.levels = checked(work, paired_levels(work->data, left, right, name->text))};
    }
    if (meant == name || meant->is_constant)
        return bind_stored(work, name, use);
    return meant->op == OP_COLUMN ? bind_name(work, meant, use) : bind_computed(work, meant, name->text, use);
}

static node *bind_codes(binding *work, const expression *name) {
    return bind_name(work, name, USE_CODES).levels;
}

/* ---- Expressions ---- */

static node *operate(binding *work, operation op, node *left, node *right) {
    return checked(work, operation_node(work->data, op, left, right));
}

static node *constant(binding *work, double number) {
    return checked(work, constant_node(work->data, number, 0));
}

/* Lags and standard errors count periods by different rules, so each has a panel of its own. Unless a step is
 * given, errors take the times as consecutive, as reghdfe's always do, and Stata's lags step by 1. */
static node *bind_panel(binding *work, bool for_lags) {
    period_rule rule = work->bound->parsed->options.time_step;
    if ((rule.kind == TIME_STEP_AUTO || work->bound->parsed->options.conventions.periods_are_clusters) &&
        !for_lags)
        rule.kind = TIME_STEP_CONSECUTIVE;
    else if (rule.kind == TIME_STEP_AUTO && work->terms->spelling == SPELLING_STATA)
        rule = (period_rule){TIME_STEP_NUMBER, 1};
    node *units = bind_codes(work, work->terms->panel_unit),
         *times = bind_codes(work, work->terms->panel_time);
    node *periods = checked(work, periods_node(work->data, times, rule, FOR_PANEL));
    node **panel = for_lags ? &work->bound->lag_panel : &work->bound->panel;
    return *panel = checked(work, panel_node(work->data, units, periods));
}

static bool is_plain_column(const expression *value) {
    return value && value->op == OP_COLUMN && !value->otherwise;
}

static node *bind_missing(binding *work, const expression *value) {
    const bound_part column = bind_name(work, value->left, USE_NUMBERS_OR_TEXT);
    return operate(work, value->op,
                   checked(work, numbers_or_texts(work->data, column.numbers, column.levels)), NULL);
}

static node *compare_columns(binding *work, const expression *value) {
    const bound_part a = bind_name(work, value->left, USE_NUMBERS_OR_TEXT),
                     b = bind_name(work, value->right, USE_NUMBERS_OR_TEXT);
    node *numbers = checked(work, comparison_node(work->data, value->op, a.numbers, b.numbers));
    node *labels = checked(work, match_node(work->data, value->op, a.levels, b.levels));
    return checked(work, numbers_or_texts(work->data, numbers, labels));
}

static node *bind_lookup(binding *work, operation op, const expression *column, value_list values) {
    return checked(work, lookup_node(work->data, op, bind_codes(work, column), values));
}

/* One side of a comparison, rounded as the other may be if it is a constant that a float does not hold. */
static node *as_compared(binding *work, const expression *written, node *value, node *other_side) {
    const bool is_exact = written->op == OP_NUMBER && (float)written->number == written->number;
    return written->is_constant && !is_exact ? checked(work, rounded_as(work->data, value, other_side))
                                             : value;
}

static node *bind_comparison(binding *work, const expression *value) {
    if (value->right->op == OP_TEXT)
        return bind_lookup(work, value->op, value->left, (value_list){1, (const expression **)&value->right});
    if (is_plain_column(value->left) && is_plain_column(value->right))
        return compare_columns(work, value);
    node *left = bind_value(work, value->left), *right = bind_value(work, value->right);
    return checked(work, comparison_node(work->data, value->op, as_compared(work, value->left, left, right),
                                         as_compared(work, value->right, right, left)));
}

/* As in R, one text among the members makes texts of all. */
static node *bind_membership(binding *work, const expression *value) {
    bool has_text = false, has_missing = false;
    for (int i = 0; i < value->members.count; i++) {
        has_text |= value->members.values[i]->op == OP_TEXT;
        has_missing |= isnan(value->members.values[i]->number);
    }
    if (!has_text)
        return checked(work, membership_node(work->data, bind_value(work, value->left), value->members));
    node *found = bind_lookup(work, OP_IN, value->left, value->members);
    return operate(work, OP_OTHERWISE, found, constant(work, has_missing));
}

/* How many times each row counts in scale() and poly(): not at all unless it passes the filter, and then as
 * often as a frequency weight repeats it. NULL if every row counts once. */
static node *bind_row_counts(binding *work) {
    node *counts = NULL;
    if (work->bound->parsed->options.weight_type == FREQUENCY_WEIGHTS && !work->ignores_weights) {
        work->ignores_weights = true; /* the weights may hold a scale() themselves */
        counts = bind_value(work, work->terms->weights);
        work->ignores_weights = false;
    }
    return work->filter ? operate(work, OP_WHEN, work->filter, counts ? counts : constant(work, 1)) : counts;
}

static node *bind_meaning(binding *work, const expression *value) {
    if (value->op == OP_NUMBER)
        return checked(work, constant_node(work->data, value->number, digits_of(value)));
    if (value->op == OP_COLUMN)
        return bind_name(work, value, USE_NUMBERS).numbers;
    if ((value->op == OP_MISSING || value->op == OP_IS_NA) && is_plain_column(value->left))
        return bind_missing(work, value);
    if (is_comparison(value->op))
        return bind_comparison(work, value);
    if (value->op == OP_IN)
        return bind_membership(work, value);
    node *left = bind_value(work, value->left);
    if (value->op == OP_LAG)
        return checked(work, lag_node(work->data, left, bind_panel(work, true), (int32_t)value->number));
    if (value->op == OP_SCALE)
        return checked(work, scaled_node(work->data, left, (int)value->number, bind_row_counts(work)));
    return operate(work, value->op, left, bind_value(work, value->right));
}

static node *bind_value(binding *work, const expression *value) {
    if (!value)
        return NULL;
    const expression *meant = definition_of(work, value) ? value : meaning_of(work, value);
    node *bound = meant == value ? bind_meaning(work, value) : bind_value(work, meant);
    if (bound && !bound->name)
        bound->name = value->text;
    return bound;
}

/* ---- Terms ---- */

/* The columns that a term gives depend on whether it reads a logical column, so the reader must tell. */
static void ask_if_logical(frame *data, const node *value) {
    if (!value || is_factor(value))
        return;
    if (is_stored(value))
        ask_reader(data, value, USE_NUMBERS_OR_TEXT);
    ask_if_logical(data, value->left);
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
    if (!number || operation_of(number) != OP_NUMBER)
        return NULL;
    node *levels = bind_codes(work, column), *condition = bind_value(work, filling->left);
    return checked(work, filled_levels(work->data, levels, condition, constant_number(number), part->name));
}

static bound_part bind_variable(binding *work, const term_part *part) {
    node *filled = part->kind == PART_COHORTS ? bind_filled_column(work, part) : NULL;
    if (filled)
        return (bound_part){.levels = filled};
    if (part->value->op == OP_COLUMN)
        return bind_name(work, part->value, part->kind == PART_VALUE ? USE_NUMBERS_OR_TEXT : USE_CODES);
    if (part->kind != PART_VALUE)
        return bind_computed(work, part->value, part->name, USE_CODES);
    node *value = bind_value(work, part->value);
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
        product = operate(work, OP_MULTIPLY, product, bind_value(work, written->parts[i]->value));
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
    bind_name(work, work->terms->panel_unit, 0);
    bind_name(work, work->terms->panel_time, 0);
}

fereg_status bind_model(frame *data, const model *parsed, const bound_model **bound, fereg_error *error) {
    if (parsed->unparsed_options)
        TRY(complete_model(parsed, (text_list){data->header->names, (size_t)data->header->column_count},
                           data->header, &data->memory, &parsed, error));
    const model_terms *terms = parsed->terms;
    binding work = {.data = data, .terms = terms, .definitions = data->definitions, .error = error};
    bound_model *made = work.bound = binding_memory(&work, 1, sizeof *made);
    if (!made)
        return error->status;
    made->parsed = parsed;
    made->filter = work.filter = bind_value(&work, terms->filter); /* first, as scale() depends on it */
    made->outcome = bind_value(&work, terms->outcome.value);
    made->offset = bind_value(&work, terms->offset);
    if (made->offset && parsed->options.family == FEREG_GAUSSIAN)
        made->outcome = operate(&work, OP_SUBTRACT, made->outcome, made->offset);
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
