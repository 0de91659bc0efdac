/* What a model is made of, whichever way it was spelled. Names are as typed, without spaces and backticks. */
#ifndef FEREG_FORMULA_TERMS_H
#define FEREG_FORMULA_TERMS_H

#include "formula/model.h"

/* A spot in a formula or in an option's value. */
typedef struct {
    const char *text;
    int offset;
} text_spot;

/* Gives an error its excerpt and caret. */
void point_at(fereg_error *error, text_spot spot);

typedef enum {
    OP_NUMBER,
    OP_TEXT,
    OP_COLUMN,
    OP_LAG, /* of `left`, by `number` periods */
    OP_MISSING,

    OP_NEGATE,
    OP_NOT,
    OP_LOG,
    OP_LOG1P,
    OP_LOG2,
    OP_LOG10,
    OP_EXP,
    OP_SQRT,
    OP_ABS,
    OP_ASINH,

    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_POWER,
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

/* Text occurs only as the right side of a comparison whose left side is a column. */
typedef struct expression {
    operation op;
    double number;
    const char *text; /* a column's name, a text, or a number as it was typed */
    const struct expression *left, *right;
    text_spot spot;
    int depth, size;
} expression;

typedef enum {
    PART_VALUE,      /* a number, or dummies if it is a column of text */
    PART_FACTOR,     /* factor(g): dummies, less the first if the model already spans it */
    PART_INDICATORS, /* i(g): dummies, less the references, or the first */
    PART_ALL_LEVELS, /* the g of i(g, x) without a reference */
    PART_EFFECT
} part_kind;

typedef struct {
    part_kind kind;
    const char *name;
    uint64_t hash; /* of the name */
    const expression *value;
    int reference_count;
    const expression **references; /* numbers or texts */
} term_part;

enum { MAX_TERM_PARTS = 8 };

/* The product of its parts. */
typedef struct {
    int count;
    const term_part *parts[MAX_TERM_PARTS];
} term;

typedef struct {
    int count, capacity;
    term *terms;
} term_list;

/* Whether `whole`, without its part `skipped` (-1 for none), is the same product as `other`. */
bool same_product(const term *whole, int skipped, const term *other);

typedef struct {
    const char *name;        /* "state[year]" */
    const char *factor_name; /* "state" */
    term factor;
    bool has_intercept;
    term_list slopes;
    const char **slope_names; /* "state[[year]]" */
} effect_term;

enum { MAX_EFFECT_TERMS = 32, MAX_CLUSTERS = 8 };

struct model_terms {
    term_part outcome;
    bool has_intercept; /* as written: an effect may yet absorb it */
    term_list exogenous, endogenous, instruments;
    int effect_count;
    effect_term *effects;

    term_list clusters;
    const char *cluster_names[MAX_CLUSTERS];
    const expression *weights, *filter, *by, *panel_unit, *panel_time; /* NULL if absent */
};

#endif
