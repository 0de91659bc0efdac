/* Arithmetic, comparisons and logic, with R's precedence. */
#include "base/numbers.h"
#include "formula/parser.h"
#include "text/number.h"

#include <math.h>

typedef enum { EITHER, BOTH, NEGATION, COMPARISON, SUM, PRODUCT, SIGN } precedence;

static const struct {
    const char *symbol;
    operation op;
    precedence binds;
} OPERATORS[] = {{"|", OP_OR, EITHER},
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
                 {"/", OP_DIVIDE, PRODUCT}};

static const struct {
    const char *name;
    operation op;
} FUNCTIONS[] = {{"log", OP_LOG},         {"log1p", OP_LOG1P},  {"log2", OP_LOG2}, {"log10", OP_LOG10},
                 {"exp", OP_EXP},         {"sqrt", OP_SQRT},    {"abs", OP_ABS},   {"asinh", OP_ASINH},
                 {"missing", OP_MISSING}, {"is.na", OP_MISSING}};

static expression *new_leaf(parser *in, operation op, const char *text, int offset) {
    expression *leaf = kept_memory(in, 1, sizeof *leaf);
    *leaf = (expression){
        .op = op, .text = KEPT_TEXT(in, "%s", text), .spot = {in->text, offset}, .depth = 1, .size = 1};
    return leaf;
}

const expression *column_named(parser *in, const char *name, int offset) {
    if (!*name)
        fail_at(in, offset, "a column's name is missing here");
    return new_leaf(in, OP_COLUMN, name, offset);
}

static const expression *numeric(parser *in, const expression *value) {
    if (value->op == OP_TEXT)
        fail_at(in, value->spot.offset,
                "text can only be compared with a column; a name goes in `backticks`");
    return value;
}

static expression *new_operation(parser *in, operation op, int offset, const expression *left,
                                 const expression *right) {
    if (right && !(is_comparison(op) && left->op == OP_COLUMN))
        numeric(in, right);
    expression *made = kept_memory(in, 1, sizeof *made);
    *made = (expression){.op = op,
                         .left = numeric(in, left),
                         .right = right,
                         .spot = {in->text, offset},
                         .depth = 1 + (int)larger(left->depth, right ? right->depth : 0),
                         .size = 1 + left->size + (right ? right->size : 0)};
    if (made->depth > MAX_NESTING || made->size > MAX_EXPRESSION_SIZE)
        fail_at(in, offset, "the expression is over %d operations deep or has over %d, which are the limits",
                MAX_NESTING, MAX_EXPRESSION_SIZE);
    return made;
}

const expression *parse_literal(parser *in) {
    const token *first = in->next;
    if (first->kind == TOKEN_TEXT)
        return new_leaf(in, OP_TEXT, in->next++->text, first->offset);
    if (!accept_symbol(in, "-"))
        accept_symbol(in, "+");
    if (in->next->kind != TOKEN_NUMBER)
        fail_expecting(in, "a number or a text in quotes");
    expression *number = new_leaf(in, OP_NUMBER, name_between(in, first, ++in->next), first->offset);
    parse_number(span_of(number->text), '.', &number->number);
    return number;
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

const expression *shifted(parser *in, const token *function, const expression *value, int periods) {
    if (!in->has_panel)
        fail_at(in, function->offset, "%s() needs --panel ID,TIME", function->text);
    expression *lag = new_operation(in, OP_LAG, function->offset, value, NULL);
    lag->number = *function->text == 'f' ? -periods : periods;
    return *function->text == 'd' ? new_operation(in, OP_SUBTRACT, function->offset, value, lag) : lag;
}

/* ---- By precedence ---- */

static const expression *parse_binding(parser *in, precedence least);

static const expression *parse_argument(parser *in) {
    in->next += 2;
    return parse_expression(in);
}

static const expression *parse_call(parser *in) {
    const token *function = in->next;
    if (is_call(function, "I"))
        return parse_argument(in);
    if (is_call(function, "l") || is_call(function, "f") || is_call(function, "d")) {
        const expression *value = parse_argument(in);
        if (!accept_symbol(in, ","))
            return shifted(in, function, value, 1);
        skip_lag_name(in);
        return shifted(in, function, value, parse_lag(in));
    }
    for (size_t i = 0; i < COUNT_OF(FUNCTIONS); i++)
        if (is_call(function, FUNCTIONS[i].name))
            return new_operation(in, FUNCTIONS[i].op, function->offset, parse_argument(in), NULL);
    fail_at(in, function->offset,
            "no function %.60s() can stand here; there are log, log1p, log2, log10, exp, sqrt, abs, asinh, "
            "missing, I, l, "
            "f and d",
            function->text);
}

static const expression *parse_operand(parser *in) {
    const token *first = in->next;
    if (first->kind == TOKEN_NUMBER || first->kind == TOKEN_TEXT)
        return parse_literal(in);
    if (first->kind == TOKEN_NAME &&
        (strcmp(first->text, "TRUE") == 0 || strcmp(first->text, "FALSE") == 0)) {
        expression *truth = new_leaf(in, OP_NUMBER, in->next++->text, first->offset);
        truth->number = *first->text == 'T';
        return truth;
    }
    if (first->kind == TOKEN_QUOTED_NAME || (first->kind == TOKEN_NAME && !is_symbol(first + 1, "(")))
        return column_named(in, in->next++->text, first->offset);
    if (first->kind != TOKEN_NAME && !accept_symbol(in, "("))
        fail_expecting(in, "a column, a number or a function");
    const expression *inner = first->kind == TOKEN_NAME ? parse_call(in) : parse_expression(in);
    expect_symbol(in, ")");
    return inner;
}

static const expression *parse_raised(parser *in) {
    const expression *base = parse_operand(in);
    const int offset = in->next->offset;
    return accept_symbol(in, "^") ? new_operation(in, OP_POWER, offset, base, parse_binding(in, SIGN)) : base;
}

const expression *parse_power(parser *in) {
    return numeric(in, parse_raised(in));
}

static const expression *parse_prefixed(parser *in) {
    const int offset = in->next->offset;
    if (accept_symbol(in, "!"))
        return new_operation(in, OP_NOT, offset, parse_binding(in, NEGATION), NULL);
    if (accept_symbol(in, "-"))
        return new_operation(in, OP_NEGATE, offset, parse_binding(in, SIGN), NULL);
    return accept_symbol(in, "+") ? parse_binding(in, SIGN) : parse_raised(in);
}

/* A double cannot hold a long identifier, so one is compared as text. */
static const expression *as_comparand(parser *in, operation op, const expression *value) {
    const bool is_identifier = (op == OP_EQUAL || op == OP_UNEQUAL) && value->op == OP_NUMBER &&
                               value->number >= 0x1p53 && !value->text[strspn(value->text, "0123456789")];
    return is_identifier ? new_leaf(in, OP_TEXT, value->text, value->spot.offset) : value;
}

static const expression *compare(parser *in, operation op, int offset, const expression *left,
                                 const expression *right) {
    static const operation MIRRORED[OP_COUNT] = {
        [OP_EQUAL] = OP_EQUAL,      [OP_UNEQUAL] = OP_UNEQUAL, [OP_LESS] = OP_GREATER,
        [OP_AT_MOST] = OP_AT_LEAST, [OP_GREATER] = OP_LESS,    [OP_AT_LEAST] = OP_AT_MOST};
    if (left->op == OP_COLUMN)
        return new_operation(in, op, offset, left, as_comparand(in, op, right));
    return right->op == OP_COLUMN ? compare(in, MIRRORED[op], offset, right, left)
                                  : new_operation(in, op, offset, left, right);
}

static const expression *parse_binding(parser *in, precedence least) {
    enter_nesting(in);
    const expression *left = parse_prefixed(in);
    for (bool has_compared = false;;) {
        const int offset = in->next->offset;
        if (is_symbol(in->next, "="))
            fail_at(in, offset, "to compare, write ==");
        size_t i = 0;
        while (i < COUNT_OF(OPERATORS) &&
               !(OPERATORS[i].binds >= least && accept_symbol(in, OPERATORS[i].symbol)))
            i++;
        if (i == COUNT_OF(OPERATORS))
            break;
        const operation op = OPERATORS[i].op;
        if (has_compared && is_comparison(op))
            fail_at(in, offset, "comparisons do not chain; join them with &");
        has_compared = is_comparison(op);
        const expression *right = parse_binding(in, OPERATORS[i].binds + 1);
        left =
            has_compared ? compare(in, op, offset, left, right) : new_operation(in, op, offset, left, right);
    }
    in->nesting--;
    return left;
}

const expression *parse_expression(parser *in) {
    return numeric(in, parse_binding(in, EITHER));
}
