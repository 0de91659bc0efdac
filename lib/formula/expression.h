/* Arithmetic and logic on columns, as a tree. */
#ifndef FEREG_FORMULA_EXPRESSION_H
#define FEREG_FORMULA_EXPRESSION_H

#include "fereg.h"

/* A spot in a formula or in an option's value. */
typedef struct {
    const char *text;
    int offset;
} text_spot;

/* Gives an error its excerpt and caret. */
void point_at(fereg_error *error, text_spot spot);

/* The tool whose rules a model follows. */
typedef enum { SPELLING_R, SPELLING_JULIA, SPELLING_STATA } formula_spelling;

typedef enum {
    OP_NUMBER,
    OP_TEXT,
    OP_COLUMN,
    OP_PAIR,  /* the identifier that `left` and `right` form together */
    OP_LAG,   /* of `left`, by `number` periods */
    OP_SCALE, /* `left` standardised or, with `number` above 0, its orthogonal polynomial of that degree */
    OP_IN,    /* whether `left` is one of `members` */
    OP_STATISTIC, /* of `left`, within the levels of `right` if that is set */
    OP_CUT,       /* the one of `intervals` that holds `left` */

    OP_MISSING, /* or infinite */
    OP_IS_NA,
    OP_MISSING_LETTER, /* as letter_of_missing */
    OP_NEGATE,
    OP_NOT,
    OP_AS_NUMBER,
    OP_AS_FLOAT,
    OP_LOG,
    OP_LOG1P,
    OP_LOG2,
    OP_LOG10,
    OP_EXP,
    OP_SQRT,
    OP_ABS,
    OP_ASINH,
    OP_FLOOR,
    OP_CEILING,
    OP_TRUNCATE,

    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_POWER,
    OP_QUOTIENT,
    OP_REMAINDER,
    OP_ROUND, /* to `right` decimals */
    OP_MIN,
    OP_MAX,
    OP_MIN_KNOWN, /* these two pass over a missing side */
    OP_MAX_KNOWN,
    OP_WHEN,      /* `right` where `left` is true, and 0 where it is false */
    OP_OTHERWISE, /* `left` where that is finite, and `right` elsewhere */
    OP_AND,
    OP_OR,

    OP_EQUAL,
    OP_UNEQUAL,
    OP_LESS,
    OP_AT_MOST,
    OP_GREATER,
    OP_AT_LEAST,
    OP_COUNT
} operation;

static inline bool is_comparison(operation op) {
    return op >= OP_EQUAL && op <= OP_AT_LEAST;
}

static inline bool is_equality(operation op) {
    return op == OP_EQUAL || op == OP_UNEQUAL;
}

/* arithmetic.c: the operations from OP_MISSING on, in place. Those before OP_ADD are unary. A missing value
 * is NaN. */
void apply_unary(operation op, int64_t count, double *out);
void apply_binary(operation op, int64_t count, double *restrict out, const double *restrict right);

/* logarithms.c: the part of apply_unary for OP_LOG, OP_LOG1P and OP_ASINH. */
void take_logarithms(operation op, int64_t count, double *out);

/* The partial derivative of an operation in `a` or else in `b`, which a unary one ignores. A jump has no
 * slope, and a kink has the mean of its two. */
double partial_derivative(operation op, double a, double b, bool in_right);

/* Whether a comparison holds between two things that strcmp would put in that order. */
bool order_satisfies(operation comparison, int order);

/* Numbers and texts. */
typedef struct {
    int count;
    const struct expression **values;
} value_list;

/* Whether the two were typed alike. */
bool same_values(value_list a, value_list b);

/* Those from STATISTIC_QUANTILE on need quantiles. */
typedef enum {
    STATISTIC_MEAN,
    STATISTIC_SUM,
    STATISTIC_MINIMUM,
    STATISTIC_MAXIMUM,
    STATISTIC_SD,
    STATISTIC_COUNT,
    STATISTIC_QUANTILE,
    STATISTIC_WINSOR,
    STATISTIC_NTILE
} statistic_kind;

enum { MAX_TILES = 1000 }; /* the manual states it */

typedef struct {
    statistic_kind kind;
    double parameter; /* a probability, or the number of bins */
} statistic_request;

static inline bool is_extreme(statistic_request asked) {
    return asked.kind == STATISTIC_MINIMUM || asked.kind == STATISTIC_MAXIMUM;
}

typedef struct {
    int count;
    const double *breaks; /* rising, and one more than the intervals */
    const char *const *labels;
    bool holds_left_ends, holds_outer_ends; /* R's right=FALSE and include.lowest=TRUE */
} interval_list;

/* Whether a value at that break goes with those below it. */
static inline bool closes_interval_below(const interval_list *of, int place) {
    return of->holds_outer_ends && (place == 0 || place == of->count) ? place > 0 : !of->holds_left_ends;
}

/* Text occurs only among `members`, and as the right side of a comparison whose left side is a column. */
typedef struct expression {
    operation op;
    double number;
    const char *text; /* a column's name, a text, or else the expression as it was typed; may be NULL then */
    const struct expression *left, *right;
    value_list members;
    statistic_request statistic;
    const interval_list *intervals;
    text_spot spot;
    int depth, size;
    bool is_constant;
    bool is_logical; /* R would give TRUE or FALSE */

    /* What the name of an OP_COLUMN means if the file has no such column, as Inf and --weights 1/w do; or
     * why it could mean nothing else. */
    const struct expression *otherwise;
    const fereg_error *fault;
} expression;

/* A column that --define makes. It hides any earlier one of its name, which its own value may still read. */
typedef struct definition {
    const char *name;
    const expression *value;
    bool is_factor; /* it was written factor(value) */
    const struct definition *earlier;
} definition;

#endif
