/* --test and --combine, over the parser of expressions. */
#include "formula/hypothesis.h"

#include "formula/expressions/tree.h"

#include <string.h>

static const char *trimmed(parser *in, int first, int end) {
    while (first < end && in->text[first] == ' ')
        first++;
    while (end > first && in->text[end - 1] == ' ')
        end--;
    return KEPT_TEXT(in, "%.*s", end - first, in->text + first);
}

/* ---- Coefficients as operands ---- */

static const token *closing_bracket(parser *in, const token *call) {
    const token *end = find_at_top(call + 2, "");
    if (!is_symbol(end, ")"))
        fail_at(in, call[1].offset, "this bracket is not closed");
    return end;
}

static const expression *parse_matches(parser *in, coefficient_use use) {
    const token *first = in->next + 2, *end = closing_bracket(in, in->next);
    if (first == end)
        fail_at(in, end->offset, "expected a pattern of coefficients, such as year::*");
    const bool is_quoted =
        first + 1 == end && (first->kind == TOKEN_QUOTED_NAME || first->kind == TOKEN_TEXT);
    expression *matches = new_leaf(
        in, OP_COLUMN, is_quoted ? first->text : trimmed(in, first->offset, end->offset), first->offset);
    matches->number = use;
    in->next = end + 1;
    return matches;
}

static bool starts_call(const token *at) {
    return at->kind == TOKEN_NAME && is_symbol(at + 1, "(");
}

/* The end of a name such as x, l(x,1), year::-2 or a:log(b). */
static const token *end_of_name(parser *in, const token *at) {
    at = starts_call(at) ? closing_bracket(in, at) + 1 : at + 1;
    while (is_symbol(at, ":")) {
        while (is_symbol(at, ":"))
            at++;
        at += is_symbol(at, "-");
        if (at->kind != TOKEN_NAME && at->kind != TOKEN_NUMBER)
            fail_at(in, at->offset, "this coefficient's name needs `backticks`");
        at = starts_call(at) ? closing_bracket(in, at) + 1 : at + 1;
    }
    return at;
}

static const expression *parse_function(parser *in) {
    enum { MOST_ARGUMENTS = 64 };
    const token *name = in->next++;
    argument *arguments = scratch_memory(in, MOST_ARGUMENTS, sizeof *arguments);
    int count = 0;
    expect_symbol(in, "(");
    do {
        argument *next = &arguments[count++];
        if (in->next->kind == TOKEN_NAME && is_symbol(in->next + 1, "=")) {
            next->keyword = in->next;
            in->next += 2;
        }
        next->value = parse_expression(in);
    } while (count < MOST_ARGUMENTS && accept_symbol(in, ","));
    expect_symbol(in, ")");
    return call_function(in, name, arguments, count);
}

/* log(x) is the coefficient of that name if the model has one, and otherwise the logarithm of that of x. With
 * backticks inside, it is always the logarithm. */
static const expression *parse_coefficient(parser *in) {
    const token *first = in->next;
    if (is_call(first, "sum") || is_call(first, "mean"))
        return parse_matches(in, is_call(first, "sum") ? SUM_OF_MATCHES : MEAN_OF_MATCHES);
    if (first->kind != TOKEN_NAME)
        return NULL;
    const token *end = end_of_name(in, first);
    if (end == first + 1 || memchr(in->text + first->offset, '`', (size_t)(end->offset - first->offset)))
        return NULL;
    expression *named = new_leaf(in, OP_COLUMN, name_between(in, first, end), first->offset);
    const bool is_lag = is_call(first, "l") || is_call(first, "f") || is_call(first, "d");
    if (starts_call(first) && !is_lag && end == closing_bracket(in, first) + 1)
        named->otherwise = parse_function(in);
    in->next = end;
    return named;
}

static const expression *parse_between(parser *in, int first, int end) {
    tokenize_between(in, first, end);
    const expression *value = parse_expression(in);
    if (in->next->kind != TOKEN_END)
        fail_expecting(in, "an operator or the end");
    return value;
}

/* ---- The options ---- */

static bool is_equals(const token *at) {
    return is_symbol(at, "=") || is_symbol(at, "==");
}

/* The next comma or equals sign outside brackets, or the end. */
static const token *next_separator(const token *at) {
    for (int depth = 0; at->kind != TOKEN_END; at++) {
        depth += (is_symbol(at, "(") || is_symbol(at, "[")) - (is_symbol(at, ")") || is_symbol(at, "]"));
        if (depth <= 0 && (is_equals(at) || is_symbol(at, ",")))
            break;
    }
    return at;
}

static int count_equations(const token *at) {
    int count = 0;
    for (at = next_separator(at); at->kind != TOKEN_END; at = next_separator(at + 1))
        count += is_equals(at);
    return count;
}

/* Equations are parted by commas, and may chain: a = b = 0. */
static void parse_equations(parser *in, const token *at, equation *out) {
    for (const expression *left = NULL;;) {
        const token *end = next_separator(at);
        const expression *side = parse_between(in, at->offset, end->offset);
        if (left)
            *out++ = (equation){left, side};
        else if (!is_equals(end))
            fail_at(in, end->offset, "expected '='");
        if (end->kind == TOKEN_END)
            return;
        left = is_equals(end) ? side : NULL;
        at = end + 1;
    }
}

static joint_hypothesis parse_test(parser *in, const char *text) {
    set_subject(in, "--test", KEPT_TEXT(in, "%s", text));
    joint_hypothesis test = {.text = trimmed(in, 0, (int)strlen(text))};
    if (!*test.text)
        fail_at(in, -1, "--test needs equations or a pattern of coefficients");
    if (!strchr(text, '='))
        return test;
    tokenize(in);
    test.count = count_equations(in->next);
    if (test.count == 0)
        return test;
    equation *equations = kept_memory(in, (size_t)test.count, sizeof *equations);
    parse_equations(in, in->next, equations);
    test.equations = equations;
    return test;
}

static named_expression parse_combination(parser *in, const char *text) {
    set_subject(in, "--combine", KEPT_TEXT(in, "%s", text));
    const char *mark = strstr(text, ":=");
    const bool has_name = mark && !memchr(text, '`', (size_t)(mark - text));
    const int end = (int)strlen(text), name_end = has_name ? (int)(mark - text) : end;
    const char *name = trimmed(in, 0, name_end);
    if (has_name && !*name)
        fail_at(in, 0, "expected a name before ':='");
    return (named_expression){name, parse_between(in, has_name ? name_end + 2 : 0, end)};
}

hypotheses parse_hypotheses(parser *in, const model_options *options) {
    joint_hypothesis *tests = kept_memory(in, options->tests.count, sizeof *tests);
    named_expression *combinations = kept_memory(in, options->combinations.count, sizeof *combinations);
    const char **patterns = kept_memory(in, options->bootstrapped.count, sizeof *patterns);
    if (options->bootstrapped.count > 0 && options->has_draws && options->draws == 0)
        fail_at(in, -1, "--bootstrap needs --draws of 1 or more");
    const formula_spelling spelling = in->spelling;
    const expression *(*parse_own_operand)(parser *) = in->parse_own_operand;
    in->spelling = SPELLING_R;
    in->parse_own_operand = parse_coefficient;
    for (size_t i = 0; i < options->tests.count; i++)
        tests[i] = parse_test(in, options->tests.texts[i]);
    for (size_t i = 0; i < options->combinations.count; i++)
        combinations[i] = parse_combination(in, options->combinations.texts[i]);
    for (size_t i = 0; i < options->bootstrapped.count; i++)
        patterns[i] = KEPT_TEXT(in, "%s", options->bootstrapped.texts[i]);
    in->spelling = spelling;
    in->parse_own_operand = parse_own_operand;
    return (hypotheses){(int)options->tests.count, (int)options->combinations.count, tests, combinations,
                        (text_list){patterns, options->bootstrapped.count}};
}
