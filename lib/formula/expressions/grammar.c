/* The one grammar of expressions, for formulas, options, Stata lines and tests of coefficients. It is read by
 * precedence climbing. From the loosest binding to the tightest, as in R:
 *
 *   expression = both {("|" | "||") both}
 *   both       = negation {("&" | "&&") negation}
 *   negation   = "!" negation | sum [("==" | "!=" | "<" | "<=" | ">" | ">=") sum]
 *   sum        = product {("+" | "-") product}
 *   product    = percent {("*" | "/") percent}
 *   percent    = signed {("%%" | "%/%") signed | "%in%" values}
 *   signed     = ("+" | "-") signed | power
 *   power      = operand ["^" signed]
 *   operand    = number | text | name | name "(" argument {"," argument} ")" | "(" expression ")"
 *   values     = literal [":" literal] | "c(" values {"," values} ")"
 *
 * Stata's differs in that ! binds as a sign does. A front end adds operands of its own through the parser's
 * parse_own_operand. Long sums are cut into runs, so that no tree is deeper than MAX_NESTING and whatever
 * reads one may recurse. */
#include "base/numbers.h"
#include "base/text/number.h"
#include "base/text/unicode.h"
#include "formula/expressions/tree.h"

#include <math.h>
#include <string.h>

/* ---- Literals ---- */

/* TRUE, FALSE, Inf, NA or NaN; NULL for any other token. */
static const expression *named_constant(parser *in, const token *name) {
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

/* ---- Precedence ---- */

typedef enum { EITHER, BOTH, NEGATION, COMPARISON, SUM, PRODUCT, PERCENT, SIGN } precedence;

static const struct infix {
    const char *symbol;
    operation op;
    precedence binds;
} INFIXES[] = {{"|", OP_OR, EITHER},
               {"||", OP_OR, EITHER},
               {"&", OP_AND, BOTH},
               {"&&", OP_AND, BOTH},
               {"==", OP_EQUAL, COMPARISON},
               {"!=", OP_UNEQUAL, COMPARISON},
               {"<", OP_LESS, COMPARISON},
               {"<=", OP_AT_MOST, COMPARISON},
               {">", OP_GREATER, COMPARISON},
               {">=", OP_AT_LEAST, COMPARISON},
               {"+", OP_ADD, SUM},
               {"-", OP_SUBTRACT, SUM},
               {"*", OP_MULTIPLY, PRODUCT},
               {"/", OP_DIVIDE, PRODUCT},
               {"%%", OP_REMAINDER, PERCENT},
               {"%/%", OP_QUOTIENT, PERCENT},
               {"%in%", OP_IN, PERCENT}};

static const expression *parse_binding(parser *in, precedence least);

/* ---- Operands ---- */

static const expression *parse_shift(parser *in, const token *function) {
    const expression *value = numeric(in, parse_binding(in, EITHER));
    if (!accept_symbol(in, ","))
        return shifted(in, function, value, 1);
    skip_lag_name(in);
    return shifted(in, function, value, parse_lag(in));
}

/* Only cut() takes lists, and in by=factor(g) the function changes nothing. */
static argument parse_argument(parser *in, const token *function) {
    const bool is_first = in->next == function + 2;
    const token *keyword = in->next->kind == TOKEN_NAME && is_symbol(in->next + 1, "=") ? in->next : NULL;
    in->next += keyword ? 2 : 0;
    if (is_call(function, "cut") && !is_first &&
        (!keyword || is_bare_name(keyword, "breaks") || is_bare_name(keyword, "labels"))) {
        expression *list = new_leaf(in, OP_TEXT, "", in->next->offset);
        list->members = parse_values(in);
        return (argument){keyword, list};
    }
    in->next += keyword && is_bare_name(keyword, "by") && is_call(in->next, "factor");
    return (argument){keyword, parse_binding(in, EITHER)};
}

static const expression *parse_call(parser *in) {
    const token *function = in->next;
    in->next += 2;
    if (in->spelling != SPELLING_STATA && function->length == 1 && strchr("lfd", *function->text))
        return parse_shift(in, function);
    int most = 1, count = 0;
    for (const token *at = find_at_top(in->next, ","); is_symbol(at, ","); at = find_at_top(at + 1, ","))
        most++;
    argument *arguments = scratch_memory(in, (size_t)most, sizeof *arguments);
    do
        arguments[count++] = parse_argument(in, function);
    while (count < most && accept_symbol(in, ","));
    const expression *of_column =
        in->spelling == SPELLING_STATA ? NULL : call_on_column(in, function, arguments, count);
    return of_column ? of_column : call_function(in, function, arguments, count);
}

/* Inf may be inflation, so a column of that name comes first. */
static const expression *parse_name(parser *in) {
    const token *name = in->next++;
    const expression *constant = in->spelling == SPELLING_STATA ? NULL : named_constant(in, name);
    if (!constant || constant->is_logical)
        return constant ? constant : column_named(in, name->text, name->offset);
    expression *column = new_leaf(in, OP_COLUMN, name->text, name->offset);
    column->otherwise = constant;
    return column;
}

static const expression *parse_operand(parser *in) {
    const token *first = in->next;
    const expression *own = in->parse_own_operand ? in->parse_own_operand(in) : NULL;
    if (own)
        return own;
    if (first->kind == TOKEN_NUMBER || first->kind == TOKEN_TEXT)
        return parse_literal(in);
    if (first->kind == TOKEN_QUOTED_NAME || (first->kind == TOKEN_NAME && !is_symbol(first + 1, "(")))
        return parse_name(in);
    if (first->kind != TOKEN_NAME && !accept_symbol(in, "("))
        fail_expecting(in, "a column, a number or a function");
    const expression *inner =
        first->kind == TOKEN_NAME ? parse_call(in) : numeric(in, parse_binding(in, EITHER));
    expect_symbol(in, ")");
    return inner;
}

static const expression *parse_raised(parser *in) {
    const expression *base = parse_operand(in);
    const int offset = in->next->offset;
    if (!accept_symbol(in, "^"))
        return base;
    const token *first = in->next;
    const expression *exponent = parse_binding(in, SIGN);
    const token *next_power = find_at_top(first, "^");
    if (in->spelling == SPELLING_STATA && next_power < in->next && is_symbol(next_power, "^"))
        fail_at(in, next_power->offset, "a power of a power needs brackets, as in (a^b)^c");
    return new_operation(in, OP_POWER, offset, base, exponent);
}

static const expression *parse_prefixed(parser *in) {
    const int offset = in->next->offset;
    if (accept_symbol(in, "!"))
        return new_operation(in, OP_NOT, offset,
                             parse_binding(in, in->spelling == SPELLING_STATA ? SIGN : NEGATION), NULL);
    if (accept_symbol(in, "-"))
        return new_operation(in, OP_NEGATE, offset, parse_binding(in, SIGN), NULL);
    return accept_symbol(in, "+") ? parse_binding(in, SIGN) : parse_raised(in);
}

/* ---- Operators ---- */

static const struct infix *next_infix(parser *in) {
    if (is_symbol(in->next, "="))
        fail_at(in, in->next->offset, "to compare, write ==");
    for (size_t i = 0; i < COUNT_OF(INFIXES); i++)
        if (is_symbol(in->next, INFIXES[i].symbol))
            return &INFIXES[i];
    return NULL;
}

static const expression *parse_membership(parser *in, int offset, const expression *value) {
    expression *membership = new_operation(in, OP_IN, offset, value, NULL);
    const value_list members = membership->members = parse_values(in);
    for (int i = 0; value->op != OP_COLUMN && i < members.count; i++)
        numeric(in, members.values[i]);
    return membership;
}

static const expression *parse_right_side(parser *in, const struct infix *infix, const expression *left) {
    const int offset = in->next++->offset;
    if (infix->op == OP_IN)
        return parse_membership(in, offset, left);
    const expression *right = parse_binding(in, infix->binds + 1);
    return infix->binds == COMPARISON ? new_comparison(in, infix->op, offset, left, right)
                                      : new_operation(in, infix->op, offset, left, right);
}

/* The operation that joins a chain which is cut before `op`; OP_COUNT if it cannot be cut there. */
static operation joint_before(operation op) {
    if (op == OP_ADD || op == OP_SUBTRACT)
        return OP_ADD;
    return op == OP_MULTIPLY || op == OP_AND || op == OP_OR ? op : OP_COUNT;
}

/* Operators that bind alike, from the left. A long chain is cut into runs, as a + b - c + d may be into
 * (a + b) + (-c + d), so that its tree stays shallow. */
static const expression *parse_chain(parser *in, precedence binds, const expression *run) {
    enum { RUN_LENGTH = 70 }; /* about the root of the most operands, which gives the least depth */
    const expression *earlier = NULL;
    operation joint = OP_COUNT;
    const struct infix *infix;
    for (int length = 1; (infix = next_infix(in)) && infix->binds == binds; length++) {
        const int offset = in->next->offset;
        if (binds == COMPARISON && length > 1)
            fail_at(in, offset, "comparisons do not chain; join them with &");
        if (length < RUN_LENGTH || joint_before(infix->op) == OP_COUNT) {
            run = parse_right_side(in, infix, run);
            continue;
        }
        joint = joint_before(infix->op);
        earlier = earlier ? new_operation(in, joint, offset, earlier, run) : run;
        in->next++;
        run = parse_binding(in, binds + 1);
        run = infix->op == OP_SUBTRACT ? new_operation(in, OP_NEGATE, offset, run, NULL) : run;
        length = 0;
    }
    return earlier ? new_operation(in, joint, run->spot.offset, earlier, run) : run;
}

static const expression *parse_binding(parser *in, precedence least) {
    enter_nesting(in);
    const expression *left = parse_prefixed(in);
    for (const struct infix *infix; (infix = next_infix(in)) && infix->binds >= least;)
        left = parse_chain(in, infix->binds, left);
    in->nesting--;
    return left;
}

/* A whole expression keeps its spelling, for messages. */
static const expression *named(parser *in, const token *first, const expression *value) {
    if (numeric(in, value)->text)
        return value;
    expression *whole = clone_expression(in, value);
    whole->text = name_between(in, first, in->next);
    return whole;
}

const expression *parse_call_alone(parser *in) {
    const token *first = in->next;
    return named(in, first, parse_operand(in));
}

const expression *parse_power(parser *in) {
    const token *first = in->next;
    return named(in, first, parse_raised(in));
}

const expression *parse_expression(parser *in) {
    const token *first = in->next;
    return named(in, first, parse_binding(in, EITHER));
}
