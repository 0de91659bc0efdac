#include "frame/binding.h"

#include "base/error.h"
#include "base/settings.h"
#include "formula/parser.h"
#include "frame/kinds/kinds.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* After the first failure, every function here gives NULL. So does each that is given a NULL expression. */
typedef struct {
    frame *data;
    const model_terms *terms;
    bound_model *bound;
    const definition *definitions; /* that the expression at hand may name */
    node *filter;                  /* of the rows that its statistics see, or NULL for all */
    const expression *dated;       /* a column within it that may be text, if that spells dates */
    int depth, size;               /* of the outermost definition at hand, with those within it written out */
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

static text_list columns_of(const frame *data) {
    return (text_list){data->header->names, (size_t)data->header->column_count};
}

static bool is_listed(text_list names, const char *name) {
    for (size_t i = 0; i < names.count; i++)
        if (strcmp(names.texts[i], name) == 0)
            return true;
    return false;
}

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

/* As among the file's columns, case counts only where it has to. */
static const definition *find_definition(const frame *data, const definition *latest,
                                         const expression *name) {
    const definition *alike = NULL;
    for (const definition *each = name->op == OP_COLUMN ? latest : NULL; each; each = each->earlier) {
        if (strcmp(each->name, name->text) == 0)
            return each;
        alike = !alike && strcasecmp(each->name, name->text) == 0 ? each : alike;
    }
    return alike && !name->otherwise && !is_listed(columns_of(data), name->text) ? alike : NULL;
}

static const definition *definition_of(const binding *work, const expression *name) {
    return find_definition(work->data, work->definitions, name);
}

static bool is_defined_factor(const binding *work, const expression *name) {
    const definition *found = definition_of(work, name);
    while (found && !found->is_factor)
        found = find_definition(work->data, found->earlier, found->value);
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

static node *bind_choice(binding *work, const expression *value);

/* A column that is computed under a name. */
static bound_part bind_computed(binding *work, const expression *value, const char *name, column_uses use) {
    node *numbers = bind_choice(work, value), *levels = NULL;
    if (numbers && use != USE_NUMBERS)
        levels = value->op == OP_CUT ? numbers->left
                                     : checked(work, whole_number_levels(work->data, numbers, name));
    return (bound_part){use == USE_CODES ? NULL : numbers, .levels = levels};
}

static bound_part bind_logical(binding *work, const expression *value, const char *name, column_uses use) {
    node *truth = bind_value(work, value);
    return (bound_part){
        use == USE_CODES ? NULL : checked(work, logical_numbers(work->data, truth)),
        .levels = use == USE_NUMBERS ? NULL : checked(work, logical_levels(work->data, truth, name))};
}

static bound_part bind_name(binding *work, const expression *name, column_uses use);

/* Without these limits, definitions that name each other could double in size with each one, or go round in a
 * circle through --panel. */
static void count_definition(binding *work, const definition *defined) {
    work->size = (work->depth > 0 ? work->size : 0) + defined->value->size;
    work->depth += defined->value->depth;
    if (work->depth <= MAX_NESTING && work->size <= MAX_EXPRESSION_SIZE)
        return;
    describe_error(
        work->error, FEREG_BAD_USAGE,
        "--define %.100s: with the definitions that it names, it is over %d operations deep or has "
        "over %d, which are the limits; nor can --panel name a lag",
        defined->name, MAX_NESTING, MAX_EXPRESSION_SIZE);
    work->has_failed = true;
}

/* A definition sees only those before it. Its statistics and its scale() count each row once, whatever the
 * model's filter and weights. */
static bound_part bind_defined(binding *work, const definition *defined, column_uses use) {
    binding inner = *work;
    inner.definitions = defined->earlier;
    inner.filter = NULL;
    inner.dated = NULL;
    inner.ignores_weights = true;
    count_definition(&inner, defined);
    const expression *value =
        definition_of(&inner, defined->value) ? defined->value : meaning_of(work, defined->value);
    const bound_part bound = value->op == OP_COLUMN ? bind_name(&inner, value, use)
                             : value->is_logical    ? bind_logical(&inner, value, defined->name, use)
                                                    : bind_computed(&inner, value, defined->name, use);
    work->size = inner.size;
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
    binding whole = *work; /* the panel is the same wherever the lag stands */
    whole.definitions = work->terms->definitions;
    whole.filter = NULL;
    node *units = bind_codes(&whole, work->terms->panel_unit),
         *times = bind_codes(&whole, work->terms->panel_time);
    work->has_failed = whole.has_failed;
    node *periods = checked(work, periods_node(work->data, times, rule, FOR_PANEL));
    node **panel = for_lags ? &work->bound->lag_panel : &work->bound->panel;
    return *panel = checked(work, panel_node(work->data, units, periods));
}

static bool is_plain_column(const expression *value) {
    return value && value->op == OP_COLUMN && !value->otherwise;
}

/* For what asks only whether a value is there, which a text can tell too. */
static node *bind_presence(binding *work, const expression *value) {
    if (!is_plain_column(value))
        return bind_value(work, value);
    const bound_part column = bind_name(work, value, USE_NUMBERS_OR_TEXT);
    return checked(work, numbers_or_texts(work->data, column.numbers, column.levels));
}

static node *as_dates(binding *work, bound_part column) {
    return column.numbers && is_stored(column.numbers)
               ? checked(work, numbers_or_dates(work->data, column.numbers, column.levels))
               : column.numbers;
}

/* A number, or a name such as Inf that means one unless a column has it. */
static bool may_be_number(const expression *value) {
    return value->op == OP_NUMBER || (value->otherwise && value->otherwise->op == OP_NUMBER);
}

/* The two branches of an ifelse() of a column and a number, each an OP_WHEN. Both are NULL for any other
 * expression. */
typedef struct {
    const expression *of_column, *of_number;
} filling;

static filling filling_of(const expression *value) {
    if (value->op != OP_ADD || value->left->op != OP_WHEN || value->right->op != OP_WHEN)
        return (filling){0};
    const filling found = may_be_number(value->left->right) ? (filling){value->right, value->left}
                                                            : (filling){value->left, value->right};
    return is_plain_column(found.of_column->right) && may_be_number(found.of_number->right) ? found
                                                                                            : (filling){0};
}

/* As bind_value, but a column of dates stays one, even if it is text, and also through an ifelse() with a
 * number. */
static node *bind_choice(binding *work, const expression *value) {
    if (is_plain_column(value))
        return as_dates(work, bind_name(work, value, USE_NUMBERS_OR_TEXT));
    const expression *branch = filling_of(value).of_column, *outer = work->dated;
    if (!branch)
        return bind_value(work, value);
    work->dated = branch->right;
    node *chosen = bind_value(work, value);
    work->dated = outer;
    return checked(work, on_time_scale_of(work->data, chosen, bind_choice(work, branch->right)));
}

/* Beside a defined column, one of the file's may be dates in text. */
static node *compare_columns(binding *work, const expression *value) {
    const bound_part a = bind_name(work, value->left, USE_NUMBERS_OR_TEXT),
                     b = bind_name(work, value->right, USE_NUMBERS_OR_TEXT);
    if (work->has_failed)
        return NULL;
    node *left = is_stored(b.numbers) ? a.numbers : as_dates(work, a),
         *right = is_stored(a.numbers) ? b.numbers : as_dates(work, b);
    node *numbers = checked(work, comparison_node(work->data, value->op, left, right));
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

static bool is_extreme_of_column(const expression *value) {
    return value->op == OP_STATISTIC && is_extreme(value->statistic);
}

static node *bind_comparison(binding *work, const expression *value) {
    if (value->right->op == OP_TEXT)
        return bind_lookup(work, value->op, value->left, (value_list){1, (const expression **)&value->right});
    if (is_plain_column(value->left) && is_plain_column(value->right))
        return compare_columns(work, value);
    const bool may_be_dates = is_extreme_of_column(value->left) || is_extreme_of_column(value->right);
    node *left = (may_be_dates ? bind_choice : bind_value)(work, value->left),
         *right = (may_be_dates ? bind_choice : bind_value)(work, value->right);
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

static node *bind_groups(binding *work, const expression *by) {
    if (by->op == OP_COLUMN)
        return bind_codes(work, by);
    if (by->op != OP_PAIR)
        return bind_computed(work, by, "the group of a statistic", USE_CODES).levels;
    node *left = bind_groups(work, by->left), *right = bind_groups(work, by->right);
    return checked(work, paired_levels(work->data, left, right, NULL));
}

static node *bind_statistic(binding *work, const expression *value) {
    const statistic_request asked = value->statistic;
    node *column = is_extreme(asked)               ? bind_choice(work, value->left)
                   : asked.kind == STATISTIC_COUNT ? bind_presence(work, value->left)
                                                   : bind_value(work, value->left);
    node *by = value->right ? bind_groups(work, value->right) : NULL;
    return checked(work, statistic_node(work->data, asked, column, by, work->filter));
}

static node *bind_cut(binding *work, const expression *value) {
    node *levels = checked(work, cut_levels(work->data, bind_value(work, value->left), value->intervals,
                                            value->text ? value->text : "cut()"));
    return checked(work, numbers_of_cut(work->data, levels));
}

static node *bind_meaning(binding *work, const expression *value) {
    if (value->op == OP_NUMBER)
        return checked(work, constant_node(work->data, value->number, digits_of(value)));
    if (value->op == OP_COLUMN)
        return value == work->dated ? bind_choice(work, value) : bind_name(work, value, USE_NUMBERS).numbers;
    if (value->op == OP_MISSING || value->op == OP_IS_NA)
        return operate(work, value->op, bind_presence(work, value->left), NULL);
    if (value->op == OP_STATISTIC)
        return bind_statistic(work, value);
    if (value->op == OP_CUT)
        return bind_cut(work, value);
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

/* ifelse() of a column and a number, as in ifelse(is.na(g), Inf, g), keeps the column's levels, so that dates
 * stay dates. NULL for any other expression. */
static node *bind_filled_column(binding *work, const term_part *part) {
    const filling branches = filling_of(part->value);
    const node *number = branches.of_number ? bind_value(work, branches.of_number->right) : NULL;
    if (!number || operation_of(number) != OP_NUMBER)
        return NULL;
    node *levels = bind_codes(work, branches.of_column->right),
         *condition = bind_value(work, branches.of_number->left);
    return checked(work, filled_levels(work->data, levels, condition, constant_number(number), part->name));
}

static bound_part bind_variable(binding *work, const term_part *part) {
    node *filled = part->kind == PART_COHORTS ? bind_filled_column(work, part) : NULL;
    if (filled)
        return (bound_part){.levels = filled};
    const bool is_levels = part->kind != PART_VALUE ||
                           (work->terms->spelling != SPELLING_STATA && is_defined_factor(work, part->value));
    const column_uses use = is_levels ? USE_CODES : USE_NUMBERS_OR_TEXT;
    if (part->value->op == OP_COLUMN)
        return bind_name(work, part->value, use);
    if (is_levels || part->value->op == OP_CUT)
        return bind_computed(work, part->value, part->name, use);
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

/* The same for a definition that nothing uses. What it would read is forgotten again. */
static void check_definitions(binding *work) {
    const size_t bytes = (size_t)work->data->header->column_count * sizeof(column_uses);
    if (!work->definitions || work->has_failed)
        return;
    column_uses *uses = checked(work, malloc(bytes));
    if (!uses)
        return;
    bound_model unread = {.parsed = work->bound->parsed};
    binding trial = *work;
    trial.bound = &unread;
    memcpy(uses, work->data->uses, bytes);
    for (const definition *each = work->definitions; each && !trial.has_failed; each = each->earlier)
        bind_defined(&trial, each, USE_NUMBERS);
    memcpy(work->data->uses, uses, bytes);
    free(uses);
    work->has_failed = trial.has_failed;
}

/* ---- Columns that a method varies ---- */

bool reads_column(const node *value, bound_part column) {
    if (!value || value == column.numbers || value == column.levels)
        return value;
    const bool follows_row = value->kind->origin == FROM_SAME_ROW || is_statistic(value, STATISTIC_WINSOR) ||
                             is_statistic(value, STATISTIC_NTILE);
    return follows_row && (reads_column(value->left, column) || reads_column(value->right, column));
}

static bool lags_column(const node *value, bound_part column) {
    return value && value != column.numbers &&
           ((is_lag(value) && reads_column(value->left, column)) || lags_column(value->left, column) ||
            lags_column(value->right, column));
}

static bool holds_for_part(bound_term product, bool (*test)(const node *, bound_part), bound_part column) {
    for (int i = 0; i < product.written->count; i++)
        for (const bound_part *part = &product.parts[i]; part; part = part->second)
            if (test(part->numbers, column) || test(part->levels, column))
                return true;
    return false;
}

static bool is_in_effect(const bound_effect *effect, int slope_count, bound_part column) {
    for (int i = 0; i < slope_count; i++)
        if (reads_column(effect->slopes[i], column) || lags_column(effect->slopes[i], column))
            return true;
    return holds_for_part(effect->factor, reads_column, column);
}

/* Where the model has a column in a way that cannot follow a change in its row; NULL if nowhere. */
static const char *find_obstacle(const bound_model *bound, bound_part column) {
    const model_terms *terms = bound->parsed->terms;
    for (int i = 0; i < terms->effect_count; i++)
        if (is_in_effect(&bound->effects[i], terms->effects[i].slopes.count, column))
            return "a fixed effect; write that effect as regressors";
    bool is_lagged = lags_column(bound->offset, column);
    for (const bound_terms *role = bound->regressors; role < bound->regressors + REGRESSOR_ROLES; role++) {
        for (const bound_term *each = role->terms; each < role->terms + role->count; each++) {
            if (each->written->parts[0] == terms->cohorts && holds_for_part(*each, reads_column, column))
                return "the term of the cohorts, whose averages are its effects";
            is_lagged |= holds_for_part(*each, lags_column, column);
        }
    }
    return is_lagged ? "a lag; --combine gives the effect at any horizon" : NULL;
}

static void bind_varied(binding *work) {
    const model_terms *terms = work->terms;
    bound_part *varied = work->bound->varied = binding_memory(work, terms->varied_count, sizeof *varied);
    for (int i = 0; varied && i < terms->varied_count; i++) {
        const method_column *wanted = &terms->method_columns[terms->method_column_count + i];
        varied[i] = bind_name(work, wanted->name, USE_NUMBERS_OR_TEXT);
        const char *obstacle = work->has_failed ? NULL : find_obstacle(work->bound, varied[i]);
        if (obstacle)
            describe_error(work->error, FEREG_BAD_USAGE, "%s cannot vary %.100s, which is also in %s",
                           wanted->option, wanted->name->text, obstacle);
        work->has_failed |= obstacle != NULL;
    }
}

/* ---- The model ---- */

/* Appends the defined names, in their order, to those that patterns and Stata's short names may stand for. */
static bool add_defined_names(frame *data, const definition *latest, text_list *names) {
    size_t count = names->count;
    for (const definition *each = latest; each; each = each->earlier)
        count++;
    const char **all = latest ? region_alloc(&data->memory, count, sizeof *all) : NULL;
    if (!all)
        return !latest;
    memcpy(all, names->texts, names->count * sizeof *all);
    for (size_t i = count; latest; latest = latest->earlier)
        all[--i] = latest->name;
    names->texts = all;
    for (size_t i = names->count; i < count; i++)
        if (!is_listed(*names, all[i]))
            all[names->count++] = all[i];
    return true;
}

static fereg_status complete(frame *data, const model **parsed, fereg_error *error) {
    text_list names = columns_of(data);
    if (!add_defined_names(data, (*parsed)->terms->definitions, &names))
        return FAIL_NO_MEMORY(error);
    return complete_model(*parsed, names, data->header, &data->memory, parsed, error);
}

fereg_status bind_model(frame *data, const model *parsed, const bound_model **bound, fereg_error *error) {
    if (parsed->unparsed_options)
        TRY(complete(data, &parsed, error));
    const model_terms *terms = parsed->terms;
    binding work = {.data = data, .terms = terms, .definitions = terms->definitions, .error = error};
    bound_model *made = work.bound = binding_memory(&work, 1, sizeof *made);
    if (!made)
        return error->status;
    made->parsed = parsed;
    made->filter = work.filter = bind_value(&work, terms->filter); /* first, as statistics depend on it */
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
    bind_varied(&work);
    made->by = bind_codes(&work, terms->by);
    check_panel_names(&work);
    check_definitions(&work);
    if (is_over_time(parsed->options.vcov))
        bind_panel(&work, false);
    *bound = made;
    return work.has_failed ? error->status : FEREG_OK;
}
