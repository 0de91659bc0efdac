/* The terms that hold no other terms: values, dummies, ranges of lags and effects. */
#include "base/numbers.h"
#include "formula/grammar.h"

#include <string.h>

term_part *new_part(parser *in, part_kind kind, const char *name, const expression *value) {
    term_part *part = kept_memory(in, 1, sizeof *part);
    *part = (term_part){.kind = kind, .name = name, .value = value};
    for (; *name; name++)
        part->hash = mix_bits(part->hash + (unsigned char)*name);
    return part;
}

static term_part *parse_part(parser *in, part_kind kind, const expression *(*parse)(parser *)) {
    const token *first = in->next;
    const expression *value = parse(in);
    return new_part(in, kind, name_between(in, first, in->next), value);
}

static bool accept_call(parser *in, const char *function) {
    const bool found = is_call(in->next, function);
    in->next += found ? 2 : 0;
    return found;
}

static bool accept_keyword(parser *in, const char *keyword) {
    const bool found =
        in->next->kind == TOKEN_NAME && strcmp(in->next->text, keyword) == 0 && is_symbol(in->next + 1, "=");
    in->next += found ? 2 : 0;
    return found;
}

term_list parse_effect_name(parser *in) {
    const bool is_wrapped = accept_call(in, "fe");
    const token *name = in->next;
    if ((name->kind != TOKEN_NAME && name->kind != TOKEN_QUOTED_NAME) || is_symbol(name + 1, "("))
        fail_expecting(in, "the column of a fixed effect");
    const expression *column = column_named(in, in->next++->text, name->offset);
    if (is_wrapped)
        expect_symbol(in, ")");
    return single_term(in, new_part(in, PART_EFFECT, column->text, column));
}

/* ---- Dummies ---- */

static void parse_references(parser *in, term_part *factor) {
    const bool is_list = accept_call(in, "c");
    factor->references =
        kept_memory(in, (size_t)(find_at_top(in->next, "") - in->next) + 1, sizeof(expression *));
    do {
        const expression *level = parse_literal(in);
        factor->references[factor->reference_count++] = level;
    } while (is_list && accept_symbol(in, ","));
    if (is_list)
        expect_symbol(in, ")");
}

static bool is_at_reference(const parser *in) {
    const token *value = in->next + is_symbol(in->next, "-");
    return is_call(value, "c") || ((value->kind == TOKEN_NUMBER || value->kind == TOKEN_TEXT) &&
                                   find_at_top(value, ",") == value + 1);
}

static term_list parse_indicators(parser *in) {
    term_part *factor = parse_part(in, PART_INDICATORS, parse_expression);
    const term_part *value = NULL;
    while (accept_symbol(in, ",")) {
        if (!factor->references && (accept_keyword(in, "ref") || is_at_reference(in)))
            parse_references(in, factor);
        else if (!value && (accept_keyword(in, "var") ||
                            (in->next->kind != TOKEN_END && !is_symbol(in->next + 1, "="))))
            value = parse_part(in, PART_VALUE, parse_expression);
        else
            fail_at(in, in->next->offset,
                    "i() takes a column, then a variable and ref=LEVEL, each at most once");
    }
    expect_symbol(in, ")");
    if (value && !factor->references)
        factor->kind = PART_ALL_LEVELS;
    return multiply_terms(in, single_term(in, factor), single_term(in, value));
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
    const term_part *lagged = parse_part(in, PART_VALUE, parse_expression);
    expect_symbol(in, ",");
    skip_lag_name(in);
    const bool is_list = accept_call(in, "c");
    term_list lags = {0};
    do {
        const int first = parse_lag(in), last = accept_symbol(in, ":") ? parse_lag(in) : first;
        for (int lag = first, step = last < first ? -1 : 1; lag != last + step; lag += step) {
            const char *name = KEPT_TEXT(in, "%s(%s,%d)", function->text, lagged->name, lag);
            add_term(in, &lags,
                     &(term){1, {new_part(in, PART_VALUE, name, shifted(in, function, lagged->value, lag))}});
        }
    } while (is_list && accept_symbol(in, ","));
    if (is_list)
        expect_symbol(in, ")");
    expect_symbol(in, ")");
    return lags;
}

term_list parse_regressor(parser *in) {
    if (is_call(in->next, "fe"))
        return parse_effect_name(in);
    if (accept_call(in, "i"))
        return parse_indicators(in);
    if (accept_call(in, "factor") || accept_call(in, "as.factor")) {
        const term_part *factor = parse_part(in, PART_FACTOR, parse_expression);
        expect_symbol(in, ")");
        return single_term(in, factor);
    }
    if (is_at_several_lags(in->next))
        return parse_several_lags(in);
    if (in->next->kind == TOKEN_SYMBOL || in->next->kind == TOKEN_END)
        fail_expecting(in, "a term");
    const term_part *value = parse_part(in, PART_VALUE, parse_power);
    if (value->value->op == OP_POWER && in->next[-1].kind != TOKEN_NUMBER && !is_symbol(in->next - 1, ")"))
        fail_at(in, value->value->spot.offset,
                "a^b is a combined effect, which belongs after |; for a power, write I(a^b)");
    return single_term(in, value);
}
