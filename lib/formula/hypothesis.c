/* The texts of --test and --combine:
 *
 *   test        = pattern | equations {"," equations}
 *   equations   = expression "=" expression {"=" expression}
 *   combination = [name ":="] expression
 *
 * An expression is that of formulas, with coefficients as its operands. Printed names such as temp^2, log(x)
 * and age::18-24 also read as arithmetic, so at each operand the longest name of a term is taken first.
 * Brackets, as in (temp)^2, and backticks, as in log(`x`), break up a name and so ask for the arithmetic. */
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

/* ---- Printed names ---- */

/* The rest of `typed` after `wanted`, or NULL if it does not begin with that. */
static const char *after_exactly(const char *typed, const char *wanted) {
    const size_t length = strlen(wanted);
    return typed && strncmp(typed, wanted, length) == 0 ? typed + length : NULL;
}

/* A power is written ^ or **. 0 if none begins here. */
static int power_length(const char *at) {
    return *at == '^' ? 1 : strncmp(at, "**", 2) == 0 ? 2 : 0;
}

/* As after_exactly, but for any spaces that were typed, and for how a power is written. */
static const char *after(const char *typed, const char *wanted) {
    while (typed && *wanted) {
        if (power_length(typed) && power_length(wanted)) {
            typed += power_length(typed);
            wanted += power_length(wanted);
        } else if (*typed == *wanted || *typed == ' ') {
            wanted += *typed++ == *wanted;
        } else {
            return NULL;
        }
    }
    return typed;
}

/* An operator or the end must follow a name: temp^2 does not begin temp^20, nor temp^2:rain. */
static const char *if_name_ends(const char *rest) {
    return rest && strchr("+-*/^%<>=!&|,)", rest[strspn(rest, " ")]) ? rest : NULL;
}

/* The rest of `typed` after the parts that are not yet `taken`, a bit for each, in any order. Spaces count in
 * a level, so that the level A+ is not read in "rating::A + x". */
static const char *after_parts(const char *typed, fereg_term_parts of, unsigned taken) {
    if (taken + 1 == 1U << of.part_count)
        return if_name_ends(typed);
    for (size_t i = 0; i < of.part_count; i++) {
        const char *rest = taken >> i & 1 ? NULL : after(taken ? after(typed, ":") : typed, of.parts[i].name);
        if (of.parts[i].level)
            rest = after_exactly(after(rest, "::"), of.parts[i].level);
        if (rest && (rest = after_parts(rest, of, taken | 1U << i)))
            return rest;
    }
    return NULL;
}

typedef struct {
    const char *term; /* as printed; NULL if there is none */
    const char *rest; /* of the text */
} found_name;

/* Of two names that are equally long, one that is typed just as it is printed comes first. */
static void keep_longer(found_name *found, const char *typed, const char *printed, fereg_term_parts of) {
    const char *rest =
        of.part_count > 0 ? after_parts(typed, of, 0) : if_name_ends(after_exactly(typed, printed));
    if (rest && (rest > found->rest || (rest == found->rest && after_exactly(typed, printed) == rest)))
        *found = (found_name){printed, rest};
}

static found_name longest_name(const fereg_result *fitted, const char *typed) {
    found_name found = {NULL, typed};
    for (size_t i = 0; i < fitted->coefficient_count; i++) {
        const fereg_coefficient *each = &fitted->coefficients[i];
        keep_longer(&found, typed, each->term, (fereg_term_parts){each->part_count, each->parts});
    }
    for (size_t i = 0; i < fitted->omitted_count; i++)
        keep_longer(&found, typed, fitted->omitted[i], fitted->omitted_parts[i]);
    return found;
}

const char *term_called(const fereg_result *fitted, const char *text) {
    const found_name found = longest_name(fitted, text);
    return *found.rest ? NULL : found.term;
}

/* ---- Coefficients as operands ---- */

/* NULL if no printed name comes next. A number stays one, even beside a column that is called 0. */
static const expression *parse_printed_name(parser *in, const fereg_result *fitted) {
    const token *first = in->next, *end = first;
    const found_name found = longest_name(fitted, in->text + first->offset);
    while (in->text + end->offset < found.rest)
        end++;
    if (!found.term || (first->kind == TOKEN_NUMBER && end == first + 1))
        return NULL;
    in->next = end;
    return new_leaf(in, OP_COLUMN, found.term, first->offset);
}

static const token *closing_bracket(parser *in, const token *open) {
    const token *end = find_at_top(open + 1, "");
    if (!is_symbol(end, ")"))
        fail_at(in, open->offset, "this bracket is not closed");
    return end;
}

static const expression *parse_matches(parser *in, coefficient_use use) {
    const token *first = in->next + 2, *end = closing_bracket(in, in->next + 1);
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

/* The end of a name, a number, a call or brackets, with any powers; `at` itself if none stands there. */
static const token *end_of_part(parser *in, const token *at) {
    for (;; at += 1 + is_symbol(at + 1, "-")) {
        at += at->kind == TOKEN_NAME && is_symbol(at + 1, "(");
        if (is_symbol(at, "("))
            at = closing_bracket(in, at);
        else if (at->kind == TOKEN_SYMBOL || at->kind == TOKEN_END)
            return at;
        if (!is_symbol(++at, "^"))
            return at;
    }
}

/* What can only be a name, whether or not the model has it: a lag, or parts joined by colons, such as
 * year::-2 and a:log(b). NULL if neither comes next. */
static const expression *parse_other_name(parser *in) {
    const token *first = in->next, *end = end_of_part(in, first);
    if (!is_symbol(end, ":") && !is_shift_call(first))
        return NULL;
    while (is_symbol(end, ":")) {
        while (is_symbol(end, ":"))
            end++;
        const token *part = end + is_symbol(end, "-");
        if ((end = end_of_part(in, part)) == part)
            fail_at(in, part->offset, "this coefficient's name needs `backticks`");
    }
    in->next = end;
    return new_leaf(in, OP_COLUMN, name_between(in, first, end), first->offset);
}

/* The parser's `front_end` is the result, or NULL while the options are only being checked. */
static const expression *parse_coefficient(parser *in) {
    const expression *printed = in->front_end ? parse_printed_name(in, in->front_end) : NULL;
    if (printed)
        return printed;
    const bool is_sum = is_call(in->next, "sum");
    if ((is_sum || is_call(in->next, "mean")) && !is_symbol(closing_bracket(in, in->next + 1) + 1, ":"))
        return parse_matches(in, is_sum ? SUM_OF_MATCHES : MEAN_OF_MATCHES);
    return parse_other_name(in);
}

static const expression *parse_between(parser *in, int first, int end) {
    tokenize_between(in, first, end);
    const expression *value = parse_expression(in);
    expect_no_more(in, "an operator or the end");
    return value;
}

static const expression *try_function(parser *in) {
    if (setjmp(in->escape) != 0)
        return NULL;
    return parse_between(in, 0, (int)strlen(in->text));
}

fereg_status parse_function_of(const fereg_result *fitted, const char *option, const char *text,
                               region **memory, const expression **function, fereg_error *error) {
    parser in = {.memory = memory,
                 .error = error,
                 .subject = option,
                 .text = text,
                 .parse_own_operand = parse_coefficient,
                 .front_end = fitted};
    *function = try_function(&in);
    region_free(in.scratch);
    if (!*function && error->status == FEREG_BAD_USAGE)
        error->status = FEREG_BAD_DATA; /* it concerns this model alone */
    return *function ? FEREG_OK : error->status;
}

/* ---- The options ---- */

static const char *checked_expression(parser *in, int first, int end) {
    parse_between(in, first, end);
    return trimmed(in, first, end);
}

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
    for (const char *left = NULL;;) {
        const token *end = next_separator(at);
        const char *side = checked_expression(in, at->offset, end->offset);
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

static joint_hypothesis parse_test(parser *in, const char *text, name_rewriter names) {
    set_subject(in, "--test", KEPT_TEXT(in, "%s", text));
    joint_hypothesis test = {.text = trimmed(in, 0, (int)strlen(text))};
    if (!*test.text)
        fail_at(in, -1, "--test needs equations or a pattern of coefficients");
    const char *rewritten = names.rewrite(in, 0, names.state);
    if (rewritten) /* a name alone is tested against 0 */
        set_subject(in, "--test", KEPT_TEXT(in, strchr(text, '=') ? "%s" : "%s = 0", rewritten));
    if (!strchr(in->text, '='))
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

static named_expression parse_combination(parser *in, const char *text, name_rewriter names) {
    set_subject(in, "--combine", KEPT_TEXT(in, "%s", text));
    const char *mark = strstr(text, ":=");
    const bool has_name = mark && !memchr(text, '`', (size_t)(mark - text));
    const int end = (int)strlen(text), name_end = has_name ? (int)(mark - text) : end;
    const char *name = trimmed(in, 0, name_end);
    if (has_name && !*name)
        fail_at(in, 0, "expected a name before ':='");
    const int first = has_name ? name_end + 2 : 0;
    const char *rewritten = names.rewrite(in, first, names.state);
    if (rewritten)
        set_subject(in, "--combine", rewritten);
    return (named_expression){name, checked_expression(in, first, (int)strlen(in->text))};
}

hypotheses parse_hypotheses(parser *in, const model_options *options, name_rewriter names) {
    const text_list tested = option_texts(options, "test"), combined = option_texts(options, "combine");
    joint_hypothesis *tests = kept_memory(in, tested.count, sizeof *tests);
    named_expression *combinations = kept_memory(in, combined.count, sizeof *combinations);
    in->front_end = NULL;
    in->parse_own_operand = parse_coefficient;
    for (size_t i = 0; i < tested.count; i++)
        tests[i] = parse_test(in, tested.texts[i], names);
    for (size_t i = 0; i < combined.count; i++)
        combinations[i] = parse_combination(in, combined.texts[i], names);
    in->parse_own_operand = NULL;
    return (hypotheses){(int)tested.count, (int)combined.count, tests, combinations};
}
