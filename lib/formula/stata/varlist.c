/* Stata's lists of variables, with the operators of its factor variables and time series:
 *
 *   list     = {cross | "(" list "=" list ")"}
 *   cross    = product {"##" product} | atom ("*" | "|") atom
 *   product  = atom {"#" atom}
 *   atom     = {operator {operator} "."} (name | pattern | name "-" name | "(" list ")")
 *   operator = "c" | "i" [numbers] | numbers | "b" base | ("L" | "F" | "D" | "S") [numbers]
 *   base     = "n" | number | "(" (number | "first" | "last" | "frequent") ")"
 *   numbers  = number | "(" {number | number "/" number | number "(" step ")" number} ")"
 *
 * Operators before brackets apply to every variable within. A variable without one is a number, but a factor
 * in an interaction, and an effect in absorb() or cluster(). The signs * and | are xi's, after i.name. */
#include "base/text/number.h"
#include "formula/stata/reader.h"
#include "io/table.h"

#include <assert.h>
#include <math.h>
#include <strings.h>

/* ---- Numbers ---- */

static int take_integer(stata_reader *line) {
    enum { MOST_DIGITS = 9 };
    const bool is_negative = accept_text(line, "-");
    const char *first = line->at;
    int value = 0;
    while (line->at < line->end && is_digit(*line->at) && line->at < first + MOST_DIGITS)
        value = 10 * value + (*line->at++ - '0');
    if (line->at == first || (line->at < line->end && is_digit(*line->at)))
        FAIL_AT(line, first, "expected a whole number of at most %d digits", MOST_DIGITS);
    return is_negative ? -value : value;
}

/* 3, 1/4 or 0(2)6. */
static void take_range(stata_reader *line, value_list *list) {
    const int offset = offset_of(line, line->at), first = take_integer(line);
    int last = first, step = 1;
    if (accept_text(line, "/")) {
        last = take_integer(line);
        step = last < first ? -1 : 1;
    } else if (accept_text(line, "(")) {
        step = take_integer(line);
        if (step == 0 || !accept_text(line, ")"))
            fail_at(line->in, offset, "expected a list such as 1 2 4, 1/4 or 0(2)6");
        last = take_integer(line);
    }
    if ((last - first) / step >= MAX_FORMULA_TERMS)
        fail_at(line->in, offset, "this makes more than %d terms, which is the limit", MAX_FORMULA_TERMS);
    for (int i = 0; i == 0 || i <= (last - first) / step; i++)
        add_value(line->in, list, number_leaf(line->in, first + i * step, offset));
}

/* The number or the list in brackets after an operator's letter; empty if there is neither. */
static value_list take_numbers(stata_reader *line) {
    value_list list = {0};
    const int offset = offset_of(line, line->at);
    if (is_digit(*line->at))
        add_value(line->in, &list, number_leaf(line->in, take_integer(line), offset));
    if (list.count > 0 || *line->at != '(')
        return list;
    const span after = enter_part(line, take_brackets(line));
    do
        take_range(line, &list);
    while (accept_text(line, ",") || has_more(line));
    enter_part(line, after);
    return list;
}

/* ---- Operators ---- */

/* What fvset stores, and what stands in ib(). False if the text is neither. */
static bool read_base(parser *in, span text, int offset, stata_operators *known) {
    double level = 0;
    known->base_rule = abbreviates(text, "LAST")       ? BASE_LAST
                       : abbreviates(text, "FREQuent") ? BASE_FREQUENT
                                                       : BASE_FIRST;
    known->has_no_base = abbreviates(text, "NONE");
    known->base = parse_number(text, '.', &level) && isfinite(level) ? number_leaf(in, level, offset) : NULL;
    return known->base || known->has_no_base || known->base_rule != BASE_FIRST || abbreviates(text, "FIRST");
}

static void take_base(stata_reader *line, stata_operators *known) {
    const char *first = line->at;
    const int offset = offset_of(line, first);
    known->mark = CATEGORICAL;
    known->names_base = true;
    if (is_digit(*first))
        known->base = number_leaf(line->in, take_integer(line), offset);
    else if (accept_text(line, "n"))
        known->has_no_base = true;
    else if (*first != '(' || !read_base(line->in, take_brackets(line), offset, known))
        FAIL_AT(line, first, "give the base as in ib3.g, ib(last).g or ib(freq).g");
}

static void take_shift(stata_reader *line, stata_operators *known) {
    if (known->shift_count == MAX_SHIFTS)
        FAIL_AT(line, line->at, "there are more than %d time operators, which is the limit", MAX_SHIFTS);
    time_shift *shift = &known->shifts[known->shift_count++];
    const int offset = offset_of(line, line->at);
    shift->letter = (char)(*line->at++ & ~0x20);
    shift->by = take_numbers(line);
    if (shift->by.count == 0)
        add_value(line->in, &shift->by, number_leaf(line->in, 1, offset));
    for (int i = 0; i < shift->by.count; i++) {
        const double by = shift->by.values[i]->number;
        if (fabs(by) > MAX_LAG || (by < 0 && strchr("DS", shift->letter)))
            fail_at(line->in, offset, "a lag is at most %d, and a difference not negative", MAX_LAG);
    }
}

static void take_operator(stata_reader *line, stata_operators *known) {
    const char letter = (char)(*line->at | 0x20);
    if (strchr("lfds", letter)) {
        take_shift(line, known);
    } else if (accept_text(line, "b")) {
        take_base(line, known);
    } else if (letter == 'c') {
        line->at++;
        known->mark = CONTINUOUS;
    } else if (letter == 'i' || is_digit(*line->at)) {
        line->at += letter == 'i';
        known->mark = CATEGORICAL;
        known->levels = take_numbers(line);
    } else {
        FAIL_AT(line, line->at, "before a dot can stand i, ib#, c, a level, L, F, D and S");
    }
}

/* The dot that ends the operators here, or NULL. */
static const char *find_dot(const stata_reader *line) {
    stata_reader ahead = *line;
    while (ahead.at < ahead.end && (is_word_byte(*ahead.at) || (*ahead.at == '(' && ahead.at > line->at))) {
        if (*ahead.at == '(')
            take_brackets(&ahead);
        else
            ahead.at++;
    }
    return ahead.at > line->at && ahead.at < ahead.end && *ahead.at == '.' ? ahead.at : NULL;
}

void take_operators(stata_reader *line, stata_operators *known) {
    for (const char *dot; has_more(line) && (dot = find_dot(line)); line->at++)
        while (line->at < dot)
            take_operator(line, known);
}

/* ---- The variable ---- */

const char *full_name(stata_reader *line, const char *name, int offset) {
    const text_list *all = line->draft->columns;
    const size_t length = strlen(name);
    const char *longer = NULL;
    int count = 0;
    line->draft->needs_columns |= !all;
    for (size_t i = 0; all && i < all->count; i++) {
        if (strcasecmp(all->texts[i], name) == 0)
            return name;
        if (strncmp(all->texts[i], name, length) == 0 && count++ == 0)
            longer = all->texts[i];
    }
    if (count > 1)
        fail_at(line->in, offset, "there is no column %.100s, and it begins %d, such as %.100s", name, count,
                longer);
    if (longer)
        ADD_NOTE(line->in, line->draft, FEREG_NOTE, "%.100s is short for the column %.100s", name, longer);
    return longer ? longer : name;
}

/* D2. is the difference of the difference, and S2. the difference over two periods. */
static const term_part *shifted_part(parser *in, const term_part *part, char letter, int by, int offset) {
    const token function = {.offset = offset, .text = letter == 'L' ? "l" : letter == 'F' ? "f" : "d"};
    const int periods = letter == 'D' ? 1 : by, times = letter == 'D' || (letter == 'S' && by == 0) ? by : 1;
    if (!in->has_panel && !defer_panel(in))
        fail_at(in, offset, "%c. needs --panel ID,TIME, which stands for xtset", letter);
    for (int i = 0; i < times; i++)
        part = new_part(in, PART_VALUE, KEPT_TEXT(in, "%s(%s,%d)", function.text, part->name, periods),
                        shifted(in, &function, part->value, periods));
    return part;
}

/* Stata's time operators commute: L.F.x is x, even where a neighbour is absent. So lags and leads are summed
 * into `net`, and applied after the differences. `lag` is the letter of the last of them, or 0. */
static void add_shifts(parser *in, const stata_operators *operators, int index, const term_part *part,
                       char lag, int net, term_list *parts) {
    const int offset = part->value->spot.offset;
    if (index == operators->shift_count || index == MAX_SHIFTS) {
        add_terms(in, parts,
                  single_term(in, lag ? shifted_part(in, part, lag, lag == 'F' ? -net : net, offset) : part));
        return;
    }
    const time_shift *shift = &operators->shifts[index];
    for (int i = 0; i < shift->by.count; i++) {
        const int by = (int)shift->by.values[i]->number;
        if (strchr("LF", shift->letter))
            add_shifts(in, operators, index + 1, part, shift->letter, net + (shift->letter == 'F' ? -by : by),
                       parts);
        else
            add_shifts(in, operators, index + 1, shifted_part(in, part, shift->letter, by, offset), lag, net,
                       parts);
    }
}

term_list shifted_column(stata_reader *line, const stata_operators *operators, const char *name, int offset) {
    parser *in = line->in;
    double count = 1;
    for (int i = 0; i < operators->shift_count; i++)
        count *= operators->shifts[i].by.count;
    if (count > MAX_FORMULA_TERMS)
        fail_at(in, offset, "this makes more than %d terms, which is the limit", MAX_FORMULA_TERMS);
    const expression *column = column_named(in, name, offset);
    term_list parts = {0};
    add_shifts(in, operators, 0, column_part(in, PART_VALUE, column), 0, 0, &parts);
    return parts;
}

/* ---- Factors ---- */

/* A variable has one base in the whole line, so all its terms share one part. */
typedef struct known_factor {
    term_part *part;
    bool is_whole, has_single_levels, has_named_base;
    struct known_factor *next;
} known_factor;

/* What brackets hand down to the atoms in them. */
typedef struct {
    stata_operators operators;
    bool in_groups; /* absorb() or cluster(), where a factor is an effect */
    bool in_interaction;
} list_context;

static term_list parse_list(stata_reader *line, const list_context *context);

static known_factor *factor_of(stata_reader *line, const term_part *variable) {
    for (known_factor *known = line->factors; known; known = known->next)
        if (strcmp(known->part->name, variable->name) == 0)
            return known;
    known_factor *added = scratch_memory(line->in, 1, sizeof *added);
    *added = (known_factor){new_part(line->in, PART_FACTOR, variable->name, variable->value),
                            .next = line->factors};
    return line->factors = added;
}

static bool has_base(const term_part *factor, const stata_operators *named) {
    return factor->has_no_base == named->has_no_base && factor->base_rule == named->base_rule &&
           (factor->base && named->base ? factor->base->number == named->base->number
                                        : factor->base == named->base);
}

static void set_base(parser *in, known_factor *factor, const stata_operators *named, int offset) {
    if (factor->has_named_base && !has_base(factor->part, named))
        fail_at(in, offset, "%.100s is given two bases", factor->part->name);
    factor->has_named_base = true;
    factor->part->base = named->base;
    factor->part->base_rule = named->base_rule;
    factor->part->has_no_base = named->has_no_base;
}

static void set_bases_of_file(stata_reader *line) {
    const table_header *header = line->draft->header;
    for (known_factor *factor = line->factors; header && factor; factor = factor->next) {
        const char *stored = factor->has_named_base ? NULL : table_factor_base(header, factor->part->name);
        const int offset = factor->part->value->spot.offset;
        stata_operators named = {0};
        if (stored && read_base(line->in, span_of(stored), offset, &named))
            set_base(line->in, factor, &named, offset);
    }
}

static term_list level_dummies(parser *in, const term_part *variable, value_list levels) {
    term_list dummies = {0};
    for (int i = 0; i < levels.count; i++) {
        const expression *level = levels.values[i];
        const expression *is_level = new_operation(in, OP_EQUAL, level->spot.offset, variable->value, level);
        term_part *dummy = new_part(in, PART_VALUE, KEPT_TEXT(in, "%s::%s", variable->name, level->text),
                                    new_operation(in, OP_AS_NUMBER, level->spot.offset, is_level, NULL));
        dummy->split_name = (fereg_term_part){variable->name, level->text};
        add_terms(in, &dummies, single_term(in, dummy));
    }
    return dummies;
}

static term_list variable_terms(stata_reader *line, const list_context *context, const term_part *variable) {
    parser *in = line->in;
    const stata_operators *operators = &context->operators;
    const int offset = variable->value->spot.offset;
    const bool has_levels = operators->levels.count > 0;
    if (operators->mark == CONTINUOUS ||
        (operators->mark == UNMARKED && !context->in_groups && !context->in_interaction))
        return single_term(in, variable);
    if (context->in_groups && (has_levels || operators->shift_count > 0))
        fail_at(in, offset, "a group is a whole column, without a level or a time operator");
    if (context->in_groups)
        return single_term(in, new_part(in, PART_EFFECT, variable->name, variable->value));
    known_factor *factor = factor_of(line, variable);
    factor->has_single_levels |= has_levels;
    factor->is_whole |= !has_levels;
    if ((factor->has_single_levels && factor->is_whole) || (has_levels && operators->base))
        fail_at(in, offset, "%.100s stands both with chosen levels and as a whole factor; write it one way",
                variable->name);
    if (operators->names_base)
        set_base(in, factor, operators, offset);
    return has_levels ? level_dummies(in, variable, operators->levels) : single_term(in, factor->part);
}

/* ---- Atoms ---- */

static const char *take_name(stata_reader *line) {
    const char *first = has_more(line) ? line->at : line->end;
    while (line->at < line->end && (is_word_byte(*line->at) || strchr("*?", *line->at)))
        line->at++;
    if (line->at == first)
        FAIL_AT(line, first, "expected a variable");
    return KEPT_TEXT(line->in, "%.*s", (int)(line->at - first), first);
}

static text_list take_columns(stata_reader *line) {
    const int offset = offset_of(line, line->at);
    const char **name = scratch_memory(line->in, 1, sizeof *name);
    *name = take_name(line);
    if (strpbrk(*name, "*?"))
        return columns_matching_glob(line->in, line->draft, *name, offset);
    *name = full_name(line, *name, offset);
    if (!accept_text(line, "-"))
        return (text_list){name, 1};
    return columns_between(line->in, line->draft, *name, full_name(line, take_name(line), offset), offset);
}

static term_list parse_brackets(stata_reader *line, const list_context *context) {
    const char *open = line->at;
    const span after = enter_part(line, take_brackets(line));
    if (++line->in->nesting > MAX_NESTING)
        FAIL_AT(line, open, "this is nested more than %d deep, which is the limit", MAX_NESTING);
    const term_list inner = parse_list(line, context);
    line->in->nesting--;
    enter_part(line, after);
    return inner;
}

static term_list parse_atom(stata_reader *line, list_context context) {
    take_operators(line, &context.operators);
    if (has_more(line) && *line->at == '(')
        return parse_brackets(line, &context);
    const int offset = offset_of(line, line->at);
    const text_list columns = take_columns(line);
    term_list terms = {0};
    for (size_t i = 0; i < columns.count; i++) {
        const term_list variables = shifted_column(line, &context.operators, columns.texts[i], offset);
        for (int j = 0; j < variables.count; j++)
            add_terms(line->in, &terms, variable_terms(line, &context, variables.terms[j].parts[0]));
    }
    return terms;
}

/* ---- Interactions ---- */

/* Whether a # follows the atom that begins here, whose unmarked variables are then factors. */
static bool begins_interaction(stata_reader ahead) {
    ahead.at = find_outside(&ahead, " #");
    return accept_text(&ahead, "#");
}

static bool accept_single_hash(stata_reader *line) {
    stata_reader ahead = *line;
    return !accept_text(&ahead, "##") && accept_text(line, "#");
}

static term_list parse_product(stata_reader *line, const list_context *context) {
    term_list product = parse_atom(line, *context);
    while (accept_single_hash(line))
        product = multiply_terms(line->in, product, parse_atom(line, *context));
    return product;
}

static void add_crossing(parser *in, term_list *to, term_list left, term_list right) {
    const term_list products = multiply_terms(in, left, right);
    add_terms(in, to, right);
    add_terms(in, to, products);
}

/* The sign of i.a*b or i.a|b, if that begins here; or NULL. Without xi, a*b is a pattern of names. */
static const char *find_sign_of_xi(stata_reader ahead) {
    const bool is_factor = ahead.follows_xi && (accept_text(&ahead, "i.") || accept_text(&ahead, "I.")) &&
                           take_word(&ahead).length > 0;
    const char *sign = ahead.at;
    return is_factor && sign + 1 < ahead.end && strchr("*|", *sign) && is_word_byte(sign[1]) ? sign : NULL;
}

/* i.a*b is i.a##c.b, and i.a|b is the same without the dummies of a. */
static term_list parse_cross_of_xi(stata_reader *line, list_context context, const char *sign) {
    const span whole = enter_part(line, span_between(line->at, sign));
    const term_list left = parse_atom(line, context);
    enter_part(line, span_between(sign + 1, whole.at + whole.length));
    term_list crossed = *sign == '*' ? left : (term_list){0};
    add_crossing(line->in, &crossed, left, parse_atom(line, context));
    return crossed;
}

static term_list parse_cross(stata_reader *line, list_context context) {
    const char *sign = find_sign_of_xi(*line);
    if (sign)
        return parse_cross_of_xi(line, context, sign);
    context.in_interaction |= begins_interaction(*line);
    term_list crossed = parse_product(line, &context);
    while (accept_text(line, "##"))
        add_crossing(line->in, &crossed, crossed, parse_product(line, &context));
    return crossed;
}

static term_list parse_list(stata_reader *line, const list_context *context) {
    term_list list = {0};
    has_more(line);
    do
        add_terms(line->in, &list, parse_cross(line, *context));
    while (has_more(line));
    return list;
}

/* ---- Regressors ---- */

static bool accept_instruments(stata_reader *line) {
    stata_reader inside = *line;
    if (*line->at != '(')
        return false;
    const span after = enter_part(&inside, take_brackets(&inside));
    const char *equals = find_outside(&inside, "=");
    if (equals == inside.end)
        return false;
    model_terms *terms = line->draft->terms;
    if (terms->endogenous.count > 0)
        FAIL_AT(line, line->at, "list all endogenous regressors in one place: (e1 e2 = z1 z2)");
    enter_part(line, span_between(inside.at, equals));
    terms->endogenous = kept_terms(line->in, parse_list(line, &(list_context){0}));
    enter_part(line, span_between(equals + 1, inside.end));
    terms->instruments = kept_terms(line->in, parse_list(line, &(list_context){0}));
    enter_part(line, after);
    return true;
}

term_list parse_regressors(stata_reader *line) {
    term_list list = {0};
    while (has_more(line))
        if (!accept_instruments(line))
            add_terms(line->in, &list, parse_cross(line, (list_context){0}));
    set_bases_of_file(line);
    return list;
}

/* ---- Groups ---- */

static term parts_of_kind(const term *product, part_kind kind) {
    term parts = {0};
    for (int i = 0; i < product->count; i++)
        if (product->parts[i]->kind == kind)
            parts.parts[parts.count++] = product->parts[i];
    return parts;
}

/* reghdfe makes one factor of an interaction, with slopes on its continuous variables, and with intercepts
 * if any of its terms is free of those. */
static term_list merged_group(stata_reader *line, term_list crossed, const char *first) {
    parser *in = line->in;
    assert(crossed.count > 0 && crossed.terms);
    const term factor = parts_of_kind(&crossed.terms[crossed.count - 1], PART_EFFECT);
    term_list whole = {0}, slopes = {0};
    add_term(in, &whole, &factor);
    for (int i = 0; i < crossed.count; i++) {
        term effects = parts_of_kind(&crossed.terms[i], PART_EFFECT);
        const term slope = parts_of_kind(&crossed.terms[i], PART_VALUE);
        const term_list joined = multiply_terms(in, whole, (term_list){1, 1, &effects});
        if (factor.count == 0 || joined.terms->count > factor.count || slope.count > 1)
            FAIL_AT(line, first, "expected a group such as a, a#b, a#c.t or a##c.(t u)");
        if (effects.count > 0)
            add_term(in, &slopes, &slope);
    }
    return multiply_terms(in, whole, slopes);
}

term_list parse_groups(stata_reader *line) {
    term_list groups = {0};
    while (has_more(line)) {
        stata_reader after_name = *line;
        if (take_word(&after_name).length > 0 && accept_text(&after_name, "=") && has_more(&after_name))
            line->at = after_name.at;
        const char *first = line->at;
        const bool is_interaction = begins_interaction(*line);
        const term_list crossed = parse_cross(line, (list_context){.in_groups = true});
        if (is_interaction)
            add_terms(line->in, &groups, merged_group(line, crossed, first));
        for (int i = 0; !is_interaction && i < crossed.count; i++)
            add_terms(line->in, &groups, merged_group(line, (term_list){1, 1, &crossed.terms[i]}, first));
    }
    return groups;
}
