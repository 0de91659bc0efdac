/* The grammar of formulas, in R's spelling (that of fixest) and in Julia's (that of FixedEffectModels.jl):
 *
 *   formula   = expression "~" sum ["|" sum] ["|" sum "~" sum]
 *   sum       = summand {("+" | "-") summand}
 *   summand   = "0" | "1" | "offset(" expression ")" | cross
 *   cross     = product {("*" | "/" | "&") product}
 *   product   = atom {":" atom}
 *   atom      = "1" | "(" sum ["~" sum] ")" | "[" sum "~" sum "]" | regressor | effect {"^" effect} [slopes]
 *   regressor = "fe(" effect ")" | regex | "poly(" ... ")" | several lags | dummies | power
 *   effect    = name | regex | "factor(" expression ")" | "interaction(" effect {"," effect} ")"
 *   slopes    = "[" regressor {"," regressor} "]", in double brackets to leave out the intercepts
 *
 * A name is an effect after the first bar, and a regressor before it. Dummies are read in dummies.c, and
 * expressions and powers in expressions/. The file goes from the innermost rules to the outermost. */
#include "base/option.h"
#include "formula/grammar.h"

#include <math.h>
#include <string.h>

enum { MAX_DEGREE = 20 }; /* the manual states it */

/* ---- Lists of columns ---- */

static term_list parse_matching_columns(parser *in, model_draft *draft, part_kind kind) {
    const token *first = in->next, *pattern = in->next += 2;
    if (pattern->kind != TOKEN_TEXT)
        fail_expecting(in, "a regular expression in quotes");
    in->next++;
    expect_symbol(in, ")");
    require_outside_product(in, first, in->next);
    const text_list found = columns_matching_regex(in, draft, pattern->text, pattern->offset);
    term_list terms = {0};
    for (size_t i = 0; i < found.count; i++) {
        const expression *column = column_named(in, found.texts[i], first->offset);
        add_terms(in, &terms, single_term(in, column_part(in, kind, column)));
    }
    return terms;
}

/* ---- Effects ---- */

static term_list parse_effect_name(parser *in, model_draft *draft) {
    if (is_call(in->next, "regex"))
        return parse_matching_columns(in, draft, PART_EFFECT);
    const token *first = in->next;
    if (is_call(first, "cut") || is_call(first, "ntile"))
        return single_term(in, typed_part(in, PART_EFFECT, first, parse_call_alone(in)));
    term_list effect = single_term(in, NULL);
    if (accept_factor(in)) {
        effect = single_term(in, parse_part(in, PART_EFFECT));
    } else if (accept_call(in, "interaction") || accept_call(in, "fe")) {
        const bool takes_several = is_call(in->next - 2, "interaction");
        enter_nesting(in);
        do
            effect = multiply_terms(in, effect, parse_effect_name(in, draft));
        while (takes_several && accept_symbol(in, ","));
        in->nesting--;
    } else {
        const token *name = in->next;
        if ((name->kind != TOKEN_NAME && name->kind != TOKEN_QUOTED_NAME) || is_symbol(name + 1, "("))
            fail_expecting(in, "the column of a fixed effect, or factor() of an expression");
        const expression *column = column_named(in, in->next++->text, name->offset);
        return single_term(in, column_part(in, PART_EFFECT, column));
    }
    expect_symbol(in, ")");
    return effect;
}

/* ---- Polynomials ---- */

static void parse_polynomial_arguments(parser *in, int *degree, bool *is_raw) {
    while (accept_symbol(in, ",")) {
        if (accept_keyword(in, "raw")) {
            *is_raw = parse_truth(in);
            continue;
        }
        accept_keyword(in, "degree");
        const int offset = in->next->offset;
        const double given = in->next->kind == TOKEN_NUMBER && !*degree ? parse_literal(in)->number : 0;
        if (given < 1 || given > MAX_DEGREE || given != floor(given))
            fail_at(in, offset, "poly() takes one variable, a degree from 1 to %d, and raw=TRUE", MAX_DEGREE);
        *degree = (int)given;
    }
    expect_symbol(in, ")");
}

/* One term for each degree. */
static term_list parse_polynomial(parser *in) {
    const token *call = in->next;
    in->next += 2;
    const expression *variable = parse_expression(in);
    int degree = 0;
    bool is_raw = false;
    parse_polynomial_arguments(in, &degree, &is_raw);
    const char *name = name_between(in, call, in->next), *key = key_between(in, call, in->next);
    term_list terms = {0};
    for (int power = 1; power == 1 || power <= degree; power++) {
        expression *value = new_operation(in, is_raw ? OP_POWER : OP_SCALE, call->offset, variable,
                                          is_raw ? number_leaf(in, power, call->offset) : NULL);
        value->number = is_raw ? 0 : power;
        term_part *part = new_part(in, PART_VALUE, KEPT_TEXT(in, "%s::%d", name, power), value);
        set_key(part, KEPT_TEXT(in, "%s::%d", key, power));
        part->variable = key;
        part->split_name = (fereg_term_part){name, KEPT_TEXT(in, "%d", power)};
        add_terms(in, &terms, single_term(in, part));
    }
    return terms;
}

/* ---- Lags ---- */

static bool is_at_several_lags(const token *at) {
    if (!is_shift_call(at))
        return false;
    const token *comma = find_at_top(at + 2, ",");
    if (!is_symbol(comma, ","))
        return false;
    const token *stop = find_at_top(comma + 1, ":");
    return is_symbol(stop, ":") || is_symbol(stop - 1, ")"); /* 0:2, or c(1, 3) */
}

static term_list parse_several_lags(parser *in) {
    const token *function = in->next;
    in->next += 2;
    const term_part *lagged = parse_part(in, PART_VALUE);
    expect_symbol(in, ",");
    skip_lag_name(in);
    const bool is_list = accept_call(in, "c");
    term_list lags = {0};
    do {
        const int first = parse_lag(in), last = accept_symbol(in, ":") ? parse_lag(in) : first;
        for (int lag = first, step = last < first ? -1 : 1; lag != last + step; lag += step) {
            const char *name = KEPT_TEXT(in, "%s(%s,%d)", function->text, lagged->name, lag);
            term_part *part = new_part(in, PART_VALUE, name, shifted(in, function, lagged->value, lag));
            set_key(part, KEPT_TEXT(in, "%s(%s,%d)", function->text, lagged->key, lag));
            add_terms(in, &lags, single_term(in, part));
        }
    } while (is_list && accept_symbol(in, ","));
    if (is_list)
        expect_symbol(in, ")");
    expect_symbol(in, ")");
    return lags;
}

/* ---- Any regressor ---- */

static term_list parse_regressor(parser *in, model_draft *draft) {
    const token *first = in->next;
    if (is_call(first, "fe"))
        return parse_effect_name(in, draft);
    if (is_call(first, "regex"))
        return parse_matching_columns(in, draft, PART_VALUE);
    if (is_call(first, "poly"))
        return parse_polynomial(in);
    if (is_at_several_lags(first))
        return parse_several_lags(in);
    const term_part *dummies = parse_dummies(in);
    if (dummies)
        return single_term(in, dummies);
    if ((first->kind == TOKEN_SYMBOL && !is_symbol(first, "(")) || first->kind == TOKEN_END)
        fail_expecting(in, "a term");
    const expression *value = parse_power(in);
    if (value->op == OP_POWER && in->next[-1].kind != TOKEN_NUMBER && !is_symbol(in->next - 1, ")"))
        fail_at(in, value->spot.offset,
                "a^b is a combined effect, which belongs after |; for a power, write I(a^b)");
    return single_term(in, typed_part(in, PART_VALUE, first, value));
}

/* An effect with any others that it is combined with, and with its slopes. */
static term_list parse_effect(parser *in, model_draft *draft) {
    term_list factor = parse_effect_name(in, draft);
    while (accept_symbol(in, "^"))
        factor = multiply_terms(in, factor, parse_effect_name(in, draft));
    if (!accept_symbol(in, "["))
        return factor;
    const bool has_intercept = !accept_symbol(in, "[");
    term_list terms = has_intercept ? factor : (term_list){0};
    do
        add_terms(in, &terms, multiply_terms(in, factor, parse_regressor(in, draft)));
    while (accept_symbol(in, ",") || accept_symbol(in, "+"));
    expect_symbol(in, "]");
    if (!has_intercept)
        expect_symbol(in, "]");
    return terms;
}

/* ---- Instruments ---- */

typedef struct {
    parser *in;
    model_draft *draft;
    bool in_effects; /* after the first bar, where a name is an effect */
    term_list offsets;
    bool in_instruments, has_instruments;
} formula_parse;

static term_list parse_sum(formula_parse *parse);

static term_list parse_instrument_side(formula_parse *parse) {
    const int offset = parse->in->next->offset;
    term_list side = parse_sum(parse);
    remove_term(&side, &(term){0});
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
    parse->has_instruments = true;
    formula_parse inner = {parse->in, parse->draft, .in_instruments = true, .has_instruments = true};
    parse->draft->terms->endogenous = parse_instrument_side(&inner);
    expect_symbol(parse->in, "~");
    parse->draft->terms->instruments = parse_instrument_side(&inner);
}

/* ---- Brackets ---- */

/* Whether the brackets that open here hold a comparison, outside any further ones. */
static bool holds_comparison(const token *open) {
    for (const token *at = open + 1, *close = find_at_top(at, ""); at < close; at++) {
        if (is_symbol(at, "("))
            at = find_at_top(at + 1, "");
        else if (is_symbol(at, "~"))
            return false;
        else if (at->kind == TOKEN_SYMBOL && (strchr("<>=!", *at->text) || is_symbol(at, "%in%")))
            return true;
    }
    return false;
}

static bool is_raised(const token *open) {
    const token *close = find_at_top(open + 1, "");
    return close->kind != TOKEN_END && is_symbol(close + 1, "^");
}

/* Julia's spelling has fe() or & among the terms, that is, outside functions and comparisons. */
static formula_spelling spelling_of(const token *at) {
    for (; at->kind != TOKEN_END; at++) {
        if (is_call(at, "fe") || is_symbol(at, "&"))
            return SPELLING_JULIA;
        if (is_symbol(at, "(") && (at[-1].kind == TOKEN_NAME || holds_comparison(at)))
            at = find_at_top(at + 1, "") - 1;
    }
    return SPELLING_R;
}

static term_list parse_bracketed_value(formula_parse *parse) {
    parser *in = parse->in;
    const token *open = in->next;
    const term_list value = parse_regressor(in, parse->draft);
    if (is_raised(open) && is_symbol(find_at_top(open + 1, "+"), "+"))
        ADD_NOTE(in, parse->draft, FEREG_WARNING,
                 "%.100s is a power of the sum, not its terms and their products; for those, write a*b",
                 name_between(in, open, in->next));
    return value;
}

static term_list parse_atom(formula_parse *parse) {
    parser *in = parse->in;
    const token *first = in->next;
    if (first->kind == TOKEN_NUMBER && strcmp(in->next++->text, "1") != 0)
        fail_at(in, first->offset,
                "a number is no term: write I(2*x), or put a column's name in `backticks`");
    if (first->kind == TOKEN_NUMBER)
        return single_term(in, NULL);
    const bool is_square = is_symbol(first, "[") && is_symbol(find_at_top(first + 1, "~"), "~");
    if (!is_symbol(first, "(") && !is_square)
        return parse->in_effects ? parse_effect(in, parse->draft) : parse_regressor(in, parse->draft);
    if (!parse->in_effects && !is_square && (holds_comparison(first) || is_raised(first)))
        return parse_bracketed_value(parse);
    term_list inner = {0};
    enter_nesting(in);
    if (is_symbol(find_at_top(++in->next, "~"), "~"))
        parse_instruments(parse);
    else
        inner = parse_sum(parse);
    in->nesting--;
    expect_symbol(in, is_square ? "]" : ")");
    return inner;
}

/* ---- Products ---- */

static term_list multiply(formula_parse *parse, term_list left, term_list right, const token *sign) {
    parser *in = parse->in;
    if (left.count == 0 || right.count == 0)
        fail_at(in, sign->offset, "both sides of a product need a term");
    const term_list products = multiply_terms(in, left, right);
    for (int i = 0; in->spelling == SPELLING_R && i < left.count * right.count; i++) {
        const term *factor = &left.terms[i / right.count];
        if (factor->count == 1 && factor->parts[0]->kind == PART_VALUE &&
            same_product(factor, -1, &right.terms[i % right.count]))
            ADD_NOTE(in, parse->draft, FEREG_WARNING,
                     "%.60s times itself is just %.60s, as in R; for the square, write I(%.60s^2)",
                     factor->parts[0]->name, factor->parts[0]->name, factor->parts[0]->name);
    }
    return products;
}

static term_list parse_product(formula_parse *parse) {
    term_list product = parse_atom(parse);
    for (const token *sign; sign = parse->in->next, accept_symbol(parse->in, ":");)
        product = multiply(parse, product, parse_atom(parse), sign);
    return product;
}

/* a*b is a + b + a:b. In fe(a)*t, the slopes absorb t itself. */
static term_list cross(formula_parse *parse, term_list left, term_list right, const token *sign) {
    const term_list products = multiply(parse, left, right, sign);
    add_terms(parse->in, &left, right);
    add_terms(parse->in, &left, products);
    term_list absorbed = {0};
    for (int i = 0; i < left.count; i++)
        if (has_effect(&left.terms[i]))
            add_term(parse->in, &absorbed, &left.terms[i]);
    return absorbed.count > 0 ? absorbed : left;
}

/* (a + b)/c is a + b + a:b:c. In Julia, the sign divides. */
static term_list nest(formula_parse *parse, term_list outer, term_list inner, const token *sign) {
    parser *in = parse->in;
    if (in->spelling != SPELLING_R || parse->in_effects)
        fail_at(in, sign->offset, "arithmetic goes inside I(), as in I(a/b)");
    term_list whole = single_term(in, NULL);
    for (term *each = outer.terms; each < outer.terms + outer.count; each++) {
        for (int i = 0; i < each->count; i++)
            if (is_of_polynomial(each->parts[i]))
                fail_at(in, sign->offset, "nothing can be nested in poly(); write the product with :");
        whole = multiply_terms(in, whole, (term_list){1, 1, each});
    }
    const term_list nested = multiply(parse, outer.count > 0 ? whole : outer, inner, sign);
    for (int i = 0; i < nested.count; i++)
        nested.terms[i].is_nested = true;
    add_terms(in, &outer, nested);
    return outer;
}

static term_list parse_cross(formula_parse *parse) {
    parser *in = parse->in;
    term_list terms = parse_product(parse);
    for (const token *sign = in->next;; sign = in->next) {
        if (accept_symbol(in, "*"))
            terms = cross(parse, terms, parse_product(parse), sign);
        else if (accept_symbol(in, "/"))
            terms = nest(parse, terms, parse_product(parse), sign);
        else if (accept_symbol(in, "&"))
            terms = multiply(parse, terms, parse_product(parse), sign);
        else
            return terms;
    }
}

/* ---- Sums ---- */

/* The last 0 or 1 of the regressors decides: + 1 and - 0 give an intercept. */
static bool accept_constant(formula_parse *parse, bool is_added) {
    const token *number = parse->in->next;
    if (number->kind != TOKEN_NUMBER || (strcmp(number->text, "0") != 0 && strcmp(number->text, "1") != 0) ||
        is_product_sign(number + 1))
        return false;
    if (!parse->in_effects && !parse->in_instruments)
        parse->draft->terms->has_intercept = (*number->text == '1') == is_added;
    parse->in->next++;
    return true;
}

static void parse_offset(formula_parse *parse) {
    parser *in = parse->in;
    const token *call = in->next;
    in->next += 2;
    add_terms(in, &parse->offsets, single_term(in, parse_part(in, PART_VALUE)));
    expect_symbol(in, ")");
    if (parse->in_effects || parse->in_instruments || in->nesting > 0 || is_product_sign(in->next))
        fail_at(in, call->offset, "offset() stands by itself among the regressors");
}

static const expression *sum_of_offsets(parser *in, term_list offsets) {
    const expression *sum = NULL;
    for (int i = 0; i < offsets.count; i++) {
        const expression *added = offsets.terms[i].parts[0]->value;
        sum = sum ? new_operation(in, OP_ADD, added->spot.offset, sum, added) : added;
    }
    return sum;
}

static void subtract(formula_parse *parse, term_list *sum) {
    const int offset = parse->in->next[-1].offset;
    const term_list removed = parse_cross(parse);
    for (int i = 0; i < removed.count; i++)
        if (!remove_term(sum, &removed.terms[i]))
            fail_at(parse->in, offset,
                    "this removes a term that is not there; for a difference, write I(a - b)");
}

static term_list parse_sum(formula_parse *parse) {
    parser *in = parse->in;
    term_list sum = {0};
    for (bool is_first = true;; is_first = false) {
        const bool has_plus = accept_symbol(in, "+"), has_minus = accept_symbol(in, "-");
        if (!has_plus && !has_minus && !is_first)
            break;
        if (accept_constant(parse, !has_minus))
            continue;
        if (has_minus)
            subtract(parse, &sum);
        else if (is_call(in->next, "offset"))
            parse_offset(parse);
        else
            add_terms(in, &sum, parse_cross(parse));
    }
    if (in->next->kind == TOKEN_SYMBOL && strchr("%<>=!^", *in->next->text))
        fail_at(in, in->next->offset, "arithmetic and comparisons go inside I(), as in I(a > b)");
    if (is_symbol(in->next, "["))
        fail_at(in, in->next->offset, "slopes by group are written after |, or as fe(a)*t");
    return sum;
}

void parse_formula(parser *in, model_draft *draft) {
    model_terms *terms = draft->terms;
    formula_parse parse = {.in = in, .draft = draft};
    const token *first = in->next;
    terms->outcome = *parse_part(in, PART_VALUE);
    terms->has_intercept = true;
    if (has_option(&draft->options, "describe") && !is_symbol(in->next, "~"))
        fail_at(in, -1, "--describe takes columns or expressions, with commas between");
    expect_symbol(in, "~");
    in->spelling = spelling_of(in->next);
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
    expect_no_more(in, "'+', '|' or the end");
    if (remove_term(&all, single_term(in, &terms->outcome).terms))
        ADD_NOTE(in, draft, FEREG_WARNING, "%.100s is the outcome, so it is left out of the regressors",
                 terms->outcome.name);
    terms->offset = sum_of_offsets(in, parse.offsets);
    finish_terms(in, all, terms);
}
