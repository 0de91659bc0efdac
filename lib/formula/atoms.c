/* The terms that hold no other terms: values, lists of columns, polynomials, ranges of lags and effects. */
#include "formula/grammar.h"

#include <math.h>
#include <string.h>

enum { MAX_DEGREE = 20 }; /* the manual states it */

static term_list parse_matching_columns(parser *in, model_draft *draft, part_kind kind) {
    const token *first = in->next, *pattern = in->next += 2;
    if (pattern->kind != TOKEN_TEXT)
        fail_expecting(in, "a regular expression in quotes");
    in->next++;
    expect_symbol(in, ")");
    require_outside_product(in, first, in->next);
    const name_list found = columns_matching_regex(in, draft, pattern->text, pattern->offset);
    term_list terms = {0};
    for (int i = 0; i < found.count; i++) {
        const expression *column = column_named(in, found.names[i], first->offset);
        add_terms(in, &terms, single_term(in, column_part(in, kind, column)));
    }
    return terms;
}

/* ---- Effects ---- */

term_list parse_effect_name(parser *in, model_draft *draft) {
    if (is_call(in->next, "regex"))
        return parse_matching_columns(in, draft, PART_EFFECT);
    term_list effect = single_term(in, NULL);
    if (accept_call(in, "factor") || accept_call(in, "as.factor")) {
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
    if (!is_call(at, "l") && !is_call(at, "f") && !is_call(at, "d"))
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

term_list parse_regressor(parser *in, model_draft *draft) {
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
