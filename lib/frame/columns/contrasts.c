/* Which parts of a term are factors, which of those lose their base level, and the order of the columns. */
#include "frame/columns/term_group.h"

static bool is_always_factor(const frame *data, bound_part part) {
    return makes_dummies(data, part) && !is_logical_column(data, part);
}

bool pairs_factors(const frame *data, bound_part part) {
    return part.second && is_always_factor(data, *part.second);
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
            (!part->second || pairs_factors(group.data, coded->bound->parts[0])))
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

static term_group begin_group(const frame *data, bound_terms role, coded_term *room) {
    for (int index = 0; index < role.count; index++) {
        room[index].bound = &role.terms[index];
        for (int i = 0; i < role.terms[index].written->count; i++)
            room[index].codings[i] =
                is_always_factor(data, role.terms[index].parts[i]) ? ALL_LEVELS : AS_NUMBER;
    }
    return (term_group){data, room, role.count};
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
        const term_group group = begin_group(work->data, roles[role], next);
        /* fixest codes each side of e ~ z by itself, with an intercept. */
        const bool is_apart = spelling == SPELLING_R && role != EXOGENOUS;
        const bool has_constant = is_apart || work->rows->problem.has_constant;
        code_indicators(group, has_constant);
        if (spelling == SPELLING_R)
            code_as_r(group, is_apart || work->terms->has_intercept, has_constant);
        else if (spelling == SPELLING_JULIA)
            code_as_julia(all, group, has_constant);
        else
            code_as_stata((term_group){work->data, all, roles[EXOGENOUS].count}, group);
        rank_factors(group, spelling);
        out = copy_in_order(group, spelling, out);
    }
    return ordered;
}
