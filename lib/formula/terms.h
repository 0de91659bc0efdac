/* What a model is made of, whichever way it was spelled. Names are as typed, without spaces and backticks. */
#ifndef FEREG_FORMULA_TERMS_H
#define FEREG_FORMULA_TERMS_H

#include "formula/expression.h"
#include "formula/hypothesis.h"
#include "formula/model.h"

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

    const expression *offset; /* NULL if absent */

    term_list clusters;
    const char *cluster_names[MAX_CLUSTERS];
    const expression *weights, *filter, *by, *panel_unit, *panel_time; /* NULL if absent */
    hypotheses asked;
};

#endif
