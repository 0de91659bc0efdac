/* Which parts of a term are factors, and which of those lose their base level. Each spelling has the rule of
 * its own tool. All ask whether the model already spans the term's margin: the term without that factor. */
#include "design/columns/expansion.h"

#include <string.h>

/* The terms of one role. */
typedef struct {
    const design *data;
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

/* ---- What a part holds ---- */

/* The column that a part is, or is a lag of; NULL if it is computed. */
static const table_column *column_of(const design *data, bound_part part) {
    const node *value = part.numbers;
    while (value && value->op == OP_LAG)
        value = value->left;
    return value && value->op == OP_COLUMN ? &data->rows->columns[value->column] : NULL;
}

static bool is_logical_column(const design *data, bound_part part) {
    const table_column *column = column_of(data, part);
    return column && column->is_text && column->numbers;
}

static bool is_always_factor(const design *data, bound_part part) {
    return makes_dummies(data, part) && !is_logical_column(data, part);
}

bool pairs_factors(const design *data, bound_part part) {
    return part.second && is_always_factor(data, *part.second);
}

static bool has_text(const expression *value) {
    if (!value)
        return false;
    for (int i = 0; i < value->members.count; i++)
        if (value->members.values[i]->op == OP_TEXT)
            return true;
    return value->op == OP_TEXT || has_text(value->left) || has_text(value->right);
}

static bool is_indicator(const term_part *part) {
    return part->kind == PART_INDICATORS || part->kind == PART_COHORTS;
}

static bool has_indicator(const term *product) {
    for (int i = 0; i < product->count; i++)
        if (product->parts[i]->kind == PART_INDICATORS)
            return true;
    return false;
}

/* Whether the part is a factor that the rules below apply to; i() and sunab() have their own. */
static bool is_coded_factor(const coded_term *coded, int part) {
    return coded->codings[part] != AS_NUMBER && !is_indicator(written(coded)->parts[part]);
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
        coded->is_lone_indicator = has_constant && !names_levels(part) && !names_levels(part->second);
        if (coded->is_lone_indicator && (!part->second || pairs_factors(group.data, coded->bound->parts[0])))
            coded->codings[0] = WITHOUT_BASE;
        has_constant = true;
    }
}

/* ---- R ---- */

/* fixest hands the terms to R's model.matrix, to which TRUE and FALSE are levels, only if one without i()
 * mentions a factor, text or a logical column. */
static bool has_logical_factors(term_group group) {
    for (const coded_term *coded = group.terms; coded < group.terms + group.count; coded++) {
        const term *product = written(coded);
        for (int i = 0; i < product->count && !has_indicator(product); i++)
            if (is_coded_factor(coded, i) || is_logical_column(group.data, coded->bound->parts[i]) ||
                has_text(product->parts[i]->value))
                return true;
    }
    return false;
}

static bool has_variable(const term *product, const term_part *part) {
    for (int i = 0; i < product->count; i++)
        if (product->parts[i]->kind == part->kind && strcmp(product->parts[i]->variable, part->variable) == 0)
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

/* R sorts terms by their number of parts, and is otherwise stable. */
static bool precedes(const coded_term *a, const coded_term *b) {
    return written(a)->count != written(b)->count ? written(a)->count < written(b)->count : a < b;
}

/* The margin counts as spanned if it is empty, or lies within any earlier term. A lone i() has been given a
 * reference, which makes it another variable than that in a product. */
static bool is_spanned_in_r(term_group group, const coded_term *coded, int part) {
    const term margin = margin_of(written(coded), part);
    for (const coded_term *other = group.terms; margin.count > 0 && other < group.terms + group.count;
         other++)
        if (precedes(other, coded) && !other->is_lone_indicator && has_variables(written(other), &margin) &&
            !same_variables(written(other), written(coded)))
            return true;
    return margin.count == 0;
}

static int first_mention(term_group group, const term_part *part) {
    int index = 0;
    while (!has_variable(written(&group.terms[index]), part))
        index++;
    return index;
}

/* Without an intercept, the first factor that would lose its base keeps it. */
static void restore_first_base(term_group group) {
    const coded_term *first = NULL;
    const term_part *factor = NULL;
    for (const coded_term *coded = group.terms; coded < group.terms + group.count; coded++) {
        for (int i = 0; i < written(coded)->count; i++) {
            const term_part *part = written(coded)->parts[i];
            if (is_coded_factor(coded, i) && coded->codings[i] == WITHOUT_BASE &&
                (!first || precedes(coded, first) ||
                 (coded == first && first_mention(group, part) < first_mention(group, factor)))) {
                first = coded;
                factor = part;
            }
        }
    }
    for (coded_term *coded = group.terms; first && coded < group.terms + group.count; coded++)
        for (int i = 0; i < written(coded)->count; i++)
            if (same_variables(written(coded), written(first)) &&
                has_variable(&(term){.count = 1, .parts = {factor}}, written(coded)->parts[i]))
                coded->codings[i] = ALL_LEVELS;
}

/* An effect stands for the intercept only where there is an i(): otherwise 0 + g | firm keeps all levels. */
static void code_as_r(term_group group, bool has_intercept, bool has_constant) {
    const bool logicals_are_factors = has_logical_factors(group);
    for (coded_term *coded = group.terms; coded < group.terms + group.count; coded++) {
        has_intercept |= has_constant && has_indicator(written(coded));
        for (int i = 0; i < written(coded)->count; i++) {
            const term_part *part = written(coded)->parts[i];
            if (logicals_are_factors && part->kind == PART_VALUE &&
                (part->value->is_logical || is_logical_column(group.data, coded->bound->parts[i])))
                coded->codings[i] = ALL_LEVELS;
            if (is_coded_factor(coded, i) && is_spanned_in_r(group, coded, i))
                coded->codings[i] = WITHOUT_BASE;
        }
    }
    if (!has_intercept)
        restore_first_base(group);
}

/* ---- Julia ---- */

/* The margin is spanned if it is an earlier term, or the margin of an earlier factor that kept all levels.
 * `all` begins with the terms of the earlier roles. */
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

/* A logical column is a number there, which is the dummy of TRUE. */
static void code_as_julia(const coded_term *all, term_group group, bool has_constant) {
    for (int size = 1; size <= MAX_TERM_PARTS; size++) {
        for (coded_term *coded = group.terms; coded < group.terms + group.count; coded++) {
            for (int i = 0; written(coded)->count == size && i < size; i++) {
                if (is_coded_factor(coded, i)
                        ? (size == 1 && has_constant) || is_spanned_in_julia(all, group, coded, i)
                        : is_logical_column(group.data, coded->bound->parts[i]))
                    coded->codings[i] = WITHOUT_BASE;
            }
        }
    }
}

/* ---- Stata ---- */

static bool is_in_model(const term *wanted, term_group exogenous, term_group own) {
    for (int i = 0; i < exogenous.count + own.count; i++)
        if (same_product(written(i < exogenous.count ? &exogenous.terms[i] : &own.terms[i - exogenous.count]),
                         -1, wanted))
            return true;
    return wanted->count == 0;
}

/* A product of dummies goes if some of its factors are at their base, and the term without those is in the
 * model, as the constant is for g#h. */
static void code_term_as_stata(coded_term *coded, term_group exogenous, term_group own) {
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

/* ---- All spellings ---- */

static bool has_product_of_dummies(term_group group) {
    for (const coded_term *coded = group.terms; coded < group.terms + group.count; coded++)
        for (int i = 0; written(coded)->count > 1 && i < written(coded)->count; i++)
            if (coded->codings[i] != AS_NUMBER)
                return true;
    return false;
}

/* Of collinear columns the last is dropped, and products of dummies are often collinear. So with those, the
 * terms take the order of R and Julia, simpler ones first. */
static coded_term *copy_in_order(term_group group, formula_spelling spelling, coded_term *out) {
    const bool sorts = spelling != SPELLING_STATA && has_product_of_dummies(group);
    for (int size = 1; size <= MAX_TERM_PARTS; size++)
        for (int i = 0; i < group.count; i++)
            if (size == (sorts ? written(&group.terms[i])->count : 1))
                *out++ = group.terms[i];
    return out;
}

static term_group begin_group(const design *data, bound_terms role, coded_term *room) {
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
        /* fixest codes the endogenous regressors and the instruments each by themselves, with an intercept.
         */
        const bool is_apart = spelling == SPELLING_R && role != EXOGENOUS;
        const bool has_constant = is_apart || work->rows->problem.has_constant;
        code_indicators(group, has_constant);
        if (spelling == SPELLING_R)
            code_as_r(group, is_apart || work->terms->has_intercept, has_constant);
        else if (spelling == SPELLING_JULIA)
            code_as_julia(all, group, has_constant);
        else
            for (int i = 0; i < group.count; i++)
                code_term_as_stata(&next[i], (term_group){work->data, all, roles[EXOGENOUS].count}, group);
        out = copy_in_order(group, spelling, out);
    }
    return ordered;
}
