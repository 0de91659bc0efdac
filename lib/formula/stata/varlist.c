/* Stata's lists of variables:
 *
 *   list    = {cross | "(" list "=" list ")"}
 *   cross   = product {"##" product}
 *   product = atom {"#" atom}
 *   atom    = {operators "."} (name | pattern | name "-" name | "(" list ")")
 */
#include "formula/stata/reader.h"

#include <assert.h>

/* A variable has one base in the whole line, so all its terms share one part. */
typedef struct known_factor {
    term_part *part;
    bool is_whole, has_single_levels;
    struct known_factor *next;
} known_factor;

/* What brackets hand down to the atoms in them. */
typedef struct {
    stata_operators operators;
    bool in_groups; /* absorb() or cluster(), where a factor is an effect */
    bool in_interaction;
} list_context;

static term_list parse_list(stata_reader *line, const list_context *context);

/* ---- Factors ---- */

static known_factor *factor_of(stata_reader *line, const term_part *variable) {
    for (known_factor *known = line->factors; known; known = known->next)
        if (strcmp(known->part->name, variable->name) == 0)
            return known;
    known_factor *added = scratch_memory(line->in, 1, sizeof *added);
    *added = (known_factor){new_part(line->in, PART_FACTOR, variable->name, variable->value),
                            .next = line->factors};
    return line->factors = added;
}

static void set_base(parser *in, term_part *factor, const stata_operators *operators, int offset) {
    const expression *base = operators->base;
    if ((base && (factor->has_no_base || (factor->base && factor->base->number != base->number))) ||
        (operators->has_no_base && factor->base))
        fail_at(in, offset, "%.100s is given two bases", factor->name);
    factor->base = base ? base : factor->base;
    factor->has_no_base |= operators->has_no_base;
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
    set_base(in, factor->part, operators, offset);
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

static name_list take_columns(stata_reader *line) {
    const int offset = offset_of(line, line->at);
    const char **name = scratch_memory(line->in, 1, sizeof *name);
    *name = take_name(line);
    if (strpbrk(*name, "*?"))
        return columns_matching_glob(line->in, line->draft, *name, offset);
    *name = full_name(line, *name, offset);
    if (!accept_text(line, "-"))
        return (name_list){1, name};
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
    const name_list columns = take_columns(line);
    term_list terms = {0};
    for (int i = 0; i < columns.count; i++) {
        const term_list variables = shifted_column(line, &context.operators, columns.names[i], offset);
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

static term_list parse_cross(stata_reader *line, list_context context) {
    context.in_interaction |= begins_interaction(*line);
    term_list crossed = parse_product(line, &context);
    while (accept_text(line, "##")) {
        const term_list right = parse_product(line, &context),
                        products = multiply_terms(line->in, crossed, right);
        add_terms(line->in, &crossed, right);
        add_terms(line->in, &crossed, products);
    }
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
