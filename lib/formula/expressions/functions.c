/* The functions of R and of Stata. Each is a row of FUNCTIONS, which builds its call out of a few operations,
 * as inlist(x, 1, 4) is built of x == 1 | x == 4. So most need no code where expressions are evaluated or
 * differentiated. */
#include "base/numbers.h"
#include "formula/expressions/tree.h"

#include <limits.h>
#include <math.h>
#include <string.h>

typedef struct {
    parser *in;
    int offset;
    operation op;
    const argument *arguments;
    int count;
} call;

static const expression *given(const call *asked, int i) {
    return asked->arguments[i].value;
}

static expression *apply(const call *asked, operation op, const expression *left, const expression *right) {
    return new_operation(asked->in, op, asked->offset, left, right);
}

static const expression *number(const call *asked, double value) {
    return number_leaf(asked->in, value, asked->offset);
}

static const expression *compare(const call *asked, operation op, int i) {
    return new_comparison(asked->in, op, asked->offset, given(asked, 0), given(asked, i));
}

/* Joins what `part` makes of the arguments from `first` to before `end`, by halves to stay shallow. */
static const expression *join(const call *asked, operation op, const expression *(*part)(const call *, int),
                              int first, int end) {
    const int middle = (first + end) / 2;
    return middle == first
               ? part(asked, first)
               : apply(asked, op, join(asked, op, part, first, middle), join(asked, op, part, middle, end));
}

static const expression *itself(const call *asked) {
    return numeric(asked->in, given(asked, 0));
}

static const expression *plain(const call *asked) {
    return apply(asked, asked->op, given(asked, 0), asked->count > 1 ? given(asked, 1) : NULL);
}

/* Bases 2 and 10 have functions of their own, which are exact at the powers. */
static const expression *logarithm(const call *asked) {
    const expression *value = given(asked, 0), *base = asked->count > 1 ? given(asked, 1) : NULL;
    if (base && base->op == OP_NUMBER && (base->number == 2 || base->number == 10))
        return apply(asked, base->number == 2 ? OP_LOG2 : OP_LOG10, value, NULL);
    const expression *natural = apply(asked, OP_LOG, value, NULL);
    return base ? apply(asked, OP_DIVIDE, natural, apply(asked, OP_LOG, base, NULL)) : natural;
}

static const expression *round_to_even(const call *asked) {
    return apply(asked, OP_ROUND, given(asked, 0), asked->count > 1 ? given(asked, 1) : number(asked, 0));
}

/* Stata rounds to a multiple of its second argument, and halves upward. */
static const expression *round_upward(const call *asked) {
    const expression *unit = asked->count > 1 ? given(asked, 1) : number(asked, 1);
    const expression *units = apply(asked, OP_DIVIDE, given(asked, 0), unit);
    return apply(asked, OP_MULTIPLY,
                 apply(asked, OP_FLOOR, apply(asked, OP_ADD, units, number(asked, 0.5)), NULL), unit);
}

static const expression *extreme(const call *asked) {
    const argument *last = &asked->arguments[asked->count - 1];
    const bool has_flag = last->keyword != NULL;
    if (has_flag && last->value->op != OP_NUMBER)
        fail_at(asked->in, last->value->spot.offset, "na.rm is TRUE or FALSE");
    const operation lenient = asked->op == OP_MIN ? OP_MIN_KNOWN : OP_MAX_KNOWN;
    const operation op = has_flag && last->value->number != 0 ? lenient : asked->op;
    return apply(asked, OP_AS_NUMBER, join(asked, op, given, 0, asked->count - has_flag), NULL);
}

static const expression *choice(const call *asked) {
    const expression *condition = given(asked, 0), *yes = given(asked, 1), *no = given(asked, 2);
    expression *chosen = apply(asked, OP_ADD, apply(asked, OP_WHEN, condition, yes),
                               apply(asked, OP_WHEN, apply(asked, OP_NOT, condition, NULL), no));
    chosen->is_logical = yes->is_logical && no->is_logical;
    return chosen;
}

static const expression *is_missing(const call *asked, int i) {
    return apply(asked, OP_MISSING, given(asked, i), NULL);
}

static const expression *any_missing(const call *asked) {
    return join(asked, OP_OR, is_missing, 0, asked->count);
}

/* Like %in%, inlist() and inrange() are false of a missing value. */
static const expression *never_missing(const call *asked, const expression *condition) {
    expression *known = apply(asked, OP_OTHERWISE, condition, number(asked, 0));
    known->is_logical = true;
    return known;
}

static const expression *equals_first(const call *asked, int i) {
    return compare(asked, OP_EQUAL, i);
}

static const expression *in_list(const call *asked) {
    return never_missing(asked, join(asked, OP_OR, equals_first, 1, asked->count));
}

/* A missing bound is no bound. */
static const expression *within(const call *asked, operation op, int i) {
    const expression *bound = given(asked, i), *holds = compare(asked, op, i);
    return bound->op == OP_TEXT ? holds : apply(asked, OP_OR, apply(asked, OP_IS_NA, bound, NULL), holds);
}

static const expression *in_range(const call *asked) {
    const expression *is_known = apply(asked, OP_NOT, apply(asked, OP_IS_NA, given(asked, 0), NULL), NULL);
    return apply(asked, OP_AND, is_known,
                 apply(asked, OP_AND, within(asked, OP_AT_LEAST, 1), within(asked, OP_AT_MOST, 2)));
}

enum { R = 1, STATA = 2, BOTH = R | STATA, ANY = INT_MAX };

static const struct function {
    const char *name;
    int tools, least, most;
    operation op;
    const expression *(*build)(const call *asked);
    const char *last_keyword;
} FUNCTIONS[] = {{"I", R, 1, 1, .build = itself},
                 {"log", BOTH, 1, 2, .build = logarithm, .last_keyword = "base"},
                 {"ln", BOTH, 1, 1, OP_LOG, .build = plain},
                 {"log1p", BOTH, 1, 1, OP_LOG1P, .build = plain},
                 {"log2", R, 1, 1, OP_LOG2, .build = plain},
                 {"log10", BOTH, 1, 1, OP_LOG10, .build = plain},
                 {"exp", BOTH, 1, 1, OP_EXP, .build = plain},
                 {"sqrt", BOTH, 1, 1, OP_SQRT, .build = plain},
                 {"abs", BOTH, 1, 1, OP_ABS, .build = plain},
                 {"asinh", BOTH, 1, 1, OP_ASINH, .build = plain},
                 {"floor", BOTH, 1, 1, OP_FLOOR, .build = plain},
                 {"ceiling", R, 1, 1, OP_CEILING, .build = plain},
                 {"ceil", STATA, 1, 1, OP_CEILING, .build = plain},
                 {"round", R, 1, 2, .build = round_to_even, .last_keyword = "digits"},
                 {"round", STATA, 1, 2, .build = round_upward},
                 {"as.integer", R, 1, 1, OP_TRUNCATE, .build = plain},
                 {"int", STATA, 1, 1, OP_TRUNCATE, .build = plain},
                 {"as.numeric", R, 1, 1, OP_AS_NUMBER, .build = plain},
                 {"float", STATA, 1, 1, OP_AS_FLOAT, .build = plain},
                 {"mod", STATA, 2, 2, OP_REMAINDER, .build = plain},
                 {"scale", R, 1, 1, OP_SCALE, .build = plain},
                 {"pmin", R, 2, ANY, OP_MIN, extreme, "na.rm"},
                 {"pmax", R, 2, ANY, OP_MAX, extreme, "na.rm"},
                 {"min", STATA, 2, ANY, OP_MIN_KNOWN, .build = extreme},
                 {"max", STATA, 2, ANY, OP_MAX_KNOWN, .build = extreme},
                 {"ifelse", R, 3, 3, .build = choice},
                 {"cond", STATA, 3, 3, .build = choice},
                 {"inlist", BOTH, 2, ANY, .build = in_list},
                 {"inrange", BOTH, 3, 3, .build = in_range},
                 {"missing", BOTH, 1, ANY, .build = any_missing},
                 {"mi", STATA, 1, ANY, .build = any_missing},
                 {"is.na", R, 1, 1, OP_IS_NA, .build = plain}};

static const struct function *find_function(parser *in, const token *name) {
    const int tool = in->spelling == SPELLING_STATA ? STATA : R;
    char known[256] = "", *end = known;
    for (const struct function *row = FUNCTIONS; row < FUNCTIONS + COUNT_OF(FUNCTIONS); row++) {
        if (!(row->tools & tool))
            continue;
        if (strcmp(row->name, name->text) == 0)
            return row;
        end = stpcpy(stpcpy(end, end > known ? ", " : ""), row->name);
    }
    fail_at(in, name->offset, "no function %.60s() can stand here; there are %s%s", name->text, known,
            tool == R ? ", l, f, d, mean, sum, min, max, sd, count, median, quantile, winsor, ntile and cut"
                      : "; --define makes a column from statistics");
}

const expression *call_function(parser *in, const token *name, const argument *arguments, int count) {
    const struct function *row = find_function(in, name);
    if (count < row->least || count > row->most)
        fail_at(in, name->offset, "%s() takes %s%d argument%s", row->name,
                row->least == row->most ? ""
                : count < row->least    ? "at least "
                                        : "at most ",
                count < row->least ? row->least : row->most, row->most == 1 ? "" : "s");
    for (int i = 0; i < count; i++) {
        const token *keyword = arguments[i].keyword;
        if (keyword &&
            !(i > 0 && i == count - 1 && row->last_keyword && strcmp(keyword->text, row->last_keyword) == 0))
            fail_at(in, keyword[1].offset, "to compare, write ==; %s() takes no %.60s= here", row->name,
                    keyword->text);
    }
    return row->build(&(call){in, name->offset, row->op, arguments, count});
}
