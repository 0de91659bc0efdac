/* The terms that tables and figures show: chosen by --show and --hide, ordered and labelled. */
#ifndef FEREG_REPORT_SHOWN_H
#define FEREG_REPORT_SHOWN_H

#include "report/labels.h"

typedef struct {
    fereg_coefficient value; /* NaN if it was omitted; without its parts */
    const char *label;       /* no other of its model has it */
    const char *family_label;
    const char *event_time; /* "−3", for a table that has `family_label` above it; otherwise NULL */
    const fereg_bootstrap *bootstrap; /* or NULL */
    fereg_permutation permutation;    /* without its term; it has no draws if there is none */
    /* Of a margin under --at: the label of the column that is set, and its number or NaN. `family_label` is
     * then that of the margin without them. */
    const char *at_label;
    double at;
    int rank; /* which --show chose it; -1 for a combination that none did */
    bool is_omitted, is_combination, is_intercept, is_product_of_dummies;
    bool is_ratio; /* its estimate, error and intervals are those of exp(b) */
} shown_term;

typedef struct {
    shown_term *terms;
    size_t count;
} shown_terms;

/* Coefficients and omitted terms, then combinations. All is copied into the model's memory. */
shown_terms choose_terms(const styled_result *model);

/* The result's margins, which --show and --hide leave alone, and which are never ratios. They are named as in
 * "rain at temp = 5", and labelled "Marginal effect of" that. */
shown_terms list_margins(const styled_result *model);

/* "Odds ratio" and the like, or NULL if the model shows its coefficients as they are. */
const char *ratio_name(const styled_result *model);

/* The name of a term, with a warning if it is no ratio although the model's other terms are. */
const char *with_scale(const styled_result *model, const shown_term *term, const char *name);

/* The patterns that models were given, and whether any had a match. Start from {0} but for `memory`. */
typedef struct {
    struct pattern_use *first;
    scratch memory;
} pattern_record;

void record_patterns(pattern_record *record, const styled_result *model);

/* Gives a warning for each pattern without a match; then NULL, and the record is empty again. */
const char *take_unmatched(pattern_record *record);

#endif
