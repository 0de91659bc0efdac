/* Which parts of a term are factors, which of those lose their base level, and the order of the columns.
 *
 * A factor's dummies add up to the term without that factor, which is called its margin. If the model already
 * spans the margin, one of them is redundant, and the base level is left out. R, Julia and Stata each decide
 * in their own way whether it does, and a model follows the rule of its spelling, so that it reports the
 * coefficients that its author expects. Each rule finds every factor at ALL_LEVELS. `make compare` holds R's
 * rule to fixest on random formulas, and the tests replay some of fixest's answers. */
#include "frame/kinds/kinds.h"
#include "frame/regressors/expansion.h"

#include <string.h>

/* The terms of one role. */
typedef struct {
    coded_term *terms;
    int count;
} term_group;

static const term *written(const coded_term *coded) {
    return coded->bound->written;
}

static term margin_of(const term *whole, int skipped) {
    term margin = {0};
    for (int i = 0; i < whole->count; i++)
        if (i != skipped)
            margin.parts[margin.count++] = whole->parts[i];
    return margin;
}

static bool is_logical_column(bound_part part) {
    return part.numbers && type_of(part.numbers).is_logical;
}

/* Whether the part is a factor that the three rules apply to; i() and sunab() have their own. */
static bool is_coded_factor(const coded_term *coded, int part) {
    const part_kind kind = written(coded)->parts[part]->kind;
    return coded->codings[part] != AS_NUMBER && kind != PART_INDICATORS && kind != PART_COHORTS;
}

static bool same_variable(const term_part *a, const term_part *b) {
    return a->kind == b->kind && strcmp(a->variable, b->variable) == 0;
}

/* R and Julia sort terms by their number of parts, and otherwise keep the order. */
static bool precedes(const coded_term *a, const coded_term *b) {
    return written(a)->count != written(b)->count ? written(a)->count < written(b)->count : a < b;
}

static bool is_always_factor(bound_part part) {
    return makes_dummies(part) && !is_logical_column(part);
}

bool pairs_factors(bound_part part) {
    return part.second && is_always_factor(*part.second);
}

/* ---- R's model.matrix, as fixest calls it ---- */

static bool reads_text(const node *value) {
    return value &&
           (is_lookup(value) || type_of(value).is_logical || (is_stored(value) && type_of(value).is_text) ||
            reads_text(value->left) || reads_text(value->right));
}

static bool has_indicator(const term *product) {
    for (int i = 0; i < product->count; i++)
        if (product->parts[i]->kind == PART_INDICATORS)
            return true;
    return false;
}

/* fixest hands the terms to R's model.matrix, to which TRUE and FALSE are levels, only if one without i()
 * mentions a factor, text or a logical column. */
static bool has_logical_factors(term_group group) {
    for (const coded_term *coded = group.terms; coded < group.terms + group.count; coded++) {
        const term *product = written(coded);
        for (int i = 0; i < product->count && !has_indicator(product); i++)
            if (is_coded_factor(coded, i) || reads_text(coded->bound->parts[i].numbers))
                return true;
    }
    return false;
}

static bool has_variable(const term *product, const term_part *part) {
    for (int i = 0; i < product->count; i++)
        if (same_variable(product->parts[i], part))
            return true;
    return false;
}

static bool has_variables(const term *product, const term *wanted) {
    for (int i = 0; i < wanted->count; i++)
        if (!has_variable(product, wanted->parts[i]))
            return false;
    return true;
}

/* The terms of poly(x, 2):g are one to R. */
static bool same_variables(const term *a, const term *b) {
    return a->count == b->count && has_variables(a, b);
}

/* The margin counts as spanned if it is empty, or lies within any earlier term. fixest rewrites a lone i() to
 * give it a reference, which makes it another variable than that in a product. */
static bool is_spanned_in_r(term_group group, const coded_term *coded, int part) {
    const term margin = margin_of(written(coded), part);
    for (const coded_term *other = group.terms; margin.count > 0 && other < group.terms + group.count;
         other++)
        if (precedes(other, coded) && !other->is_lone_indicator && has_variables(written(other), &margin) &&
            !same_variables(written(other), written(coded)))
            return true;
    return margin.count == 0;
}

/* Without an intercept, the first term that has a factor keeps all levels. */
static void restore_first_base(term_group group) {
    const coded_term *first = NULL;
    for (const coded_term *coded = group.terms; coded < group.terms + group.count; coded++)
        for (int i = 0; i < written(coded)->count; i++)
            if (is_coded_factor(coded, i) && (!first || precedes(coded, first)))
                first = coded;
    for (coded_term *coded = group.terms; first && coded < group.terms + group.count; coded++)
        for (int i = 0; i < written(coded)->count; i++)
            if (is_coded_factor(coded, i) && same_variables(written(coded), written(first)))
                coded->codings[i] = ALL_LEVELS;
}

/* `has_intercept` is as written, and `has_constant` also counts an effect. That stands for the intercept only
 * where there is an i(): otherwise 0 + g | firm keeps all levels. */
static void code_as_r(term_group group, bool has_intercept, bool has_constant) {
    const bool logicals_are_factors = has_logical_factors(group);
    for (coded_term *coded = group.terms; coded < group.terms + group.count; coded++) {
        has_intercept |= has_constant && has_indicator(written(coded));
        for (int i = 0; i < written(coded)->count; i++) {
            const term_part *part = written(coded)->parts[i];
            if (logicals_are_factors && part->kind == PART_VALUE &&
                (part->value->is_logical || is_logical_column(coded->bound->parts[i])))
                coded->codings[i] = ALL_LEVELS;
            if (is_coded_factor(coded, i) && is_spanned_in_r(group, coded, i))
                coded->codings[i] = WITHOUT_BASE;
        }
    }
    if (!has_intercept)
        restore_first_base(group);
}

/* ---- StatsModels.jl, which FixedEffectModels.jl uses ---- */

/* The margin is spanned if it is an earlier term, or the margin of an earlier factor that kept all levels. */
static bool is_spanned_in_julia(const coded_term *all, term_group group, const coded_term *coded, int part) {
    const term margin = margin_of(written(coded), part);
    for (const coded_term *other = all; other < group.terms + group.count; other++) {
        if (other >= group.terms && !precedes(other, coded))
            continue;
        for (int i = -1; i < written(other)->count; i++)
            if ((i < 0 || other->codings[i] == ALL_LEVELS) && same_product(written(other), i, &margin))
                return true;
    }
    return false;
}

/* `all` begins with the terms of the earlier roles, and goes on with the group's. A logical column is a
 * number in Julia, which is the dummy of TRUE. */
static void code_as_julia(const coded_term *all, term_group group, bool has_constant) {
    for (int size = 1; size <= MAX_TERM_PARTS; size++) {
        for (coded_term *coded = group.terms; coded < group.terms + group.count; coded++) {
            for (int i = 0; written(coded)->count == size && i < size; i++) {
                if (is_coded_factor(coded, i)
                        ? (size == 1 && has_constant) || is_spanned_in_julia(all, group, coded, i)
                        : is_logical_column(coded->bound->parts[i]))
                    coded->codings[i] = WITHOUT_BASE;
            }
        }
    }
}

/* ---- Stata's factor variables ---- */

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
        const bool has_levels = product->parts[i]->kind != PART_VALUE;
        const bool omits_base = !product->parts[i]->has_no_base && is_in_model(&margin, exogenous, own);
        coded->codings[i] = !has_levels ? AS_NUMBER : omits_base ? WITHOUT_BASE : ALL_LEVELS;
        factors += has_levels;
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

static void code_as_stata(term_group exogenous, term_group group) {
    for (int i = 0; i < group.count; i++)
        code_term(&group.terms[i], exogenous, group);
}

/* ---- i() ---- */

static bool names_levels(const term_part *part) {
    return part && (part->omits_first || part->choice.references.count > 0 || part->choice.kept.count > 0);
}

/* An i() that stands alone and names no levels loses its first, unless a number multiplies it, or it is the
 * first such term in a model without a constant. */
static void code_indicators(term_group group, bool has_constant) {
    for (coded_term *coded = group.terms; coded < group.terms + group.count; coded++) {
        const term *product = written(coded);
        for (int i = 0; i < product->count; i++)
            if (product->parts[i]->omits_first)
                coded->codings[i] = WITHOUT_BASE;
        const term_part *part = product->parts[0];
        if (product->count > 1 || part->kind != PART_INDICATORS)
            continue;
        coded->is_lone_indicator = has_constant;
        if (has_constant && !names_levels(part) && !names_levels(part->second) &&
            (!part->second || pairs_factors(coded->bound->parts[0])))
            coded->codings[0] = WITHOUT_BASE;
        has_constant = true;
    }
}

/* ---- Order ---- */

static int first_mention(term_group group, const term_part *part) {
    for (int index = 0;; index++)
        for (int i = 0; i < written(&group.terms[index])->count; i++)
            if (same_variable(written(&group.terms[index])->parts[i], part))
                return index * MAX_TERM_PARTS + i;
}

/* In a product, the levels that vary fastest are those of the factor that the formula mentions first (R), the
 * term's first (Julia), or its last (Stata). */
static void rank_factors(term_group group, formula_spelling spelling) {
    for (coded_term *coded = group.terms; coded < group.terms + group.count; coded++)
        for (int i = 0; i < written(coded)->count; i++)
            if (coded->codings[i] != AS_NUMBER)
                coded->slowness[i] = spelling == SPELLING_R ? first_mention(group, written(coded)->parts[i])
                                     : spelling == SPELLING_JULIA ? i
                                                                  : -i;
}

static bool has_several_columns_in_a_term(term_group group) {
    for (const coded_term *coded = group.terms; coded < group.terms + group.count; coded++)
        for (int i = 0; i < written(coded)->count; i++)
            if (coded->codings[i] != AS_NUMBER || is_of_polynomial(written(coded)->parts[i]))
                return true;
    return false;
}

/* Of collinear columns the last is dropped, and dummies are often collinear with a product. So beside dummies
 * or a polynomial, the terms take the order of R and Julia; other models keep the order typed. */
static coded_term *copy_in_order(term_group group, formula_spelling spelling, coded_term *out) {
    const bool sorts = spelling != SPELLING_STATA && has_several_columns_in_a_term(group);
    for (int size = 1; size <= MAX_TERM_PARTS; size++)
        for (int i = 0; i < group.count; i++)
            if (size == (sorts ? written(&group.terms[i])->count : 1))
                *out++ = group.terms[i];
    return out;
}

/* ---- All roles ---- */

static term_group begin_group(bound_terms role, coded_term *room) {
    for (int index = 0; index < role.count; index++) {
        room[index].bound = &role.terms[index];
        for (int i = 0; i < role.terms[index].written->count; i++)
            room[index].codings[i] = is_always_factor(role.terms[index].parts[i]) ? ALL_LEVELS : AS_NUMBER;
    }
    return (term_group){room, role.count};
}

const coded_term *code_terms(expansion *work) {
    const bound_terms *roles = work->rows->state->bound->regressors;
    const int count = roles[EXOGENOUS].count + roles[ENDOGENOUS].count + roles[INSTRUMENTS].count;
    coded_term *all = EXPANSION_ARRAY(work, count, coded_term),
               *ordered = EXPANSION_ARRAY(work, count, coded_term);
    if (!all || !ordered)
        return NULL;
    const formula_spelling spelling = work->terms->spelling;
    coded_term *next = all, *out = ordered;
    for (int role = 0; role < REGRESSOR_ROLES; next += roles[role++].count) {
        const term_group group = begin_group(roles[role], next);
        /* fixest codes each side of e ~ z by itself, with an intercept. */
        const bool is_apart = spelling == SPELLING_R && role != EXOGENOUS;
        const bool has_constant = is_apart || work->rows->problem.has_constant;
        code_indicators(group, has_constant);
        if (spelling == SPELLING_R)
            code_as_r(group, is_apart || work->terms->has_intercept, has_constant);
        else if (spelling == SPELLING_JULIA)
            code_as_julia(all, group, has_constant);
        else
            code_as_stata((term_group){all, roles[EXOGENOUS].count}, group);
        rank_factors(group, spelling);
        out = copy_in_order(group, spelling, out);
    }
    return ordered;
}
