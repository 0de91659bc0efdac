/* What a model is made of, whichever way it was spelled. Names are as typed, without spaces and backticks. */
#ifndef FEREG_FORMULA_TERMS_H
#define FEREG_FORMULA_TERMS_H

#include "formula/expression.h"
#include "formula/hypothesis.h"

typedef enum {
    PART_VALUE,      /* a number; or a factor, if it is a column of text or logical */
    PART_FACTOR,     /* factor(g), or Stata's i.g */
    PART_INDICATORS, /* i(g, ...) */
    PART_COHORTS,    /* sunab(), callaway() or imputation(): the cohort, with the time as its `second` */
    PART_EFFECT
} part_kind;

/* Levels that count as one. */
typedef struct {
    const char *label; /* NULL for that of the first value */
    value_list values;
} level_bin;

/* The arguments of i() for one variable. All zero: every level as it is. */
typedef struct {
    value_list references, kept;
    int bin_count;
    const level_bin *bins;
    int bin_width; /* of bin="bin::2" */
} level_choice;

static inline bool has_bins(const level_choice *choice) {
    return choice->bin_count > 0 || choice->bin_width > 0;
}

typedef enum { BASE_FIRST, BASE_LAST, BASE_FREQUENT } base_rule;

typedef enum { SUN_ABRAHAM, CALLAWAY_SANT_ANNA, IMPUTATION_OF_OUTCOMES } cohort_estimator;

/* Which estimator a term with cohorts asks for, and the arguments of callaway() and imputation(). Zero is
 * each one's default. */
typedef struct {
    cohort_estimator estimator;
    enum { BY_PERIOD, BY_COHORT, BY_TIME } by;
    enum { DOUBLY_ROBUST, OUTCOME_REGRESSION, INVERSE_PROBABILITY } method;
    bool takes_not_yet_treated, has_varying_base;
    int anticipation, leads;
} staggered_choices;

typedef struct term_part {
    part_kind kind;
    const char *name;
    const expression *value;
    const char *key; /* parts of one kind are the same if their keys are */
    uint64_t hash;   /* of the key */
    /* The key; but the parts that poly() stands for share one, as they are one variable to R. */
    const char *variable;
    fereg_term_part split_name; /* of a number that is named "stem::level", as in poly(); otherwise NULL */

    const expression *base; /* of a factor: the level to leave out, if any is, in place of the first */
    base_rule base_rule;    /* where it is not named: Stata's ib(last).g and ib(freq).g */
    bool has_no_base;       /* Stata's ibn.g */

    level_choice choice;
    const struct term_part *second; /* of i(g, x): a value or a factor; may be NULL */
    bool omits_first;               /* ref=TRUE */
    bool is_unaveraged;             /* sunab(no_agg=TRUE) */
    bool shares_bins;               /* sunab(bin=): the cohorts have the same bins as the times */
    staggered_choices staggered;
} term_part;

static inline bool is_of_polynomial(const term_part *part) {
    return part->variable != part->key;
}

enum { MAX_TERM_PARTS = 8 };

/* The product of its parts. */
typedef struct {
    int count;
    const term_part *parts[MAX_TERM_PARTS];
    bool is_nested; /* it came from a/b */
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

/* One of the `wanted_columns` of base/settings.h. */
typedef struct {
    const char *option;
    const expression *name;
    bool as_levels;
} method_column;

enum { MAX_EFFECT_TERMS = 32, MAX_CLUSTERS = 8 };

typedef struct model_terms {
    formula_spelling spelling;
    term_part outcome;
    bool has_intercept; /* as written: an effect may yet absorb it */
    term_list exogenous, endogenous, instruments;
    const term_part *cohorts; /* the one exogenous term of PART_COHORTS, or NULL */
    int effect_count;
    effect_term *effects;

    const expression *offset; /* NULL if absent */

    term_list clusters;
    const char *cluster_names[MAX_CLUSTERS];
    int method_column_count, varied_count; /* the varied ones come after the others */
    const method_column *method_columns;
    const expression *weights, *filter, *by;   /* NULL if absent */
    const expression *panel_unit, *panel_time; /* likewise; a unit may lack a time */
    hypotheses asked;
    const struct definition *definitions; /* of --define, the latest first */
} model_terms;

/* NULL unless the model has callaway() or imputation(), which make no regressors and keep singletons. */
static inline const staggered_choices *staggered_choices_of(const model_terms *terms) {
    return terms->cohorts && terms->cohorts->staggered.estimator != SUN_ABRAHAM ? &terms->cohorts->staggered
                                                                                : NULL;
}

#endif
