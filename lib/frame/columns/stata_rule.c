/* The bases that Stata's factor variables leave out. */
#include "frame/columns/term_group.h"

static bool is_in_model(const term *wanted, term_group exogenous, term_group own) {
    for (int i = 0; i < exogenous.count + own.count; i++)
        if (same_product(written(i < exogenous.count ? &exogenous.terms[i] : &own.terms[i - exogenous.count]),
                         -1, wanted))
            return true;
    return wanted->count == 0;
}

/* A product of dummies goes if some of its factors are at their base, and the term without those is in the
 * model, as the constant is for g#h. */
static void code_term(coded_term *coded, term_group exogenous, term_group own) {
    const term *product = written(coded);
    int factors = 0;
    for (int i = 0; i < product->count; i++) {
        const term margin = margin_of(product, i);
        const bool is_factor = product->parts[i]->kind != PART_VALUE;
        const bool omits_base = !product->parts[i]->has_no_base && is_in_model(&margin, exogenous, own);
        coded->codings[i] = !is_factor ? AS_NUMBER : omits_base ? WITHOUT_BASE : ALL_LEVELS;
        factors += is_factor;
    }
    for (unsigned at_base = 1; at_base < 1U << factors; at_base++) {
        term rest = {0};
        for (int i = 0, factor = 0; i < product->count; i++) {
            const unsigned bit = coded->codings[i] == AS_NUMBER ? 0 : 1U << factor++;
            if (!(at_base & bit) || product->parts[i]->has_no_base)
                rest.parts[rest.count++] = product->parts[i];
            coded->omits_bases[at_base] |= coded->omits_bases[at_base & ~bit];
        }
        coded->omits_bases[at_base] |= rest.count < product->count && is_in_model(&rest, exogenous, own);
    }
}

void code_as_stata(term_group exogenous, term_group group) {
    for (int i = 0; i < group.count; i++)
        code_term(&group.terms[i], exogenous, group);
}
