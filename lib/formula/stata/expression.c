/* Stata's expressions. The grammar is that of expressions/, with Stata's functions, "." for a missing value,
 * and time operators such as L2. before a variable.
 *
 * The operations follow R, where a comparison with a missing value is missing. In Stata a missing value is
 * larger than any number, and so also true. The tree is therefore rewritten: whatever is compared or taken as
 * a truth becomes Inf where it is missing. Stata has no infinity, so a result such as 1/0 becomes missing. */
#include "formula/stata/reader.h"

#include <math.h>

static const expression *parse_variable(parser *in) {
    stata_reader line = *(const stata_reader *)in->front_end;
    const token *first = in->next;
    if (is_bare_name(first, "."))
        return number_leaf(in, NAN, in->next++->offset);
    if (first->kind != TOKEN_NAME || is_symbol(first + 1, "("))
        return NULL;
    if (*first->text == '.' || strcmp(first->text, "_n") == 0 || strcmp(first->text, "_N") == 0)
        fail_at(in, first->offset, "%.60s cannot stand here: %s", first->text,
                *first->text == '.' ? "of the missing values, only . can be named" : "rows have no numbers");
    stata_operators operators = {0};
    enter_part(&line, (span){in->text + first->offset, (size_t)first->length});
    take_operators(&line, &operators);
    const span name = take_word(&line);
    if (operators.mark != UNMARKED || name.length == 0)
        fail_at(in, first->offset, "expected a variable, with no operators but L., F., D. and S.");
    const char *column = full_name(&line, kept_span(&line, name), first->offset);
    return shifted_column(&line, &operators, column, in->next++->offset).terms->parts[0]->value;
}

static const expression *with_stata_rules(parser *in, const expression *value);

static const expression *otherwise(parser *in, const expression *value, double number) {
    const int offset = value->spot.offset;
    return new_operation(in, OP_OTHERWISE, offset, value, number_leaf(in, number, offset));
}

static const expression *missing_as_largest(parser *in, const expression *value) {
    const expression *rewritten = with_stata_rules(in, value);
    return value->is_logical || (value->op == OP_NUMBER && isfinite(value->number))
               ? rewritten
               : otherwise(in, rewritten, INFINITY);
}

static const expression *is_missing(parser *in, const expression *value) {
    return new_operation(in, OP_MISSING, value->spot.offset, value, NULL);
}

/* Only a stored value can be one of .a to .z, which are larger than the plain one. */
static bool meets_full_stop(const expression *stored, const expression *other) {
    return (stored->op == OP_COLUMN || stored->op == OP_LAG) && other->op == OP_NUMBER &&
           isnan(other->number);
}

static const expression *missing_letter(parser *in, const expression *value) {
    return new_operation(in, OP_MISSING_LETTER, value->spot.offset, value, NULL);
}

/* A missing text is the empty one, which comes first. Two columns may be texts, so they stay bare; where one
 * is missing, comparing whether they are gives the answer. */
static const expression *stata_comparison(parser *in, const expression *value) {
    const expression *left = value->left, *right = value->right;
    const int offset = value->spot.offset;
    if (right->op == OP_TEXT && !*right->text) {
        const expression *is_filled = new_operation(in, OP_NOT, offset, is_missing(in, left), NULL);
        return new_operation(in, value->op, offset, is_filled, number_leaf(in, 0, offset));
    }
    if (right->op == OP_TEXT)
        return otherwise(in, value, order_satisfies(value->op, -1));
    if (meets_full_stop(left, right) || meets_full_stop(right, left))
        return new_operation(in, value->op, offset, missing_letter(in, left), missing_letter(in, right));
    if (left->op == OP_COLUMN && right->op == OP_COLUMN && is_equality(value->op))
        return new_operation(
            in, OP_OTHERWISE, offset, value,
            new_operation(in, value->op, offset, is_missing(in, left), is_missing(in, right)));
    return new_operation(in, value->op, offset, missing_as_largest(in, left), missing_as_largest(in, right));
}

static const expression *with_stata_rules(parser *in, const expression *value) {
    if (!value || !value->left || value->op == OP_LAG)
        return value;
    if (is_comparison(value->op))
        return stata_comparison(in, value);
    const operation op = value->op;
    if (op == OP_IN)
        fail_at(in, value->spot.offset, "%%in%% is R's; write inlist()");
    const bool joins_truths = op == OP_AND || op == OP_OR, reads_truth = op == OP_NOT || op == OP_WHEN;
    const expression *left =
        (joins_truths || reads_truth ? missing_as_largest : with_stata_rules)(in, value->left);
    const expression *right = (joins_truths ? missing_as_largest : with_stata_rules)(in, value->right);
    const expression *made = new_operation(in, op, value->spot.offset, left, right);
    const bool may_be_infinite = op == OP_DIVIDE || op == OP_POWER || (op >= OP_LOG && op <= OP_EXP);
    return may_be_infinite ? otherwise(in, made, NAN) : made;
}

static const expression *parse_as_written(stata_reader *line) {
    parser *in = line->in;
    tokenize_between(in, offset_of(line, line->at), offset_of(line, line->end));
    in->parse_own_operand = parse_variable;
    in->front_end = line;
    const expression *value = parse_expression(in);
    in->parse_own_operand = NULL;
    expect_no_more(in, "an operator or the end");
    return value;
}

const expression *parse_stata_value(stata_reader *line) {
    const expression *written = parse_as_written(line);
    expression *value = clone_expression(line->in, with_stata_rules(line->in, written));
    value->text = written->text;
    return value;
}

const expression *parse_stata_condition(stata_reader *line) {
    return missing_as_largest(line->in, parse_as_written(line));
}
