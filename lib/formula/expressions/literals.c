/* Numbers, texts and lists of them. */
#include "base/numbers.h"
#include "base/text/number.h"
#include "base/text/unicode.h"
#include "formula/expressions/tree.h"

#include <math.h>

const expression *named_constant(parser *in, const token *name) {
    static const struct {
        const char *name;
        double number;
    } CONSTANTS[] = {{"TRUE", 1}, {"FALSE", 0}, {"Inf", INFINITY}, {"NA", NAN}, {"NaN", NAN}};
    for (size_t i = 0; name->kind == TOKEN_NAME && i < COUNT_OF(CONSTANTS); i++) {
        if (strcmp(name->text, CONSTANTS[i].name) != 0)
            continue;
        expression *constant = new_leaf(in, OP_NUMBER, name->text, name->offset);
        constant->number = CONSTANTS[i].number;
        constant->is_logical = isfinite(constant->number);
        return constant;
    }
    return NULL;
}

static double unsigned_number(parser *in) {
    const expression *constant = named_constant(in, in->next);
    if (!constant && in->next->kind != TOKEN_NUMBER)
        fail_expecting(in, "a number or a text in quotes");
    span digits = span_of(in->next++->text);
    double number = constant ? constant->number : NAN;
    take_suffix(&digits, "L");
    if (!constant)
        parse_number(digits, '.', &number);
    return number;
}

/* Spelled as cells are, so that composed and decomposed letters match. */
static const expression *text_leaf(parser *in, const token *quoted) {
    char *clean = scratch_memory(in, 3 * strlen(quoted->text) + 1, 1);
    write_clean_text(clean, span_of(quoted->text));
    return new_leaf(in, OP_TEXT, clean, quoted->offset);
}

const expression *parse_literal(parser *in) {
    const token *first = in->next;
    const expression *constant = named_constant(in, first);
    if (constant || first->kind == TOKEN_TEXT) {
        in->next++;
        return constant ? constant : text_leaf(in, first);
    }
    const bool is_negative = accept_symbol(in, "-");
    if (!is_negative)
        accept_symbol(in, "+");
    const double size = unsigned_number(in);
    span typed = span_of(name_between(in, first, in->next));
    take_suffix(&typed, "L");
    expression *number =
        new_leaf(in, OP_NUMBER, KEPT_TEXT(in, "%.*s", (int)typed.length, typed.at), first->offset);
    number->number = is_negative ? -size : size;
    return number;
}

/* ---- Lists ---- */

/* The room doubles whenever the count reaches a power of two. */
void add_value(parser *in, value_list *list, const expression *value) {
    if (++in->listed_values > MAX_LISTED_VALUES)
        fail_at(in, value->spot.offset, "the lists hold more than %d values, which is the limit",
                MAX_LISTED_VALUES);
    if ((list->count & (list->count - 1)) == 0) {
        const expression **grown = kept_memory(in, 2 * (size_t)list->count + 1, sizeof(expression *));
        for (int i = 0; i < list->count; i++)
            grown[i] = list->values[i];
        list->values = grown;
    }
    list->values[list->count++] = value;
}

static void add_range(parser *in, value_list *list, const expression *first, const expression *last) {
    const double length = fabs(last->number - first->number);
    if (first->op != OP_NUMBER || last->op != OP_NUMBER || !(length < MAX_LISTED_VALUES))
        fail_at(in, first->spot.offset, "a range joins two numbers, less than the limit of %d apart",
                MAX_LISTED_VALUES);
    const int step = last->number < first->number ? -1 : 1;
    for (int i = 0; i <= length; i++)
        add_value(in, list, number_leaf(in, first->number + i * step, first->spot.offset));
}

static void add_values(parser *in, value_list *list) {
    const bool is_list = is_call(in->next, "c");
    in->next += is_list;
    if (accept_symbol(in, "(")) {
        enter_nesting(in);
        do
            add_values(in, list);
        while (is_list && accept_symbol(in, ","));
        in->nesting--;
        expect_symbol(in, ")");
        return;
    }
    const expression *first = parse_literal(in);
    if (accept_symbol(in, ":"))
        add_range(in, list, first, parse_literal(in));
    else
        add_value(in, list, first);
}

value_list parse_values(parser *in) {
    value_list list = {0};
    add_values(in, &list);
    return list;
}

/* ---- Lags ---- */

void skip_lag_name(parser *in) {
    const char *name = in->next->text;
    if ((!strcmp(name, "k") || !strcmp(name, "lag") || !strcmp(name, "lead")) && is_symbol(in->next + 1, "="))
        in->next += 2;
}

int parse_lag(parser *in) {
    const expression *lag = parse_literal(in);
    if (lag->op != OP_NUMBER || lag->number != floor(lag->number) || fabs(lag->number) > MAX_LAG)
        fail_at(in, lag->spot.offset, "a lag is a whole number, at most %d", MAX_LAG);
    return (int)lag->number;
}
