/* What the files that turn a model's terms into regressors share. A term is a product of parts. The dummies
 * of one part are called an axis, and the term has a regressor for each way of taking one dummy from each
 * axis, times the product of its numbers. From the top:
 *
 *   regressors.c   multiplies a term's axes and numbers out into columns
 *   contrasts.c    decides which factors lose their first level
 *   cohorts.c      the axis of sunab()
 *   axis.c         the dummies that one part of a term gives
 *   level_list.c   a variable's levels, in order and binned */
#ifndef FEREG_FRAME_REGRESSORS_EXPANSION_H
#define FEREG_FRAME_REGRESSORS_EXPANSION_H

#include "frame/sample.h"

enum { MAX_MODEL_COLUMNS = 5000 }; /* the manual states it */

typedef struct {
    row_range rows;
    const uint8_t *kept; /* which of them count; NULL if all do */
} row_set;

typedef struct {
    frame *data;
    const sample *rows;
    const model_terms *terms;
    /* The rows of the fit, and those that settle which level is the first. R makes its dummies before it
     * drops incomplete rows, so in its spelling these are all that pass the filter, unless only a connected
     * set is kept. */
    row_set used, listed;
    selected_rows passing; /* holds the listed rows, where they are more than those used */
    regressors *made;      /* its memory holds all that these files make */
    fereg_error *error;
} expansion;

#define EXPANSION_ARRAY(work, count, type)                                                                   \
    ((type *)region_alloc(&(work)->made->memory, (size_t)(count), sizeof(type)))
#define EXPANSION_TEXT(work, ...) region_printf(&(work)->made->memory, __VA_ARGS__)
#define WARN(work, ...)                                                                                      \
    (append_note(&(work)->made->notes, &(work)->made->memory, FEREG_WARNING, __VA_ARGS__)                    \
         ? FEREG_OK                                                                                          \
         : FAIL_NO_MEMORY((work)->error))

/* ---- regressors.c ---- */

/* For at most BATCH_ROWS rows, the codes that a term's `dummies` would have with other factors in place of
 * those among its `inputs`. A level that no row of the fit has gives the code `dummies->range`. */
void recode_dummies(const code_source *dummies, const node *const *factors, row_range rows, int32_t *out);

/* ---- level_list.c ---- */

fereg_status list_levels(expansion *work, node *source, const term_part *part, level_list *list);

/* The place of the level that is spelled as `wanted`, or else is that number; in Stata's spelling, numbers
 * come first. -1 if there is none. */
int32_t find_level(const expansion *work, const level_list *list, const expression *wanted);

/* ---- axis.c ---- */

typedef struct {
    const char *name, *family, *level, *key;
    const cohort_period *cohort;
    fereg_term_part parts[2]; /* the second has no name if there is only one */
} axis_dummy;

enum { IS_LISTED = 1, IS_USED = 2 };

/* The dummies of one variable, or of the pairs of two that occur. A pair of places is numbered with the
 * second varying fastest. */
typedef struct {
    level_list first, second;
    int32_t pair_count;
    uint8_t *occurs;        /* for each pair: IS_LISTED and IS_USED */
    int32_t *dummy_of_pair; /* -1 where it has none */
    int32_t count;
    axis_dummy *dummies;
    int32_t base; /* the dummy of the base level, or -1 */
    const char *reference;
} axis;

/* -1 if the row lacks a value. */
static inline int32_t pair_in_row(const axis *of, int64_t row) {
    const int32_t first = of->first.source->codes[row],
                  second = of->second.source ? of->second.source->codes[row] : 0;
    return first < 0 || second < 0
               ? -1
               : of->first.place_of_code[first] * of->second.count + of->second.place_of_code[second];
}

/* Finds the levels and which pairs occur; there are no dummies yet. `second` may be NULL. */
fereg_status begin_axis(expansion *work, const term_part *part, node *first, node *second, axis *made);

/* Finds which pairs occur in the rows of the fit, for an axis that has its levels. */
fereg_status find_pairs(expansion *work, axis *of);

/* Gives a pair the next dummy, with its key, for the caller to name. */
fereg_status add_dummy(expansion *work, axis *to, int32_t pair, axis_dummy **added);

/* Gives dummies to the pairs in use that the part's arguments leave in. */
fereg_status choose_dummies(expansion *work, const term_part *part, bool omits_base, axis *chosen);

fereg_status fail_for_columns(const expansion *work, const char *name);

/* ---- cohorts.c ---- */

/* Makes the whole axis, from the cohorts and times of the sample. */
fereg_status choose_cohort_dummies(expansion *work, const term_part *part, axis *chosen);

/* ---- contrasts.c ---- */

typedef enum { AS_NUMBER, ALL_LEVELS, WITHOUT_BASE } part_coding;

typedef struct {
    const bound_term *bound;
    part_coding codings[MAX_TERM_PARTS];
    int slowness[MAX_TERM_PARTS]; /* distinct among the factors: the least one's levels vary fastest */
    /* Whether a product of dummies is left out. The index has a bit for each factor that is at its base. */
    bool omits_bases[1 << MAX_TERM_PARTS];
    bool is_lone_indicator; /* an i() by itself, beside a constant */
} coded_term;

/* All the regressors' terms, role by role, in the order of their columns. NULL when memory runs out. */
const coded_term *code_terms(expansion *work);

/* Whether the second variable of an i() or a sunab() is a factor. */
bool pairs_factors(bound_part part);

#endif
