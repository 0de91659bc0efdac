/* Stata's lists of variables:
 *
 *   list    = {cross | "(" list "=" list ")"}
 *   cross   = product {"##" product} | atom ("*" | "|") atom
 *   product = atom {"#" atom}
 *   atom    = operators (name | pattern | name "-" name | "(" list ")")
 *
 * Operators are read in operators.c, and those before brackets apply to every variable within. A variable
 * without one is a number, but a factor in an interaction, and an effect in absorb() or cluster(). The signs
 * "*" and "|" are xi's, after i.name. */
#include "formula/stata/reader.h"
#include "io/table.h"

#include <assert.h>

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
    return kept_span(line, span_between(first, line->at));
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
