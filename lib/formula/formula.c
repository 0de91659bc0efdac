/* The grammar of formulas, in both spellings:
 *
 *   formula = expression "~" sum ["|" sum] ["|" sum "~" sum]
 *   sum     = cross {("+" | "-") cross}
 *   cross   = product {"*" product}
 *   product = atom {(":" | "&") atom}
 *   atom    = "0" | "1" | "(" sum ["~" sum] ")" | regressor | effect {"^" effect} [slopes]
 */
#include "formula/grammar.h"

#include <string.h>

typedef struct {
    parser *in;
    model_terms *terms;
    bool in_effects; /* after the first bar, where a name is an effect */
    bool has_instruments;
} formula_parse;

static const term INTERCEPT = {0};

static term_list parse_sum(formula_parse *parse);

static term_list parse_instrument_side(formula_parse *parse) {
    const int offset = parse->in->next->offset;
    term_list side = parse_sum(parse);
    remove_term(&side, &INTERCEPT);
    for (int i = 0; i < side.count; i++)
        if (has_effect(&side.terms[i]))
            fail_at(parse->in, offset, "a fixed effect cannot be endogenous or an instrument");
    if (side.count == 0)
        fail_at(parse->in, offset, "expected endogenous regressors ~ instruments");
    return kept_terms(parse->in, side);
}

static void parse_instruments(formula_parse *parse) {
    if (parse->has_instruments)
        fail_at(parse->in, parse->in->next->offset,
                "list all endogenous regressors in one place: e1 + e2 ~ z1 + z2");
    const bool was_in_effects = parse->in_effects, had_intercept = parse->terms->has_intercept;
    parse->has_instruments = true;
    parse->in_effects = false;
    parse->terms->endogenous = parse_instrument_side(parse);
    expect_symbol(parse->in, "~");
    parse->terms->instruments = parse_instrument_side(parse);
    parse->in_effects = was_in_effects;
    parse->terms->has_intercept = had_intercept;
}

static term_list parse_effect(parser *in) {
    term_list factor = parse_effect_name(in);
    while (accept_symbol(in, "^"))
        factor = multiply_terms(in, factor, parse_effect_name(in));
    if (!accept_symbol(in, "["))
        return factor;
    const bool has_intercept = !accept_symbol(in, "[");
    term_list terms = has_intercept ? factor : (term_list){0};
    do
        add_terms(in, &terms, multiply_terms(in, factor, parse_regressor(in)));
    while (accept_symbol(in, ","));
    expect_symbol(in, "]");
    if (!has_intercept)
        expect_symbol(in, "]");
    return terms;
}

static term_list parse_constant(formula_parse *parse) {
    const token *number = parse->in->next++;
    if (strcmp(number->text, "1") == 0)
        return single_term(parse->in, NULL);
    if (strcmp(number->text, "0") != 0)
        fail_at(parse->in, number->offset,
                "a number is no term: write I(2*x), or put a column's name in `backticks`");
    parse->terms->has_intercept &= parse->in_effects;
    return (term_list){0};
}

static term_list parse_atom(formula_parse *parse) {
    parser *in = parse->in;
    if (in->next->kind == TOKEN_NUMBER)
        return parse_constant(parse);
    if (!accept_symbol(in, "("))
        return parse->in_effects ? parse_effect(in) : parse_regressor(in);
    term_list inner = {0};
    enter_nesting(in);
    if (is_symbol(find_at_top(in->next, "~"), "~"))
        parse_instruments(parse);
    else
        inner = parse_sum(parse);
    in->nesting--;
    expect_symbol(in, ")");
    return inner;
}

static term_list multiply(parser *in, term_list left, term_list right, int offset) {
    if (left.count == 0 || right.count == 0)
        fail_at(in, offset, "both sides of a product need a term");
    return multiply_terms(in, left, right);
}

static term_list parse_product(formula_parse *parse) {
    parser *in = parse->in;
    term_list product = parse_atom(parse);
    while (accept_symbol(in, ":") || accept_symbol(in, "&")) {
        const int offset = in->next[-1].offset;
        product = multiply(in, product, parse_atom(parse), offset);
    }
    return product;
}

/* In fe(a)*t, the slopes absorb t itself. */
static term_list parse_cross(formula_parse *parse) {
    parser *in = parse->in;
    term_list crossed = parse_product(parse);
    while (accept_symbol(in, "*")) {
        const int offset = in->next[-1].offset;
        const term_list right = parse_product(parse), products = multiply(in, crossed, right, offset);
        add_terms(in, &crossed, right);
        add_terms(in, &crossed, products);
        term_list absorbed = {0};
        for (int i = 0; i < crossed.count; i++)
            if (has_effect(&crossed.terms[i]))
                add_term(in, &absorbed, &crossed.terms[i]);
        crossed = absorbed.count > 0 ? absorbed : crossed;
    }
    return crossed;
}

static void subtract(formula_parse *parse, term_list *sum) {
    const int offset = parse->in->next[-1].offset;
    const term_list removed = parse_cross(parse);
    for (int i = 0; i < removed.count; i++) {
        if (removed.terms[i].count == 0)
            parse->terms->has_intercept = false;
        else if (!remove_term(sum, &removed.terms[i]))
            fail_at(parse->in, offset,
                    "this removes a term that is not there; for a difference, write I(a - b)");
    }
}

static term_list parse_sum(formula_parse *parse) {
    parser *in = parse->in;
    term_list sum = {0};
    for (bool is_first = true;; is_first = false) {
        const bool adds = accept_symbol(in, "+");
        if (accept_symbol(in, "-"))
            subtract(parse, &sum);
        else if (adds || is_first)
            add_terms(in, &sum, parse_cross(parse));
        else
            break;
    }
    if (in->next->kind == TOKEN_SYMBOL && strchr("/<>=!^", *in->next->text))
        fail_at(in, in->next->offset, "arithmetic and comparisons go inside I(), as in I(a/b)");
    if (is_symbol(in->next, "["))
        fail_at(in, in->next->offset, "slopes by group are written after |, or as fe(a)*t");
    return sum;
}

static void check_roles(parser *in, const model_terms *terms) {
    const term outcome = {1, {&terms->outcome}};
    for (int i = 0; i < terms->endogenous.count; i++) {
        const term *endogenous = &terms->endogenous.terms[i];
        const term_list *others[] = {&terms->exogenous, &terms->instruments,
                                     &(term_list){1, 1, (term *)&outcome}};
        for (int role = 0; role < 3; role++)
            for (int j = 0; j < others[role]->count; j++)
                if (same_product(endogenous, -1, &others[role]->terms[j]))
                    fail_at(in, endogenous->parts[0]->value->spot.offset,
                            "%.60s is endogenous, so it cannot also be %s", product_name(in, endogenous, ":"),
                            (const char *[]){"an ordinary regressor", "an instrument", "the outcome"}[role]);
    }
}

void finish_terms(parser *in, term_list all, model_terms *terms) {
    term_list absorbed = {0}, exogenous = {0};
    for (int i = 0; i < all.count; i++)
        if (all.terms[i].count > 0)
            add_term(in, has_effect(&all.terms[i]) ? &absorbed : &exogenous, &all.terms[i]);
    terms->exogenous = kept_terms(in, exogenous);
    collect_effects(in, absorbed, terms);
    check_roles(in, terms);
}

void parse_formula(parser *in, model_draft *draft) {
    model_terms *terms = draft->terms;
    formula_parse parse = {.in = in, .terms = terms};
    const token *first = in->next;
    const expression *outcome = parse_expression(in);
    terms->outcome = (term_part){.name = name_between(in, first, in->next), .value = outcome};
    terms->has_intercept = true;
    expect_symbol(in, "~");
    term_list all = parse_sum(&parse);
    for (parse.in_effects = true; accept_symbol(in, "|");) {
        if (is_symbol(find_at_top(in->next, "|~"), "~"))
            parse_instruments(&parse);
        else if (find_at_top(first, "|") == in->next - 1 || is_symbol(in->next, "(") ||
                 strcmp(in->next->text, "0") == 0)
            add_terms(in, &all, parse_sum(&parse));
        else
            fail_at(in, in->next->offset,
                    "only endogenous ~ instruments can follow a second |; clusters go in --cluster");
    }
    if (in->next->kind != TOKEN_END)
        fail_expecting(in, "'+', '|' or the end");
    finish_terms(in, all, terms);
}
