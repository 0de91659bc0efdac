/* The terms that tables and figures show: chosen by --show and --hide, ordered and labelled. */
#ifndef FEREG_REPORT_SHOWN_H
#define FEREG_REPORT_SHOWN_H

#include "report/labels.h"

typedef struct {
    fereg_coefficient value; /* NaN if it was omitted; without its parts */
    const char *label;       /* no other of its model has it */
    const char *family_label;
    const fereg_bootstrap *bootstrap; /* or NULL */
    int rank;                         /* which --show chose it; -1 for a combination that none did */
    bool is_omitted, is_combination, is_intercept, is_product_of_dummies;
} shown_term;

typedef struct {
    shown_term *terms;
    size_t count;
} shown_terms;

/* Coefficients and omitted terms, then combinations. All is copied into the model's memory. */
shown_terms choose_terms(const styled_result *model);

/* The patterns that models were given, and whether any had a match. Start from {0} but for `memory`. */
typedef struct {
    struct pattern_use *first;
    scratch memory;
} pattern_record;

void record_patterns(pattern_record *record, const styled_result *model);

/* Gives a warning for each pattern without a match; then NULL, and the record is empty again. */
const char *take_unmatched(pattern_record *record);

#endif
